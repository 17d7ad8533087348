"""``review``: a page on which to correct a model's predictions, so that it can learn from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sar_mm.apis.contacts import Prediction
from sar_mm.apis.outputs import may_replace, output_path
from sar_mm.apis.predictor import Predictor, open_predictor, require_score
from sar_mm.datasets.layouts.decisions import describe_image, file_header
from sar_mm.errors import ConfigError, DataError, UnreadableInputs
from sar_mm.evaluation.review.page import Target, in_review_order, is_review_page, render_page
from sar_mm.evaluation.review.thumbnails import thumbnail
from sar_mm.files import atomic_write
from sar_mm.progress import progress

#: A page shows the first of its targets, up to this many.
MAX_TARGETS = 20_000


def review(
    model: str | Path | Predictor,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    min_score: float | None = None,
    overwrite: bool = False,
    *,
    device: str | None = None,
    units: str | None = None,
    bands: Sequence[str] | None = None,
    spacing: float | None = None,
) -> dict[str, Any]:
    """Predict, and write one HTML page on which to accept, reject or relabel each target.

    The page needs no server or network. The file that it saves is data for ``extend``.

    Args:
        model: A model file, or an open ``Predictor``.
        inputs: Image files, or folders of them.
        out: The page, ending in ``.html``.
        min_score: Leave out lower scores. By default, a detector's own threshold.
        overwrite: Replace ``out`` even if it is not a review page.
        device, units, bands, spacing: As ``Predictor`` takes them.

    Returns:
        ``file``, the page; ``decisions``, the name of the file that it saves; and the numbers of
        ``targets``, ``unknown`` targets, ``groups``, and targets ``left_out`` of a full page.

    Raises:
        ConfigError: An option cannot take effect, or ``out`` cannot be written.
        DataError: No image can be read.
        UnreadableInputs: Some images cannot be read. The page shows the others.
    """
    page = output_path(out, ['.html', '.htm'])
    may_replace(page, is_review_page, overwrite)
    given = (
        list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    )
    if not all(isinstance(path, (str, Path)) for path in given):
        raise ConfigError('review takes files and folders, since extend reads the images again.')
    predictor = open_predictor(model, device=device, units=units, bands=bands, spacing=spacing)
    threshold, lowest = _thresholds(predictor, min_score)
    outcome = predictor.by_image(given, lowest, embeddings=True)
    if not outcome.images:
        raise DataError('\n'.join(outcome.errors) or 'No image was given.')
    found = [_target(prediction) for prediction in outcome.predictions]
    ordered = in_review_order([target for target in found if target.score >= threshold])
    targets = ordered[:MAX_TARGETS]
    unseen = _by_image([*ordered[MAX_TARGETS:], *(t for t in found if t.score < threshold)])
    images = {}
    for path, shown in progress(_by_image(targets).items(), 'image'):
        with predictor.open(path) as scene:
            for target in shown:
                target.picture = thumbnail(scene, target)
        images[path] = describe_image(path, page)
        if predictor.task == 'detection':
            images[path]['unseen'] = _apart_from(shown, unseen[path])
    download = f'{page.stem}.decisions.json'
    html = render_page(targets, images, predictor.classes, file_header(predictor.task), download)
    with atomic_write(page, may_replace(page, is_review_page, overwrite)) as stream:
        stream.write(html)
    if outcome.errors:
        message = '\n'.join([*outcome.errors, f'The other files are in {page}.'])
        raise UnreadableInputs(message, outcome.predictions)
    groups = [target.group for target in targets if target.group]
    return dict(
        file=str(page),
        decisions=download,
        targets=len(targets),
        unknown=len(groups),
        groups=len(set(groups)),
        left_out=len(ordered) - len(targets),
    )


def format_review(result: Mapping[str, Any]) -> str:
    lines = [
        f'{result["file"]} shows {result["targets"]} targets. '
        f'{result["unknown"]} of them are unknown, in {result["groups"]} groups.',
        f'Open it in a browser. It saves {result["decisions"]}, which extend takes as its data.',
    ]
    if result['left_out']:
        lines.insert(
            1, f'The page is full, so it leaves out the last {result["left_out"]} targets.'
        )
    return '\n'.join(lines)


def _thresholds(predictor: Predictor, min_score: float | None) -> tuple[float, float]:
    """The lowest score to show, and the lowest to keep from being taught as background."""
    if min_score is not None:
        require_score(min_score)
    if predictor.task != 'detection':
        return min_score or 0, min_score or 0
    threshold = predictor.detector.default_min_score if min_score is None else min_score
    return threshold, min(threshold, predictor.detector.scoring_min_score)


def _target(prediction: Prediction) -> Target:
    embedding = prediction.pop('embedding')
    return Target(
        Path(prediction['file']),
        prediction['label'],
        prediction['score'],
        embedding if prediction['unknown'] else None,
        prediction.get('box'),
        prediction.get('corners'),
    )


def _by_image(targets: Iterable[Target]) -> dict[Path, list[Target]]:
    found = defaultdict(list)
    for target in targets:
        found[target.path].append(target)
    return found


def _apart_from(shown: Sequence[Target], unseen: Sequence[Target]) -> list[list[float]]:
    """The unseen boxes that overlap no shown one, whose decision they would otherwise cancel."""
    import shapely

    if not unseen:
        return []
    boxes, others = (np.array([target.box for target in targets]) for targets in (unseen, shown))
    tree = shapely.STRtree(shapely.box(*others.T))
    overlapping = tree.query(shapely.box(*boxes.T))[0]
    boxes = np.delete(boxes, overlapping, axis=0)
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)].tolist()
