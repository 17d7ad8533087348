"""What the scripts under ``tools/`` share."""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sar_mm.errors import ConfigError, SarMMError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a user's mistake into its message and a failing exit status."""
    # Importing torch and mmdet makes millions of objects, which Python would scan again and again.
    gc.set_threshold(200_000)
    try:
        yield
    except (SarMMError, OSError) as error:
        sys.exit(f'Error: {error}')
    except KeyboardInterrupt:
        print('Interrupted.', file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()


class _Overrides(argparse.Action):
    """mmengine's ``DictAction``, imported only when it is needed, since that loads torch."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if stray := [pair for pair in values if '=' not in pair]:
            raise ConfigError(f'An override is KEY=VALUE, not {stray[0]!r}.')
        from mmengine import DictAction

        DictAction(self.option_strings, self.dest)(parser, namespace, values)


def add_overrides(parser: argparse.ArgumentParser, dest: str, summary: str) -> None:
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=_Overrides,
        dest=dest,
        default={},
        metavar='KEY=VALUE',
        help=summary,
    )


def config_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('config')
    parser.add_argument('--data-root', help="the data set's own folder")
    add_overrides(parser, 'cfg_options', 'overrides, which reach every phase')
    return parser


def config_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    flags = {
        'data_root': arguments.data_root,
        'randomness.seed': getattr(arguments, 'seed', None),
        'amp': getattr(arguments, 'amp', None),
    }
    return {**arguments.cfg_options, **{k: v for k, v in flags.items() if v is not None}}


def print_once(text: str) -> None:
    """On the first rank alone."""
    from mmengine.dist import is_main_process

    if is_main_process():
        print(f'\n{text}')
