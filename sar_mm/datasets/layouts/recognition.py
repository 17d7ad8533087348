"""Which layout a user's folder has."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts import mstar
from sar_mm.datasets.layouts.base import build_layout
from sar_mm.datasets.layouts.class_folders import ClassFolders, named_folder, shelves
from sar_mm.datasets.layouts.coco import COCO
from sar_mm.datasets.layouts.opensarship import OpenSARShip
from sar_mm.datasets.layouts.public_scenes import MSAR, MSAR_NAMES
from sar_mm.datasets.layouts.voc import VOC, labels_in
from sar_mm.datasets.layouts.yolo import YOLO
from sar_mm.errors import DataError
from sar_mm.imagery.discovery import is_image
from sar_mm.protocol import class_key

EXPECTED = (
    'Expected chips in a folder for each class, or scenes in VOC (Annotations/ and JPEGImages/), '
    'COCO (a JSON file and images/) or YOLO (images/, labels/ and data.yaml or classes.txt).'
)

# A public set is known by its classes and its full size. A user's own cut of it is read as it
# stands, because the set's layout would rename classes or hold samples out.
_SCENE_SETS = {
    'MSAR': (28_449, set(MSAR_NAMES)),
    'SARAircraft': (4368, {'A220', 'A320/321', 'A330', 'ARJ21', 'Boeing737', 'Boeing787', 'other'}),
    'SSDD': (1160, {'ship'}),
}
_SAR_ACD = 3032, {'a220', 'a320321', 'a330', 'arj21', 'boeing737', 'boeing787'}
_FILES_SNIFFED = 20
_IMAGE_FOLDERS = {'images', 'jpegimages', 'pngimages', 'img', 'imgs'}
_LABEL_FOLDERS = {'annotations', 'labels', 'labeltxt', 'imagesets'}
_NOT_CLASSES = _IMAGE_FOLDERS | _LABEL_FOLDERS


def recognise(root: str | Path, layout: str | None = None) -> dict[str, Any]:
    """The config of the layout that reads a folder. ``layout`` names its type."""
    if layout is not None:
        build_layout(dict(type=layout)).find(root)
        return dict(type=layout)
    root = Path(root).expanduser()
    if not root.is_dir():
        reason = 'is not a folder' if root.exists() else 'does not exist'
        raise DataError(f'{root} {reason}. {EXPECTED}')
    if OpenSARShip().locate(root):
        return dict(type='OpenSARShip')
    if (folder := MSAR().locate(root)) and (files := VOC().annotation_files(folder)):
        return dict(type=_voc_set(folder, files))
    for layout in (COCO, YOLO):
        if layout().locate(root):
            return dict(type=layout.__name__)
    return _chip_set(root)


def _voc_set(folder: Path, files: list[Path]) -> str:
    labels: set[str] = set()
    for path in files[:_FILES_SNIFFED]:
        with suppress(DataError):
            labels |= labels_in(path)
    if folder.resolve().name.lower().startswith('msar') and labels & MSAR_NAMES.keys():
        return 'MSAR'
    for name, (count, classes) in _SCENE_SETS.items():
        if len(files) == count and labels & classes:
            return name
    # Only MSAR's layout looks past the other folders beside "MSAR-1.0 dataset".
    return 'MSAR' if folder.name == 'MSAR-1.0 dataset' else 'VOC'


def _chip_set(root: Path) -> dict[str, Any]:
    found = shelves(ClassFolders().find(root))
    count = sum(is_image(path) for shelf in found for path in shelf.files)
    if not count:
        raise DataError(f'{root} holds no TIFF, PNG, JPEG, BMP or Phoenix image. {EXPECTED}')
    keys = {class_key(shelf.label) for shelf in found if shelf.label}
    if keys & _NOT_CLASSES or (not keys and _is_image_folder(named_folder(root))):
        raise DataError(
            f'{root} looks like scenes, but holds no annotations that can be read. If they lie '
            f'beside it, give the folder that holds both. {EXPECTED}'
        )
    if scenes := _nested_scene_set(root, {path.parent for shelf in found for path in shelf.files}):
        raise DataError(
            f'{root} holds sets of scenes, such as {scenes}. Give one, or merge their folders.'
        )
    if (count, keys) == _SAR_ACD and not any(shelf.part for shelf in found):
        return dict(type='SARACD')
    # Plain class folders keep the user's spelling, unless it would make two classes of one.
    standard = {class_key(mstar.standard_name(key) or '') for key in keys}
    if '' not in standard and standard != keys:
        return dict(type='MSTAR', serials='all')
    return dict(type='ClassFolders')


def _nested_scene_set(root: Path, folders: set[Path]) -> Path | None:
    """A folder below the root that has both images and their annotations."""
    for folder in sorted({above for inner in folders for above in (inner, *inner.parents)}):
        if root in folder.parents and class_key(folder.name) in _IMAGE_FOLDERS:
            beside = (path.name for path in folder.parent.iterdir() if path.is_dir())
            if _LABEL_FOLDERS.intersection(map(class_key, beside)):
                return folder.parent
    return None


def _is_image_folder(folder: Path) -> bool:
    """COCO's images may lie in a folder that is named only after its split."""
    return class_key(folder.name) in _NOT_CLASSES or bool(COCO().locate(folder))
