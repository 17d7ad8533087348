"""YOLO: one text file for each image, with classes as numbers and boxes as shares of its size."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from sar_mm.datasets.layouts.base import Layout, in_no_split, withdrawn
from sar_mm.datasets.layouts.boxes import add_scene, check_count, number
from sar_mm.datasets.layouts.folders import (
    by_stem,
    child,
    listed_stems,
    part_folders,
    part_in,
    part_lists,
    part_of,
    parts_in,
    relative_id,
    tails,
    unwrap,
    written_path,
)
from sar_mm.datasets.layouts.text import read_lines, read_text
from sar_mm.datasets.samples import Box, Listing, Problem, Sample
from sar_mm.errors import DataError
from sar_mm.imagery import image_size
from sar_mm.imagery.discovery import is_image, list_folder, walk
from sar_mm.registry import LAYOUTS

MAX_SETTINGS_BYTES = 1 << 20
_LABEL_LINE = re.compile(r'\d+(\.0*)?(\s+[-+\d.,eE]+){4,}')
_FILES_SNIFFED = 20
#: Images and label files by the key that pairs them, and the keys that are scenes.
SceneFiles = tuple[dict[str, list[Path]], dict[str, list[Path]], set[str]]


@LAYOUTS.register_module()
class YOLO(Layout):
    """An image with no label file holds no target. A polygon counts as its bounding box."""

    task = 'detection'
    advice = (
        'A YOLO folder holds images/ and labels/, either of which may be in or round train/, '
        'val/ and test/, and the class names in data.yaml or classes.txt.'
    )

    def locate(self, root: Path) -> Path | None:
        return unwrap(root, _has_labels)

    def parts(self, folder: Path) -> Collection[str]:
        return _part_sources(folder)

    def list_part(self, folder: Path, part: str | None) -> Listing:
        images, labels, keys = scenes = _scene_files(folder)
        listing = Listing()
        if part:
            sources = _part_sources(folder, scenes)
            chosen = _select(folder, sources.pop(part), keys, listing)
            others = [source for paths in sources.values() for source in paths]
            unplaced = (keys & images.keys()) - chosen - _select(folder, others, keys, Listing())
            listing.problems += in_no_split(part, [images[key][0] for key in unplaced])
            keys = chosen
        class_names, keypoints = _name_finder(folder), 'kpt_shape' in _settings(folder)[1]
        for key in sorted(keys):
            pair = images.get(key, []), labels.get(key, [])
            _add(listing, folder, key, *pair, class_names, keypoints)
        if bare := sorted(keys - labels.keys()):
            message = f'{len(bare)} images, such as this, have no label file and count as empty.'
            problem = Problem(images[bare[0]][0], message, False, 'missing-annotation')
            listing.problems.append(problem)
        return listing


def _scene_files(folder: Path) -> SceneFiles:
    files = list(walk(folder))
    images = _paired(by_stem(filter(is_image, files), folder))
    labels = _paired(by_stem(filter(_is_label_file, files), folder))
    labels = {
        key: paths for key, paths in labels.items() if key in images or not _is_other_text(paths[0])
    }
    # Plots and notes lie outside the folders that hold both images and labels.
    homes = {_home(key) for key in images} & {_home(key) for key in labels}
    return images, labels, {key for key in images | labels if '*' in key or _home(key) in homes}


def _pair_key(stem: str) -> str:
    """What an image's path and its label file's have in common."""
    return re.sub(r'(?i)(?<![^/])(images|labels)/', '*/', stem)


def _paired(files: dict[str, list[Path]]) -> dict[str, list[Path]]:
    paired: dict[str, list[Path]] = {}
    for stem, paths in files.items():
        paired.setdefault(_pair_key(stem), []).extend(paths)
    return paired


def _home(key: str) -> str:
    return key.rpartition('/')[0]


def _is_name_file(path: Path) -> bool:
    return path.name.lower() == 'classes.txt' or path.suffix.lower() == '.names'


def _is_label_file(path: Path) -> bool:
    return path.suffix.lower() == '.txt' and not _is_name_file(path)


def _is_other_text(path: Path) -> bool:
    return path.stem.lower().startswith(('readme', 'license')) or bool(part_of(path.stem))


def _has_labels(folder: Path) -> bool:
    for home in [folder, *(path for paths in part_folders(folder).values() for path in paths)]:
        if (labels := child(home, 'labels')) and child(home, 'images'):
            if any(map(_is_label_file, walk(labels))):
                return True
        else:
            files = list_folder(child(home, 'images', 'obj_train_data') or home)[1]
            stems = {path.stem for path in files if is_image(path)}
            beside = (path for path in files if path.stem in stems and _is_label_file(path))
            if any(map(_looks_like_labels, islice(beside, _FILES_SNIFFED))):
                return True
    return False


def _looks_like_labels(path: Path) -> bool:
    try:
        return any(map(_LABEL_LINE.fullmatch, read_lines(path)))
    except DataError:
        return False


def _settings(folder: Path) -> tuple[Path, dict[str, Any]]:
    """The YAML file that names the classes, if there is one."""
    paths = [path for path in list_folder(folder)[1] if path.suffix.lower() in ('.yaml', '.yml')]
    for path in sorted(paths, key=lambda path: path.stem != 'data'):
        try:
            # This loader builds only text, so a class called `no` or `007` keeps its name.
            content = yaml.load(read_text(path, MAX_SETTINGS_BYTES), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            reason = ' '.join(str(error).split())
            raise DataError(f'{path}: the YAML is malformed: {reason}') from error
        if isinstance(content, dict) and 'names' in content:
            return path, content
    return folder, {}


def _part_sources(folder: Path, scenes: SceneFiles | None = None) -> dict[str, list[Path]]:
    """The folders or lists of each part: those that the YAML file gives, or the usual ones."""
    usual = part_folders(folder) or part_folders(child(folder, 'images') or folder)
    found = dict(usual)
    files = list_folder(folder)[1]
    pictured = {path.stem for path in files if is_image(path)}
    for path in files:
        is_list = path.suffix.lower() == '.txt' and path.stem not in pictured
        if is_list and (part := part_of(path.stem)) and any(read_lines(path)):
            found.setdefault(part, [path])
    if not found:
        # A set that was converted from VOC keeps its lists.
        found = {part: [path] for part, path in part_lists(child(folder, 'ImageSets')).items()}
    stated = found != usual
    source, settings = _settings(folder)
    for key, entries in settings.items():
        if not entries or not (part := part_of(key)) or (key != part and part in settings):
            continue
        paths: list[Path] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise DataError(f'{source}: {key} is a path or a list of paths.')
            options = (folder / tail for tail in tails(written_path(entry)))
            paths += islice(filter(_exists, options), 1)
        if paths:
            found[part], stated = paths, True
    if not stated:
        found |= _split_folders_at_any_depth(folder, usual, scenes or _scene_files(folder))
    # Ultralytics insists on a `val`, so unsplit data gives it the training images.
    return {
        part: paths
        for part, paths in found.items()
        if part == 'train' or paths != found.get('train')
    }


def _split_folders_at_any_depth(
    folder: Path, usual: Collection[str], scenes: SceneFiles
) -> dict[str, list[Path]]:
    """Only scenes count: a training run leaves its plots in ``runs/detect/val``."""
    images, _, keys = scenes
    homes = {path.parent for key in keys for path in images.get(key, [])}
    names = {f'{relative_id(home, folder)}/': home for home in sorted(homes)}
    parts = parts_in(names) or usual
    found: dict[str, list[Path]] = {}
    for name, home in names.items():
        if (part := part_in(name)) and part in parts:
            while part_in(f'{relative_id(home.parent, folder)}/'):
                home = home.parent
            if home not in found.setdefault(part, []):
                found[part].append(home)
    return found


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _select(folder: Path, sources: list[Path], keys: set[str], listing: Listing) -> set[str]:
    chosen = set()
    for source in sources:
        if source.is_dir():
            prefix = _pair_key(f'{relative_id(source, folder)}/'.lstrip('/'))
            chosen |= {key for key in keys if key.startswith(prefix)}
            continue
        gone = []
        for line in filter(None, read_lines(source)):
            options = list(map(_pair_key, listed_stems(line)))
            if key := next((key for key in [*options, f'*/{options[-1]}'] if key in keys), None):
                chosen.add(key)
            else:
                gone.append(line)
        listing.problems += withdrawn(source, gone)
    return chosen


def _name_finder(folder: Path) -> Callable[[Path], dict[int, str]]:
    """Class names for a folder of labels: the YAML file's, or else those of the nearest list."""
    source, settings = _settings(folder)

    @cache
    def find(home: Path) -> dict[int, str]:
        if settings:
            return _names_in_settings(source, settings['names'])
        if path := next(filter(_is_name_file, list_folder(home)[1]), None):
            names = '\n'.join(read_lines(path)).strip().split('\n')
            if not all(names):
                raise DataError(f'{path}: it needs one name to a line, with no empty line between.')
            return dict(enumerate(names))
        if home == folder:
            raise DataError(
                f'{folder}: its YOLO labels are only numbers. Name the classes in classes.txt, '
                'one to a line, or under `names` in data.yaml.'
            )
        return find(home.parent)

    return find


