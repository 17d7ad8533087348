"""What the scripts under ``tools/`` share."""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sar_mm.errors import SarMMError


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


def config_parser(description: str | None) -> argparse.ArgumentParser:
    from mmengine import DictAction

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('config')
    parser.add_argument('--data-root', help="the data set's own folder")
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        default={},
        metavar='KEY=VALUE',
        help='overrides, which reach every phase',
    )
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
