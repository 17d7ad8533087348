"""Training time against other code. Run it with nothing else on the machine."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook

from benchmarks.classification import BEST, SARCNN
from benchmarks.common import benchmark_parser, composed_scenes, hardware, run, seconds
from benchmarks.detection import EXCLUSION, HFKR
from benchmarks.stock import STOCK
from sar_mm.allocator import keep_freed_memory
from sar_mm.engine import shipped_config
from sar_mm.evaluation.results import format_table
from sar_mm.registry import HOOKS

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


@HOOKS.register_module()
class CpuClock(Hook):
    """The CPU seconds of the last training loop, without those of its loader's workers."""

    seconds = 0.0

    def before_train(self, runner: Any) -> None:
        self.start = time.process_time()

    def after_train(self, runner: Any) -> None:
        CpuClock.seconds = time.process_time() - self.start


def against_mmdet(root: Path, out: Path, epochs: int, workers: bool) -> list[list[Any]]:
    """The second phase of HFKR's fast recipe, with the paper's losses. The first row is 1."""
    schedule = {'train_cfg.max_epochs': epochs}
    run('hfkr/gfl-fast_composed_2.py', root, out / 'base', schedule)
    variants: dict[str, dict[str, Any]] = {
        "mmdet's defaults": {**STOCK, **NO_WORKERS},
        'sar-mm': {},
        "mmdet's defaults, --amp": {**STOCK, **NO_WORKERS, 'amp': True},
        'sar-mm, --amp': {'amp': True},
        **({"mmdet's defaults, two loader workers": STOCK} if workers else {}),
    }
    shared = {**schedule, EXCLUSION: 0, 'custom_hooks': [dict(type='CpuClock')]}
    rows = []
    for number, (name, overrides) in enumerate(variants.items()):
        results = run(HFKR, root, out / str(number), shared | overrides, out / 'base/model.pth')
        rows.append((name, results['last'], results['phases'][-1]['seconds'], CpuClock.seconds))
    _, _, stock_wall, stock_cpu = rows[0]
    return [
        [f'HFKR, {name}', score, wall, stock_wall / wall, cpu, stock_cpu / cpu]
        for name, score, wall, cpu in rows
    ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--peer', help="a command that runs B4Inc1 with IncSAR's authors' CNN")
    parser.add_argument('--hfkr', action='store_true', help="time HFKR against mmdet's defaults")
    parser.add_argument('--epochs', type=int, default=5, help='of each HFKR phase')
    parser.add_argument('--workers', action='store_true', help="also time mmdet's loader workers")
    arguments = parser.parse_args()
    out = arguments.out / 'training'
    shutil.rmtree(out, ignore_errors=True)
    keep_freed_memory()
    header = ['Run', 'Score', 'Seconds', 'Ratio']
    if arguments.hfkr:
        root = composed_scenes(arguments.data, arguments.out, 'apart')
        lines = against_mmdet(root, out, arguments.epochs, arguments.workers)
        print(f'\n{hardware()}\n{format_table([[*header, "CPU seconds", "CPU ratio"], *lines])}')
    if arguments.peer:
        lines = against_peer(arguments.peer, arguments.data, out)
        print(f'\n{hardware()}\n{format_table([header, *lines])}')


if __name__ == '__main__':
    main()
