"""``check`` and ``info``: what a folder of data holds, and what a model file holds."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sar_mm.datasets.inspection import DataReport


def check(data: str | Path) -> DataReport:
    """Recognise the layout and task, count classes and splits, and list every problem."""
    from sar_mm.datasets.inspection import inspect_data

    return inspect_data(data)


def info(model: str | Path) -> dict[str, Any]:
    """A model file's classes by phase, method and preprocessing, without building the model."""
    from sar_mm.checkpoint import VERSION, ModelFile

    path = Path(model).expanduser()
    saved = ModelFile.load(path)
    pipeline = saved.config['test_dataloader']['dataset']['pipeline']
    return dict(
        file=str(path),
        format_version=VERSION,
        task=saved.task,
        phases=saved.phases,
        method=_parts(saved.config['model']) + _parts(saved.config.get('steps', {})),
        scaling=saved.scaling,
        crop=next((step['size'] for step in pipeline if step['type'] == 'CentreCrop'), None),
        tiling=saved.config.get('tiling'),
        training_images=sum(map(len, saved.memory.get('exemplars', {}).values())),
        seconds=saved.seconds,
    )


def _parts(config: Any) -> list[str]:
    """The types that a config names, each once, less plumbing such as losses and norms."""
    if not isinstance(config, Mapping):
        return []
    own = [str(config['type'])] if 'type' in config else []
    plumbing = ('_cfg', 'preprocessor', 'generator')
    inner = [v for k, v in config.items() if not k.endswith(plumbing) and not k.startswith('loss')]
    return list(dict.fromkeys(own + [name for value in inner for name in _parts(value)]))


def format_info(facts: Mapping[str, Any]) -> str:
    def settings(values: Mapping[str, Any]) -> str:
        return ', '.join(f'{key} {value}' for key, value in values.items() if value is not None)

    lines = [f'{facts["file"]}: {facts["task"]}, format version {facts["format_version"]}']
    for number, names in enumerate(facts['phases'], start=1):
        lines.append(f'Phase {number}: {", ".join(names) or "more examples of known classes"}')
    lines += [f'Method: {", ".join(facts["method"])}', f'Scaling: {settings(facts["scaling"])}']
    if facts['crop']:
        lines.append(f'Crop: the central {facts["crop"]} px')
    if facts['tiling']:
        lines.append(f'Tiling in px: {settings(facts["tiling"])}')
    lines.append(f'Training images in the file: {facts["training_images"] or "none"}')
    return '\n'.join(lines)
