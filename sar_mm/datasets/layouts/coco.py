"""COCO: one JSON file for each split."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.base import Layout, in_no_split, merge
from sar_mm.datasets.layouts.boxes import (
    add_scene,
    check_count,
    enclose_rotated,
    number,
    stated_size,
)
from sar_mm.datasets.layouts.folders import (
    child,
    images_by_stem,
    part_folders,
    part_in,
    part_of,
    parts_in,
    relative_id,
    tails,
    unwrap,
    without_suffix,
    written_path,
)
from sar_mm.datasets.layouts.text import MAX_INDEX_BYTES, read_text
from sar_mm.datasets.samples import Box, Listing, Problem, Sample
from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery.discovery import list_folder
from sar_mm.registry import LAYOUTS

_IMAGE_FOLDERS = ('images', 'JPEGImages', 'data')
_FILLER_WORDS = {'instances', 'annotation', 'annotations', 'coco'}


@LAYOUTS.register_module()
class COCO(Layout):
    """A category is its name; its id only joins it to its boxes within one file.

    Args:
        files: The JSON file of each of ``train``, ``val`` and ``test``, if the names do not tell.
    """

    task = 'detection'
    advice = (
        'A COCO folder holds annotations/train.json and test.json, or a single JSON file, with '
        'the images in images/ or in a folder for each split.'
    )

    def __init__(self, files: Mapping[str, str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.files = dict(files or {})
        if unknown := self.files.keys() - {'train', 'val', 'test'}:
            raise ConfigError(f'The keys of files are train, val and test, not {sorted(unknown)}.')

    def locate(self, root: Path) -> Path | None:
        return root if self.files else unwrap(root, _candidates)

    def parts(self, folder: Path) -> Collection[str]:
        named = [part for part in self._sources(folder) if part]
        if named or not parts_in(images_by_stem(folder)):
            return named
        # One file for all the images leaves the split to their folders.
        listing = self.list_part(folder, None)
        return parts_in(sample.id for sample in listing.samples + listing.missing)

    def list_part(self, folder: Path, part: str | None) -> Listing:
        images, sources = images_by_stem(folder), self._sources(folder)
        if part and part not in sources:
            whole = _list(folder, sources[None], None, images)
            whole.problems += in_no_split(
                part, [s.path for s in whole.samples if not part_in(s.id)]
            )
            return whole.where(lambda sample: part_in(sample.id) == part)
        return merge(
            _list(folder, source, name, images)
            for name, source in sources.items()
            if part in (None, name)
        )

    def _sources(self, folder: Path) -> dict[str | None, Path]:
        if self.files:
            return {part: folder / name for part, name in self.files.items()}
        candidates = _candidates(folder)
        if candidates.keys() & {'train', 'trainval'}:
            # Beside the splits, a file of no split is the one that they were cut from.
            candidates.pop(None, None)
        return {part: _choose(paths) for part, paths in candidates.items()}


def _words(path: Path) -> list[str]:
    return [w for w in re.findall(r'[^\W\d_]+', path.stem.lower()) if w not in _FILLER_WORDS]


def _candidates(folder: Path) -> dict[str | None, list[Path]]:
    """COCO files by the part that their folder or their name gives."""
    homes: list[tuple[str | None, Path]] = [(None, folder)]
    homes += [(part, home) for part, paths in part_folders(folder).items() for home in paths]
    homes += [(part, inner) for part, home in homes if (inner := child(home, 'annotations'))]
    found: dict[str | None, list[Path]] = {}
    for part, home in homes:
        for path in filter(_is_coco, list_folder(home)[1]):
            named = set(map(part_of, _words(path))) - {None}
            found.setdefault(part or (named.pop() if len(named) == 1 else None), []).append(path)
    return found


def _is_coco(path: Path) -> bool:
    if path.suffix.lower() != '.json':
        return False
    try:
        text = read_text(path, MAX_INDEX_BYTES)
    except DataError:
        return True
    # Either key may be lost from a truncated file, which is then reported and not passed over.
    return ('"images"' in text and '"file_name"' in text) or '"annotations"' in text


def _choose(paths: list[Path]) -> Path:
    """``test.json`` rather than ``test_inshore.json``."""
    plain = [path for path in paths if all(map(part_of, _words(path)))] or paths
    if len(plain) > 1:
        raise DataError(
            f'{" and ".join(map(str, plain[:3]))} could each be the annotations of one split. '
            'Keep one, or name them train.json and test.json.'
        )
    return plain[0]


def _list(folder: Path, source: Path, part: str | None, images: dict[str, list[Path]]) -> Listing:
    listing = Listing()
    try:
        scenes = _scenes(source, listing)
    except DataError as error:
        return Listing(problems=[Problem.from_error(source, error)])
    prefixes = _image_prefixes(folder, source, part)
    seen = set()
    for name, size, boxes in sorted(scenes, key=lambda scene: scene[0]):
        found = _find_image(name, prefixes, images)
        path = found or folder / f'{prefixes[0]}{tails(name)[0]}'
        if path in seen:
            message = f'it has two entries for the image {name}.'
            listing.problems.append(Problem(source, message))
            continue
        seen.add(path)
        sample = Sample(relative_id(path, folder), path, boxes=tuple(boxes), size=size)
        add_scene(listing, sample, source, found is not None, where=f' of {name}')
    return listing


def _scenes(source: Path, listing: Listing) -> list[tuple[str, tuple[int, int] | None, list[Box]]]:
    try:
        content = json.loads(read_text(source, MAX_INDEX_BYTES))
    except (ValueError, RecursionError) as error:
        raise DataError(f'{source}: the JSON is malformed: {error}.') from error
    classes = _by_id(source, content, 'categories', 'name')
    images = _by_id(source, content, 'images', 'file_name')
    boxes: dict[str, list[Box]] = {key: [] for key in images}
    for position, target in enumerate(_records(source, content, 'annotations'), 1):
        image, category = _key(target.get('image_id')), _key(target.get('category_id'))
        name = str(classes[category]['name']).strip() if category in classes else None
        corners = target.get('bbox')
        if name is None:
            fault = f'has the category id {category}, which is not among its categories'
        elif image not in boxes:
            fault = f'has the image id {image}, which is not among its images'
        elif not isinstance(corners, list) or len(corners) != 4:
            fault = 'has no bbox of x, y, width and height'
        else:
            x, y, width, height = map(number, corners)
            ignored = any(target.get(flag) in (1, '1') for flag in ('iscrowd', 'ignore'))
            box = Box(name, x, y, x + width, y + height, ignored)
            if isinstance(attributes := target.get('attributes'), dict):
                box = enclose_rotated(box, attributes.get('rotation'))
            boxes[image].append(box)
            check_count(source, len(boxes[image]))
            continue
        names = (name,) if name else None
        listing.problems.append(Problem(source, f'annotation {position} {fault}.', names=names))
    return [
        (
            written_path(str(image['file_name']).strip()),
            stated_size(image.get('width'), image.get('height')),
            boxes[key],
        )
        for key, image in images.items()
    ]


def _records(source: Path, content: object, section: str) -> list[dict[str, Any]]:
    records = content.get(section) if isinstance(content, dict) else None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise DataError(f'{source}: a COCO file has a list of objects called "{section}".')
    return records


def _key(identifier: object) -> str:
    """Converters write one id as 1, 1.0 or "1"."""
    return str(identifier).removesuffix('.0')


def _by_id(source: Path, content: object, section: str, field: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for record in _records(source, content, section):
        value = record.get(field)
        if record.get('id') is None or not isinstance(value, (str, int)) or not str(value).strip():
            raise DataError(f'{source}: each of its {section} needs an "id" and a "{field}".')
        if found.setdefault(_key(record['id']), record)[field] != value:
            raise DataError(f'{source}: two of its {section} have the id {record["id"]}.')
    return found


def _image_prefixes(folder: Path, source: Path, part: str | None) -> list[str]:
    """Where a file's images may be, the likeliest first."""
    beside = source.parent.parent if source.parent.name.lower() == 'annotations' else source.parent
    tops = [beside if beside.is_relative_to(folder) else folder, folder]
    homes = [home for top in tops for home in (child(top, *_IMAGE_FOLDERS), top) if home]
    parts = ('trainval', 'train', 'val') if part == 'trainval' else (part or '',)
    own = [path for home in homes for p in parts for path in part_folders(home).get(p, [])]
    # CVAT puts the images of instances_NAME.json in images/NAME/, whatever the name.
    if subset := source.stem.partition('instances_')[2]:
        own += [path for home in homes for path in list_folder(home)[0] if path.name == subset]
    own = [home for path in own for home in (child(path, *_IMAGE_FOLDERS), path) if home]
    return [f'{relative_id(home, folder)}/'.lstrip('/') for home in dict.fromkeys(own + homes)]


def _find_image(name: str, prefixes: list[str], images: dict[str, list[Path]]) -> Path | None:
    for tail in tails(name):
        for prefix in prefixes:
            paths = images.get(prefix + without_suffix(tail), [])
            same = [path for path in paths if path.suffix.lower() == Path(tail).suffix.lower()]
            if same or len(paths) == 1:
                return (same or paths)[0]
    return None
