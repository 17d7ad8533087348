"""Compose detection scenes from a folder of real chips, such as MSTAR."""

import argparse
from pathlib import Path

from sar_mm.apis.scripts import plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('chips', type=Path, help='class folders with a training and a test split')
    parser.add_argument('out', type=Path)
    parser.add_argument('--phases', nargs='+', metavar='NAME,NAME', help='default: seven of MSTAR')
    parser.add_argument('--apart', action='store_true', help='old and new meet only at test')
    parser.add_argument('--scenes', type=int, default=400, help='training scenes for each phase')
    parser.add_argument('--test-scenes', type=int, default=150)
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument(
        '--validation',
        type=float,
        metavar='SHARE',
        help='make the test scenes from this share of the training chips, to choose settings on',
    )
    arguments = parser.parse_args()

    from sar_mm.datasets.synthetic.composer import MSTAR_PHASES, compose_from_folder
    from sar_mm.protocol import Protocol

    with plain_errors():
        phases = [names.split(',') for names in vars(arguments).pop('phases') or ()]
        compose_from_folder(protocol=Protocol(phases or MSTAR_PHASES), **vars(arguments))


if __name__ == '__main__':
    main()