def _names_in_settings(source: Path, names: object) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch(r'\d{1,9}', key) and isinstance(name, str) and name.strip()
        for key, name in names.items()
    ):
        raise DataError(f'{source}: `names` is a list of class names, or maps numbers to them.')
    return {int(key): name.strip() for key, name in names.items()}


def _add(
    listing: Listing,
    folder: Path,
    key: str,
    images: list[Path],
    labels: list[Path],
    class_names: Callable[[Path], dict[int, str]],
    keypoints: bool,
) -> None:
    stem = key.replace('*/', 'images/')
    image = images[0] if images else folder / f'{stem}.jpg'
    if not labels:
        listing.samples.append(Sample(stem, image))
        return
    source = labels[0]
    names = class_names(source.parent)
    try:
        for paths in (images, labels):
            if len(paths) > 1:
                raise DataError(f'{source}: {paths[0]} and {paths[1]} have the same stem.')
        boxes = _boxes(source, names, keypoints)
    except DataError as error:
        listing.problems.append(Problem.from_error(source, error))
        return
    try:
        # With no image to give a size, the boxes stay shares of it.
        width, height = image_size(image) if images else (1, 1)
    except DataError as error:
        concerned = tuple(dict.fromkeys(box.name for box in boxes))
        listing.problems.append(Problem.from_error(image, error, 'unreadable', concerned))
        return
    scaled = tuple(
        Box(name, x1 * width, y1 * height, x2 * width, y2 * height)
        for name, x1, y1, x2, y2, *_ in boxes
    )
    sample = Sample(stem, image, boxes=scaled, size=(width, height) if images else None)
    add_scene(listing, sample, source, found=bool(images))


def _boxes(source: Path, names: dict[int, str], keypoints: bool) -> list[Box]:
    lines = read_lines(source)
    check_count(source, len(lines))
    boxes = []
    for position, line in enumerate(lines, 1):
        if not line or line.startswith('#'):
            continue
        index, *values = map(number, line.split())
        if keypoints:
            del values[4:]
        polygon = len(values) >= 6 and len(values) % 2 == 0
        # A sixth number is the score that a detector gave the box.
        if not (polygon or len(values) in (4, 5)) or not math.isfinite(index + sum(values)):
            raise DataError(
                f'{source}: line {position} is not five numbers with spaces between them: the '
                'class, then the centre x, centre y, width and height from 0 to 1.'
            )
        if index not in names:
            raise DataError(f'{source}: line {position} has class {index:g}, which has no name.')
        if polygon:
            xs, ys = values[::2], values[1::2]
            corners = min(xs), min(ys), max(xs), max(ys)
        else:
            x, y, width, height = values[:4]
            corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        boxes.append(Box(names[int(index)], *corners))
    # As in Ultralytics, a repeated line is one target.
    return list(dict.fromkeys(boxes))
