"""``demo``: fine-tuning against HFKR, on simulated scenes."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sar_mm.datasets.synthetic.simulator import ORIGIN, simulate_chips, simulate_scenes
from sar_mm.errors import ConfigError

if TYPE_CHECKING:
    from sar_mm.apis.loop_demonstration import Loop

CONFIG = 'hfkr/gfl-fast_msar_2+2.py'
METHODS = {
    'fine-tuning': {'model.distillers': None, 'model.bbox_head.train_old_outputs': True},
    'HFKR': {},
}
SCENES = 'msar-simulated'
SCENES_DRAWN = 3


@dataclass
class Demo:
    folder: Path
    #: Each method's ``results.json``.
    results: dict[str, dict[str, Any]]

    def __str__(self) -> str:
        from sar_mm.evaluation.results import format_table

        lines = [f'{ORIGIN} They are in {self.folder / SCENES} and {self.folder / "chips"}.']
        if self.results:
            rows: list[list[Any]] = [['mAP50, simulated', 'old, before', 'old', 'new', 'all']]
            for name, run in self.results.items():
                first, last = run['phases']
                rows.append([name, first['all'], last['old'], last['new'], last['all']])
            lines += ['', format_table(rows), '', f'Detections: {self.folder / "detections.png"}']
        return '\n'.join(lines)


def demo(
    out: str | Path = 'work_dirs/demo',
    data_only: bool = False,
    options: Mapping[str, Any] | None = None,
    *,
    loop: bool = False,
) -> Demo | Loop:
    """Learn ships and bridges, then oil tanks and aircraft without the old labels.

    The data is simulated, and nothing is downloaded.

    Args:
        out: The folder for the data and the results.
        data_only: Only write the data.
        options: Config overrides for both detectors.
        loop: Instead of comparing two detectors, take chips through the analyst's loop.

    Returns:
        The results, which print as a summary.
    """
    if loop and (data_only or options):
        raise ConfigError('--loop takes no other option than --out.')
    folder = Path(out).expanduser()
    _simulated(folder / 'chips', simulate_chips)
    if loop:
        from sar_mm.apis.loop_demonstration import run_loop

        return run_loop(folder / 'chips', folder / 'loop')
    _simulated(folder / SCENES, simulate_scenes)
    if data_only:
        return Demo(folder, {})

    from sar_mm.engine import load_phases, shipped_config, train

    def phases(overrides: Mapping[str, Any]) -> Any:
        data = {
            'data_root': str(folder / SCENES),
            # The first phase has seen no later target, and is not blamed for one at test.
            'train_dataloader.dataset.unseen': 'drop',
            'test_dataloader.dataset.unseen': 'ignore',
        }
        return load_phases(shipped_config(CONFIG), {**data, **overrides, **(options or {})})

    print(f'{ORIGIN}\nFirst phase', flush=True)
    train(phases({})[:1], folder / 'base', resume='if-unchanged', quiet=True)
    results = {}
    for name, overrides in METHODS.items():
        print(f'Second phase, by {name}', flush=True)
        results[name] = train(
            phases(overrides),
            folder / name.lower(),
            folder / 'base/model.pth',
            'if-unchanged',
            True,
        )
    _draw(folder)
    return Demo(folder, results)


def _simulated(folder: Path, simulate: Callable[[Path], None]) -> None:
    """The folder appears only once it is whole."""
    if not folder.exists():
        partial = folder.with_name(f'.{folder.name}.partial')
        shutil.rmtree(partial, ignore_errors=True)
        simulate(partial)
        partial.rename(folder)


def _draw(folder: Path) -> None:
    from sar_mm.apis.predicting import predict
    from sar_mm.apis.predictor import Predictor
    from sar_mm.datasets.layouts import MSAR
    from sar_mm.evaluation.drawing import captioned_grid, draw_scene

    scenes = [s.path for s in MSAR().read(folder / SCENES, 'test').samples[:SCENES_DRAWN]]
    rows = {}
    for name in METHODS:
        predictor = Predictor(folder / name.lower() / 'model.pth')
        pictures = [
            draw_scene(path, predict(predictor, path), predictor.classes) for path in scenes
        ]
        rows[f'{name}, after learning oilcan and airplane (simulated scenes)'] = pictures
    captioned_grid(rows).save(folder / 'detections.png')
