"""Pascal VOC: one XML file for each image."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

from sar_mm.datasets.layouts.base import Layout, in_no_split, merge, withdrawn
from sar_mm.datasets.layouts.boxes import (
    add_scene,
    check_count,
    enclose_rotated,
    number,
    stated_size,
)
from sar_mm.datasets.layouts.folders import (
    child,
    files_by_stem,
    images_by_stem,
    listed_stems,
    part_folders,
    part_in,
    part_lists,
    parts_in,
    relative_id,
    unwrap,
)
from sar_mm.datasets.layouts.text import parse_xml, read_lines, read_text
from sar_mm.datasets.samples import Box, Listing, Problem, Sample
from sar_mm.errors import DataError
from sar_mm.imagery.discovery import list_folder, walk
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class VOC(Layout):
    """Images and XML files are paired by stem. Coordinates are taken as they are written."""

    task = 'detection'
    advice = (
        'A VOC folder holds Annotations/ with one XML file for each image in JPEGImages/ and, '
        'if it is split, ImageSets/Main/train.txt and test.txt.'
    )

    def locate(self, root: Path) -> Path | None:
        return unwrap(root, lambda folder: _annotations(folder) or _split_folders(folder))

    def parts(self, folder: Path) -> Collection[str]:
        return (
            _split_folders(folder)
            or _lists(folder)
            or parts_in(files_by_stem(_annotations(folder) or folder, '.xml'))
        )

    def list_part(self, folder: Path, part: str | None) -> Listing:
        if splits := _split_folders(folder):
            homes = splits[part] if part else [home for homes in splits.values() for home in homes]
            return merge(_list(home, None, {}, f'{relative_id(home, folder)}/') for home in homes)
        return _list(folder, part, _lists(folder))

    def annotation_files(self, folder: Path) -> list[Path]:
        homes = [home for homes in _split_folders(folder).values() for home in homes] or [folder]
        files = (path for home in homes for path in walk(_annotations(home) or home))
        return [path for path in files if path.suffix.lower() == '.xml']


def labels_in(source: Path) -> set[str]:
    return {box.name for box in _boxes(source, parse_xml(source, read_text(source)))}


def _annotations(folder: Path) -> Path | None:
    """Annotations/, or wherever else a labelling tool saved the XML files."""
    if (folder / 'Annotations').is_dir() and (folder / 'JPEGImages').is_dir():
        return folder / 'Annotations'
    for name in ('Annotations', 'Annotation', 'xml', 'xmls', 'labels'):
        if (home := child(folder, name)) and any(map(_is_voc, walk(home))):
            return home
    return folder if any(map(_is_voc, list_folder(folder)[1])) else None


def _is_voc(path: Path) -> bool:
    """GIS tools and SAR products leave other XML beside images."""
    if path.suffix.lower() != '.xml':
        return False
    try:
        return '<annotation' in read_text(path)
    except DataError:
        return True


def _split_folders(folder: Path) -> dict[str, list[Path]]:
    splits = part_folders(folder)
    return splits if any(_annotations(home) for homes in splits.values() for home in homes) else {}


def _lists(folder: Path) -> dict[str, Path]:
    return part_lists(child(folder, 'ImageSets')) or part_lists(folder)


def _list(folder: Path, part: str | None, lists: Mapping[str, Path], prefix: str = '') -> Listing:
    xml_folder = _annotations(folder) or folder
    image_folder = child(folder, 'JPEGImages', 'images', 'PNGImages', 'img', 'imgs') or folder
    annotations, images = files_by_stem(xml_folder, '.xml'), images_by_stem(image_folder)
    stems = annotations.keys() | images.keys()
    listing = Listing()
    id_list = lists.get(part or '')
    if id_list:
        listed = {name: _stems_in(path, stems) for name, path in lists.items()}
        chosen, placed = listed[part or ''], set().union(*listed.values())
        listing.problems += withdrawn(id_list, chosen - stems)
    elif part:
        chosen, placed = {s for s in stems if part_in(s) == part}, set(filter(part_in, stems))
    else:
        chosen = placed = stems
    unplaced = (annotations.keys() & images.keys()) - placed
    listing.problems += in_no_split(part, [images[stem][0] for stem in unplaced])
    for stem in sorted(stems & chosen):
        if stem not in annotations:
            # Labelling tools save nothing for an image that was skipped, but a list vouches for it.
            message = f'the image has no annotation in {xml_folder}'
            message += '.' if id_list else ', and is left out.'
            listing.problems.append(
                Problem(images[stem][0], message, bool(id_list), 'missing-annotation')
            )
            continue
        source = annotations[stem][0]
        if stem not in images and xml_folder == image_folder and not _is_voc(source):
            continue
        try:
            tree = parse_xml(source, read_text(source))
            boxes = _boxes(source, tree)
            image = _image(source, tree, images.get(stem, [image_folder / f'{stem}.jpg']))
        except DataError as error:
            listing.problems.append(Problem.from_error(source, error))
            continue
        size = stated_size(tree.findtext('size/width'), tree.findtext('size/height'))
        sample = Sample(prefix + stem, image, boxes=boxes, size=size)
        add_scene(listing, sample, source, found=stem in images)
    return listing


def _stems_in(id_list: Path, stems: Collection[str]) -> set[str]:
    # A spreadsheet turns 000012 into 12.
    known = {stem.lstrip('0') or '0': stem for stem in sorted(stems) if stem.isdigit()}
    known.update((stem, stem) for stem in stems)
    listed = set()
    for line in filter(None, read_lines(id_list)):
        if line in known:
            listed.add(known[line])
        else:
            listed.add(next((known[stem] for stem in listed_stems(line) if stem in known), line))
    return listed


def _image(source: Path, tree: Element, candidates: list[Path]) -> Path:
    if len(candidates) == 1:
        return candidates[0]
    for path in candidates:
        if path.name == tree.findtext('filename', '').strip():
            return path
    names = ' or '.join(path.name for path in candidates)
    raise DataError(f'{source}: it does not say whether it describes {names}.')


def _boxes(source: Path, tree: Element) -> tuple[Box, ...]:
    if tree.tag != 'annotation':
        raise DataError(f'{source}: a VOC file starts with <annotation>, not <{tree.tag}>.')
    objects = tree.findall('object')
    check_count(source, len(objects))
    boxes = []
    for position, target in enumerate(objects, 1):
        name, corners = target.findtext('name', '').strip(), target.find('bndbox')
        if not name or corners is None:
            raise DataError(f'{source}: object {position} has no <{"bndbox" if name else "name"}>.')
        x1, y1, x2, y2 = (number(corners.findtext(k)) for k in ('xmin', 'ymin', 'xmax', 'ymax'))
        difficult = target.findtext('difficult', '').strip().lower() in ('1', 'true')
        box = Box(name, x1, y1, x2, y2, difficult)
        if (attributes := target.find('attributes')) is not None:
            box = enclose_rotated(box, attributes.findtext('attribute[name="rotation"]/value'))
        boxes.append(box)
    return tuple(boxes)
