"""What the scripts under ``tools/`` share."""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sar_mm.allocator import keep_freed_memory
from sar_mm.errors import ConfigError, SarMMError, comes_from_user_code


@contextmanager
def plain_errors() -> Iterator[None]:
    """For a program's entry point: tune the process, and show a user's mistake as one message."""
    keep_freed_memory()
    # Importing torch and mmdet makes millions of objects, which Python would scan again and again.
    gc.set_threshold(200_000)
    try:
        yield
    except (SarMMError, OSError) as error:
        if isinstance(error, OSError) and comes_from_user_code(error):
            raise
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
    parser.add_argument('--device', help='cpu, cuda or cuda:N (default: a GPU if there is one)')
    parser.add_argument('--show-dir', help='draw the predictions on the test images there')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'])
    # torch.distributed.launch passes this. The same number is in the environment.
    parser.add_argument('--local-rank', '--local_rank', help=argparse.SUPPRESS)
    add_overrides(parser, 'cfg_options', 'overrides, which reach every phase')
    return parser


def config_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    flags = {
        **{key: getattr(arguments, key) for key in ('data_root', 'device', 'show_dir', 'launcher')},
        'randomness.seed': getattr(arguments, 'seed', None),
        'amp': getattr(arguments, 'amp', None),
    }
    return {**arguments.cfg_options, **{k: v for k, v in flags.items() if v is not None}}


def print_once(text: str) -> None:
    """On the first rank alone."""
    from mmengine.dist import is_main_process

    if is_main_process():
        print(f'\n{text}')
