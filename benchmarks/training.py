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

import timm
import torch

from benchmarks.classification import BEST, SARCNN
from benchmarks.common import benchmark_parser, composed_scenes, hardware, run, seconds
from benchmarks.detection import EXCLUSION, HFKR
from benchmarks.stock import STOCK
from sar_mm.allocator import all_freed_memory_kept
from sar_mm.engine import shipped_config
from sar_mm.evaluation.results import format_table
from sar_mm.models.backbones import TimmBackbone

NO_WORKERS = {'train_dataloader.num_workers': 0, 'train_dataloader.persistent_workers': False}
VIT_B = 'vit_base_patch16_224'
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
    variants: dict[str, dict[str, Any]] = {
        "mmdet's defaults": STOCK,
        "mmdet's defaults, no loader workers": {**STOCK, **NO_WORKERS},
        'sar-mm': {},
        'sar-mm, --amp': {'amp': True},
    }
    phases, base = {}, out / 'base/model.pth'
    for number, (name, overrides) in enumerate(variants.items()):
        results = run(HFKR, root, out / str(number), {EXCLUSION: 0, **overrides}, base)
        phases[name] = results['phases'][-1]
    best = min(phase['seconds'] for phase in list(phases.values())[:2])
    return [[f'HFKR, {k}', p['all'], p['seconds'], best / p['seconds']] for k, p in phases.items()]


@all_freed_memory_kept()
def against_timm() -> list[list[Any]]:
    """IncSAR's ViT-B/16 on 16 chips, in float32. Weights do not matter to the time."""
    chips = torch.rand(16, 1, 224, 224)
    nets = timm.create_model(VIT_B, in_chans=1, num_classes=0), TimmBackbone(VIT_B).net
    work = {
        'features': torch.no_grad()(lambda net: net(chips)),
        'gradients': lambda net: net(chips).sum().backward(),
    }
    lines: list[list[Any]] = []
    for name, step in work.items():
        theirs, ours = (min(seconds(partial(step, net)) for _ in range(2)) for net in nets)
        lines.append([f'ViT-B/16 {name}, timm', None, theirs, None])
        lines.append([f'ViT-B/16 {name}, sar-mm', None, ours, theirs / ours])
    return lines


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--peer', help="a command that runs B4Inc1 with IncSAR's authors' CNN")
    parser.add_argument('--hfkr', action='store_true', help="time HFKR against mmdet's defaults")
    parser.add_argument('--vit', action='store_true', help="time ViT-B/16 against timm's own")
    arguments = parser.parse_args()
    out = arguments.out / 'training'
    shutil.rmtree(out, ignore_errors=True)
    lines: list[list[Any]] = [['Run', 'Score', 'Seconds', 'Ratio']]
    if arguments.hfkr:
        lines += against_mmdet(composed_scenes(arguments.data, arguments.out, 'apart'), out)
    if arguments.vit:
        lines += against_timm()
    if arguments.peer:
        lines += against_peer(arguments.peer, arguments.data, out)
    print(f'\n{hardware()}\n{format_table(lines)}')


if __name__ == '__main__':
    main()
