"""The file that the review page saves."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from sar_mm.datasets.duplicates import probe
from sar_mm.datasets.layouts.base import Layout
from sar_mm.datasets.layouts.boxes import add_scene, check_count, number, points_of, rotated_box
from sar_mm.datasets.layouts.file_kinds import DECISIONS_FORMAT
from sar_mm.datasets.layouts.folders import MAX_DEPTH
from sar_mm.datasets.layouts.inventory import remembered
from sar_mm.datasets.layouts.text import MAX_LAYER_BYTES, name_in, read_json, records
from sar_mm.datasets.samples import UNDECIDED, Box, Listing, Problem, Sample
from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery.discovery import is_image
from sar_mm.registry import LAYOUTS

VERSION = 1
_TASKS = ('classification', 'detection')


def file_header(task: str) -> dict[str, Any]:
    """The fields of a decisions file, other than its images."""
    return dict(format=DECISIONS_FORMAT, version=VERSION, task=task)


def describe_image(path: Path, page: Path) -> dict[str, Any]:
    """What a decisions file needs to find an image again, wherever the browser saves it."""
    file, folder = os.path.abspath(path), os.path.abspath(page.parent)  # noqa: PTH100
    # On Windows there is no relative path from one drive to another.
    relative = os.path.relpath(file, folder) if Path(file).drive == Path(folder).drive else file
    return dict(file=file, relative=Path(relative).as_posix(), fingerprint=_fingerprint(path))


def _fingerprint(path: Path) -> str:
    return hashlib.sha256(repr(probe(path)).encode()).hexdigest()[:16]


@remembered
def read_decisions(path: Path) -> dict[str, Any]:
    """A decisions file whose version and task are valid."""
    content = read_json(path, MAX_LAYER_BYTES)
    if not isinstance(content, dict) or content.get('format') != DECISIONS_FORMAT:
        raise DataError(f'{path}: it is not a file that the review page saved.')
    if content.get('version') != VERSION or content.get('task') not in _TASKS:
        raise DataError(f'{path}: it is damaged, or comes from a newer version of sar-mm.')
    return content


@LAYOUTS.register_module()
class Decisions(Layout):
    """Accepted targets are taught. In a scene, a rejected target is background.

    Args:
        task: That of the model whose predictions were reviewed.
    """

    advice = 'Give the file that "Save decisions" on the review page wrote.'
    accepts_file = True

    def __init__(self, task: str = 'classification', **options: Any) -> None:
        if task not in _TASKS:
            raise ConfigError(f'task is classification or detection, not {task!r}.')
        self.task = task
        super().__init__(**options)

    def locate(self, root: Path) -> Path | None:
        return root if root.is_file() else None

    def list_part(self, folder: Path, part: str | None) -> Listing:
        source, content, listing = folder, read_decisions(folder), Listing()
        if content['task'] != self.task:
            raise DataError(f'{source}: its decisions are for {content["task"]}, not {self.task}.')
        for image in records(source, content, 'images'):
            targets = records(source, image, 'targets')
            decided = [target for target in targets if _decision(source, target) != 'undecided']
            names = tuple(_label(source, t) for t in decided if t['decision'] == 'accepted')
            if not (decided if self.task == 'detection' else names):
                continue
            identifier = name_in(image.get('relative'))
            try:
                path = _find_image(source, content, image)
            except DataError as error:
                path = Path(name_in(image.get('file')))
                listing.problems.append(Problem(path, str(error), kind='missing-image'))
                continue
            if self.task == 'classification':
                listing.samples.append(Sample(identifier, path, names[0]))
            else:
                boxes = tuple(_boxes(source, image, targets))
                sample = Sample(identifier, path, boxes=boxes, complete=True)
                add_scene(listing, sample, source, found=True, where=f' of {path.name}')
        return listing


def _decision(source: Path, target: dict[str, Any]) -> str:
    if target.get('decision') not in ('accepted', 'rejected', 'undecided'):
        raise DataError(f'{source}: a "decision" is accepted, rejected or undecided.')
    return target['decision']


def _label(source: Path, target: dict[str, Any]) -> str:
    if (name := name_in(target.get('label'))) in ('', UNDECIDED):
        raise DataError(f'{source}: an accepted target needs a "label".')
    return name


def _boxes(source: Path, image: dict[str, Any], targets: list[dict[str, Any]]) -> Iterator[Box]:
    """Accepted targets, and an ignored box for each one that the analyst did not decide or see."""
    unseen = image.get('unseen', [])
    if not isinstance(unseen, list):
        raise DataError(f'{source}: "unseen" is a list of boxes.')
    check_count(source, len(targets) + len(unseen))
    for target in targets + [dict(decision='undecided', box=box) for box in unseen]:
        if target['decision'] == 'rejected':
            continue
        ignored = target['decision'] == 'undecided'
        name = UNDECIDED if ignored else _label(source, target)
        match target:
            case {'corners': [[ax, ay], [bx, by], [cx, cy], [dx, dy]]}:
                yield rotated_box(name, points_of([ax, ay, bx, by, cx, cy, dx, dy]), ignored)
            case {'box': [x1, y1, x2, y2]}:
                yield Box(name, number(x1), number(y1), number(x2), number(y2), ignored)
            case _:
                raise DataError(f'{source}: each target of a scene needs a "box" of four numbers.')


def _find_image(source: Path, content: dict[str, Any], image: dict[str, Any]) -> Path:
    """Where it was; or beside the page or this file, if they were moved together."""
    file, relative = name_in(image.get('file')), name_in(image.get('relative'))
    places = [Path(file), source.parent / relative]
    with suppress(ValueError):
        # Only a local path is taken from the page's address. On Windows it starts with /C:.
        page = unquote(urlsplit(name_in(content.get('page'))).path, errors='surrogateescape')
        places.append(Path(page[1:] if page[2:3] == ':' else page).parent / relative)
    parts = file.replace('\\', '/').split('/')[-MAX_DEPTH:]
    places += [source.parent.joinpath(*parts[start:]) for start in range(len(parts))]
    fault = 'is missing'
    for place in places:
        with suppress(OSError, ValueError, DataError):
            if place.is_file() or (place.is_dir() and is_image(place)):
                if _fingerprint(place) == image.get('fingerprint'):
                    return place
                fault = 'has changed since the review'
    raise DataError(f'the image {fault}. Restore it, or put {source.name} in its new folder.')
