"""Everything that needs a GPU, in one run. It needs no data set and downloads nothing.

It runs the CUDA tests, compares each method's predictions on the GPU and the CPU, and times the
steps of HFKR's full recipe against mmdet's defaults. `--device cpu` rehearses it.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch
from mmengine.hooks import Hook

from benchmarks.common import hardware, run
from benchmarks.stock import STOCK
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.synthetic.simulator import simulate_chips, simulate_scenes
from sar_mm.evaluation.results import format_table
from sar_mm.models import Detector, restore_model
from sar_mm.registry import HOOKS
from tests import tiny

CUDA_TESTS = Path(__file__).parent.parent / 'tests/engine/test_gpu.py'
#: The most by which a probability may differ between the devices.
TOLERANCE = 0.01


@HOOKS.register_module()
class StepClock(Hook):
    """The time at the end of each step of the last training loop."""

    ends: list[float]

    def before_train(self, runner: Any) -> None:
        StepClock.ends = []

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        StepClock.ends.append(time.perf_counter())


def disagreement(config: str, data: Path, folder: Path, device: str) -> float:
    """Train a small version on the device; the largest gap between its scores there and on CPU."""
    tiny.train(config, data / 'chips', data / 'scenes', folder, dict(device=device))
    saved = ModelFile.load(folder / 'model.pth')
    model: Any = restore_model(saved)
    crop = saved.config['test_dataloader']['dataset']['pipeline'][1]
    side = crop.get('resize') or crop.get('size') or 128
    images = torch.rand(4, 1, side, side, generator=torch.Generator().manual_seed(0))
    images[..., side // 2 - 8 : side // 2 + 8, side // 4 : -side // 4] += 3

    def scores(device: str) -> torch.Tensor:
        if not isinstance(model.to(device), Detector):
            return model.classify_chips(images.to(device)).probabilities.cpu()
        found = model.detect(images.to(device), 0.001)
        return torch.tensor([max(image.scores.tolist(), default=0.0) for image in found])

    return (scores('cpu') - scores(device)).abs().max().item()


def step_times(scenes: Path, out: Path, device: str, steps: int, side: int) -> list[list[Any]]:
    """The second phase of GFL-R50. Random weights take as long as pretrained ones."""
    settings = {
        'device': device,
        'model.backbone.pretrained': False,
        'train_cfg': dict(_delete_=True, type='IterBasedTrainLoop', max_iters=steps),
        'train_dataloader.dataset.pipeline.2.scale': (side, side),
        'test_dataloader.dataset.pipeline.1.scale': (side, side),
        'test_dataloader.dataset.indices': 1,
        'custom_hooks': [dict(type='StepClock')],
    }
    run('hfkr/gfl_msar_2.py', scenes, out / 'base', settings | {'train_cfg.max_iters': 1})
    variants: dict[str, dict[str, Any]] = {
        "mmdet's defaults": STOCK,
        'sar-mm': {},
        "mmdet's defaults, --amp": {**STOCK, 'amp': True},
        'sar-mm, --amp': {'amp': True},
    }
    times = {}
    for number, (name, overrides) in enumerate(variants.items()):
        folder, base = out / str(number), out / 'base/model.pth'
        run('hfkr/gfl_msar_2+2.py', scenes, folder, settings | overrides, base)
        # The first steps start workers and choose kernels.
        times[name] = median(
            torch.tensor(StepClock.ends, dtype=torch.double).diff()[steps // 4 :].tolist()
        )
    return [[name, 1000 * step, times["mmdet's defaults"] / step] for name, step in times.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    methods = tiny.CLASSIFIERS + tiny.DETECTORS
    parser.add_argument('--device', default='cuda')
    parser.add_argument('--methods', nargs='+', choices=methods, default=methods, metavar='CONFIG')
    parser.add_argument('--steps', type=int, default=60, help='of each timed run, at least 2')
    parser.add_argument('--side', type=int, default=800, help='of the timed images, in pixels')
    arguments = parser.parse_args()
    if arguments.device != 'cpu' and not torch.cuda.is_available():
        parser.error('There is no GPU. To rehearse, use --device cpu --steps 2 --side 128.')
    failed = subprocess.run([sys.executable, '-m', 'pytest', '-q', CUDA_TESTS]).returncode
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        simulate_chips(out / 'chips', chips=13, test_chips=5)
        simulate_scenes(out / 'scenes', scenes=24, test_scenes=8, size=128)
        gaps = {
            config: disagreement(config, out, out / f'method-{number}', arguments.device)
            for number, config in enumerate(arguments.methods)
        }
        times = step_times(out / 'scenes', out, arguments.device, arguments.steps, arguments.side)
    rows = [[config, f'{gap:.1e}'] for config, gap in gaps.items()]
    print(f'\n{hardware()}\n{format_table([["Method", "Largest gap to the CPU"], *rows])}')
    print(f'\n{format_table([["HFKR, GFL-R50", "Milliseconds per step", "Ratio"], *times])}')
    if failed or not all(gap <= TOLERANCE for gap in gaps.values()):
        sys.exit(f'A CUDA test failed, or a gap is above {TOLERANCE}.')


if __name__ == '__main__':
    main()
