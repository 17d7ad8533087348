"""``check`` and ``info``: what a folder of data holds, and what a model file holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sar_mm.checkpoint import ModelFile
    from sar_mm.datasets.inspection import DataReport


def check(
    data: str | Path,
    *,
    layout: str | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
) -> DataReport:
    """Recognise the layout and task, count classes and splits, and list every problem.

    Args:
        data: A folder of labelled chips or scenes.
        layout: Its layout, if that cannot be recognised.
        units, bands, spacing: As for ``Predictor``.

    Raises:
        DataError: The folder has no layout that sar-mm reads.
    """
    from sar_mm.datasets.inspection import inspect_data
    from sar_mm.imagery import Reading

    return inspect_data(data, layout, Reading(units, bands, spacing))


def info(model: str | Path) -> dict[str, Any]:
    """A model file's classes, lessons, method and preprocessing, without building the model.

    Raises:
        ModelFileError: The file cannot be opened.
    """
    from sar_mm.checkpoint import ModelFile

    path = Path(model).expanduser()
    return dict(file=str(path), **describe(ModelFile.load(path)))


def describe(saved: ModelFile) -> dict[str, Any]:
    pipeline = saved.config['test_dataloader']['dataset']['pipeline']
    imagery = saved.imagery or {}
    return dict(
        format_version=saved.stored_version,
        task=saved.task,
        phases=saved.phases,
        lessons=[
            {key: getattr(lesson, key) for key in ('id', 'date', 'counts', 'images', 'checks')}
            for lesson in saved.lessons
        ],
        method=_parts(saved.config['model']) + _parts(saved.config.get('steps', {})),
        scaling=saved.scaling,
        **{key: imagery.get(key) for key in ('units', 'bands', 'spacing')},
        crop=next((item['size'] for item in pipeline if item['type'] == 'CentreCrop'), None),
        tiling=saved.config.get('tiling'),
        training_images=sum(map(len, saved.memory.get('exemplars', {}).values())),
        predict_only=saved.predict_only,
        seconds=saved.seconds,
    )


def _parts(config: Any) -> list[str]:
    """The types that a config names, each once, without details such as losses and norms."""
    if not isinstance(config, Mapping):
        return []
    own = [str(config['type'])] if 'type' in config else []
    details = ('_cfg', 'preprocessor', 'generator')
    inner = [v for k, v in config.items() if not k.endswith(details) and not k.startswith('loss')]
    return list(dict.fromkeys(own + [name for value in inner for name in _parts(value)]))


def settings_by_name(facts: Mapping[str, Any]) -> dict[str, str]:
    """What ``info`` gives, apart from the history, as text."""

    def listed(values: Mapping[str, Any]) -> str:
        return ', '.join(f'{key} {value}' for key, value in values.items() if value is not None)

    lines = {
        f'Phase {number}': ', '.join(names) or 'no new class'
        for number, names in enumerate(facts['phases'], start=1)
    }
    lines |= {
        'Method': ', '.join(facts['method']),
        'Units': facts['units'] or 'not recorded',
        'Bands': ', '.join(facts['bands'] or ()) or 'not named',
        'Pixel spacing': f'{facts["spacing"]:.3g} m' if facts['spacing'] else 'not known',
        'Scaling': listed(facts['scaling']),
        'Crop': facts['crop'] and f'the central {facts["crop"]} px',
        'Tiling in px': facts['tiling'] and listed(facts['tiling']),
        'Training images in the file': str(facts['training_images'] or 'none'),
        'For prediction only': facts['predict_only'] and 'it has no statistics to extend',
    }
    return {name: text for name, text in lines.items() if text}


def describe_lesson(lesson: Mapping[str, Any]) -> tuple[str, str, str]:
    """A lesson's date, content and checks, as text."""
    classes = [name if n is None else f'{name} ({n})' for name, n in lesson['counts'].items()]
    content = ', '.join(classes) or 'empty scenes'
    if lesson['images'] is not None:
        content += f', from {lesson["images"]} images'
    checks = []
    for kind, scores in lesson['checks'].items():
        drops = {name: score - scores['after'][name] for name, score in scores['before'].items()}
        if drops:
            worst = max(drops, key=drops.__getitem__)
            largest = f'{worst} lost {drops[worst]:.1f} points'
            checks.append(f'{kind}: {largest if drops[worst] >= 0.05 else "no old class lost"}')
    return (lesson['date'] or 'no date')[:10], content, '; '.join(checks)


def format_info(facts: Mapping[str, Any]) -> str:
    lines = [f'{facts["file"]}: {facts["task"]}, format version {facts["format_version"]}']
    lines += [f'{name}: {text}' for name, text in settings_by_name(facts).items()]
    for number, lesson in enumerate(facts['lessons'], start=1):
        date, content, checks = describe_lesson(lesson)
        lines.append(f'Lesson {number}, {date}: {content}' + (f' ({checks})' if checks else ''))
    return '\n'.join(lines)
