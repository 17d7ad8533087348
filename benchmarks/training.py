"""Training time against other code. Run it with nothing else on the machine."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.classification import BEST, SARCNN
from benchmarks.common import benchmark_parser, composed_scenes, hardware, run, seconds
from benchmarks.detection import EXCLUSION, HFKR
from benchmarks.stock import STOCK
from sar_mm.engine import shipped_config
from sar_mm.evaluation.results import format_table

NO_WORKERS = {'train_dataloader.num_workers': 0, 'train_dataloader.persistent_workers': False}
TRAIN = Path(__file__).parent.parent / 'tools/train.py'


def against_peer(command: str, data: Path, out: Path) -> list[list[Any]]:
    """Whole commands, with start-up and every phase's scoring. The peer prints its own score."""
    theirs = seconds(lambda: subprocess.run(shlex.split(command), check=True))
    lines: list[list[Any]] = [['The peer', None, theirs, None]]
    for config in (SARCNN, f'{BEST}_b4inc1'):
        options = '--data-root', data / 'mstar', '--work-dir', out / config
        words = map(str, [sys.executable, TRAIN, shipped_config(f'{config}.py'), *options])
        ours = seconds(partial(subprocess.check_output, list(words)))
        score = json.loads((out / config / 'results.json').read_text())['average']
        lines.append([config, score, ours, theirs / ours])
    return lines


def against_mmdet(root: Path, out: Path) -> list[list[Any]]:
    """The second phase of HFKR's fast recipe, with the paper's losses."""
    run('hfkr/gfl-fast_composed_2.py', root, out / 'base')
    variants = {
        "mmdet's defaults": STOCK,
        "mmdet's defaults, no loader workers": {**STOCK, **NO_WORKERS},
        'sar-mm': {},
    }
    phases, base = {}, out / 'base/model.pth'
    for number, (name, overrides) in enumerate(variants.items()):
        results = run(HFKR, root, out / str(number), {EXCLUSION: 0, **overrides}, base)
        phases[name] = results['phases'][-1]
    best = min(phase['seconds'] for phase in list(phases.values())[:-1])
    return [[f'HFKR, {k}', p['all'], p['seconds'], best / p['seconds']] for k, p in phases.items()]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--peer', help="a command that runs B4Inc1 with IncSAR's authors' CNN")
    parser.add_argument('--hfkr', action='store_true', help="time HFKR against mmdet's defaults")
    arguments = parser.parse_args()
    out = arguments.out / 'training'
    shutil.rmtree(out, ignore_errors=True)
    lines: list[list[Any]] = [['Run', 'Score', 'Seconds', 'Ratio']]
    if arguments.hfkr:
        lines += against_mmdet(composed_scenes(arguments.data, arguments.out, 'apart'), out)
    if arguments.peer:
        lines += against_peer(arguments.peer, arguments.data, out)
    print(f'\n{hardware()}\n{format_table(lines)}')


if __name__ == '__main__':
    main()
