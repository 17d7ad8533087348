"""Which layout a user's data has. A layout is chosen only on positive evidence."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts import mstar
from sar_mm.datasets.layouts.base import build_layout
from sar_mm.datasets.layouts.chip_lists import ChipLists
from sar_mm.datasets.layouts.class_folders import (
    ChipFolder,
    ClassFolders,
    chip_folders,
    named_folder,
)
from sar_mm.datasets.layouts.decisions import read_decisions
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import IMAGE_FOLDERS, child, names_labels
from sar_mm.datasets.layouts.inventory import Inventory, inventory_of, kind, unchanged_files
from sar_mm.datasets.layouts.opensarship import OpenSARShip
from sar_mm.datasets.layouts.public_scenes import MSAR_NAMES
from sar_mm.datasets.layouts.tables import read_rows
from sar_mm.datasets.layouts.text import skim_lines
from sar_mm.datasets.layouts.unexplained import annotations_beside, is_metadata, unexplained_files
from sar_mm.datasets.layouts.voc import VOC
from sar_mm.datasets.samples import Listing
from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery import image_size
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

EXPECTED = (
    'Expected chips in a folder for each class or in labelled lists, or scenes with annotations '
    'in the format of VOC, COCO, YOLO, DOTA, LabelMe, CVAT or GeoJSON.'
)
#: If a folder has the same labels in several formats, the first of these is read.
_SCENE_FORMATS = {
    Kind.VOC: 'VOC',
    Kind.COCO: 'COCO',
    Kind.YOLO: 'YOLO',
    Kind.DOTA: 'DOTA',
    Kind.LABELME: 'LabelMe',
    Kind.CVAT: 'CVAT',
}
_FILE_FORMATS = {
    Kind.COCO: 'COCO',
    Kind.CVAT: 'CVAT',
    Kind.GEOJSON: 'GeoJSON',
    Kind.SETTINGS: 'YOLO',
    Kind.LIST: 'ChipLists',
    Kind.DECISIONS: 'Decisions',
}
_OTHER_NAMES = {'xanylabeling': 'LabelMe', 'mmpretrain': 'ChipLists', 'pascalvoc': 'VOC'}
# A public set is known by its classes and its full size. A user's own part of it is read as it
# stands, because the set's layout would rename classes or hold samples out.
_SCENE_SETS = {
    'MSAR': (28_449, set(MSAR_NAMES)),
    'SARAircraft': (4368, {'A220', 'A320/321', 'A330', 'ARJ21', 'Boeing737', 'Boeing787', 'other'}),
    'SSDD': (1160, {'ship'}),
}
_SAR_ACD = 3032, {'a220', 'a320321', 'a330', 'arj21', 'boeing737', 'boeing787'}
_FILES_TESTED = 20
_NOT_CLASSES = IMAGE_FOLDERS | {
    'annotations',
    'annfiles',
    'labels',
    'labeltxt',
    'imagesets',
    'masks',
}
#: Public sets of chips go up to this side.
_LARGEST_CHIP = 512


def layout_names() -> list[str]:
    """The names that ``recognise`` accepts as ``layout``."""
    return sorted(set(LAYOUTS.module_dict) - {'BoxChips'})


def recognise(
    root: str | Path, layout: str | None = None, task: str | None = None
) -> dict[str, Any]:
    """The config of the layout that reads some data.

    Args:
        root: A folder, or one file that names images and gives their labels.
        layout: The name of a layout, in any letter case, to use in place of the evidence.
        task: The task of the model that the data is for. With ``detection``, a folder of images
            with no labels is a set of scenes that hold no target.

    Raises:
        DataError: If no layout fits, or if the evidence allows several.
        ConfigError: If there is no layout of that name.
    """
    root = Path(root).expanduser()
    if not root.exists():
        raise DataError(f'{root} does not exist. {EXPECTED}')
    with unchanged_files():
        if layout is not None:
            return _named_layout(root, layout)
        if not root.is_dir():
            return _file_layout(root)
        if OpenSARShip().locate(root):
            return dict(type='OpenSARShip')
        if child(root, 'Official-SSDD-OPEN', 'BBox_SSDD'):
            return dict(type='SSDD')
        inventory = inventory_of(root)
        if name := _scene_format(inventory, task):
            return dict(type=_voc_set(inventory) if name == 'VOC' else name)
        if not inventory.images:
            raise DataError(f'{root} holds no image that can be read. {EXPECTED}')
        return _unannotated_layout(inventory, task)


def _named_layout(root: Path, layout: str) -> dict[str, Any]:
    names = {**_OTHER_NAMES, **{class_key(name): name for name in layout_names()}}
    if (name := names.get(class_key(str(layout)))) is None:
        raise ConfigError(f'--layout is one of {", ".join(layout_names())}, not {layout!r}.')
    build_layout(dict(type=name)).find(root)
    return _config(name, root)


def _config(name: str, root: Path) -> dict[str, Any]:
    options = dict(task=read_decisions(root)['task']) if name == 'Decisions' else {}
    return dict(type=name, **options)


def _file_layout(path: Path) -> dict[str, Any]:
    if name := _FILE_FORMATS.get(kind(path)):
        return _config(name, path)
    if kind(path) in (Kind.BROKEN, Kind.BLANK):
        raise DataError(f'{path} {_fault(path)}.')
    raise DataError(
        f'{path} is not a folder, or a file of labels that can be read on its own. {EXPECTED}'
    )


def _scene_format(inventory: Inventory, task: str | None) -> str | None:
    kinds = set(inventory.kinds.values())
    found = [name for own, name in _SCENE_FORMATS.items() if own in kinds]
    if len(found) > 1:
        return _choose_format(inventory.folder, found)
    if found:
        return found[0]
    # GeoJSON comes last, since beside other annotations it is a mask or a prediction.
    if Kind.GEOJSON in kinds:
        return 'GeoJSON'
    has_names = Kind.SETTINGS in kinds or Kind.CLASS_NAMES in kinds
    if Kind.SETTINGS in kinds and not inventory.images:
        return 'YOLO'
    # Blank label files say that the scenes hold no target.
    if (has_names or task == 'detection') and Kind.BLANK in kinds:
        name = 'YOLO' if has_names else 'DOTA'
        return name if build_layout(dict(type=name)).locate(inventory.folder) else None
    return None


def _choose_format(root: Path, names: list[str]) -> str:
    """The first format that has all the boxes of the others. Converters leave such copies."""
    listings: dict[str, Listing] = {}
    for name in names:
        with suppress(DataError):
            listing = build_layout(dict(type=name)).read(root, 'all')
            if listing.samples or any(problem.kind == 'annotation' for problem in listing.problems):
                listings[name] = listing
    counts = {name: _box_counts(listing) for name, listing in listings.items()}
    for name, (taught, total) in counts.items():
        # A converter may drop the ignored boxes.
        if all(
            taught[stem] <= count <= total[stem]
            for _, others in counts.values()
            for stem, count in others.items()
        ):
            return name
    if not counts:
        return names[0]
    raise DataError(
        f'{root} has annotations in the formats {" and ".join(counts)}, which do not give the '
        'same boxes. Choose one with --layout.'
    )


def _box_counts(listing: Listing) -> tuple[Counter[str], Counter[str]]:
    """The taught boxes, and all boxes, of each image that has any."""
    taught = Counter(s.path.stem for s in listing.samples for _ in s.taught_names)
    return taught, Counter(s.path.stem for s in listing.samples for _ in s.names)


def _voc_set(inventory: Inventory) -> str:
    files = inventory.of_kind(Kind.VOC)
    labels: set[str] = set()
    for name in files[:_FILES_TESTED]:
        with suppress(DataError):
            labels |= {box.name for box in VOC().parse(inventory.others[name], None).boxes}
    folder = child(inventory.folder, 'MSAR-1.0 dataset') or inventory.without_wrappers()
    if folder.name == 'MSAR-1.0 dataset':
        return 'MSAR'
    if folder.resolve().name.lower().startswith('msar') and labels & MSAR_NAMES.keys():
        return 'MSAR'
    for name, (count, classes) in _SCENE_SETS.items():
        if len(files) == count and labels & classes:
            return name
    return 'VOC'


def _unannotated_layout(inventory: Inventory, task: str | None) -> dict[str, Any]:
    """The layout of images that have no boxes: chips, or scenes with no target."""
    root = inventory.folder
    folders = chip_folders(ClassFolders().find(root))
    keys = {class_key(folder.label) for folder in folders if folder.label}
    classes = _classes_of_folders(inventory, folders) if task != 'detection' else {}
    if _has_chip_lists(inventory, classes):
        return dict(type='ChipLists')
    suspects = list(islice(unexplained_files(inventory, classes), 1))
    if len(keys) < 2:
        suspects += [inventory.others[name] for name in inventory.of_kind(Kind.DECISIONS)]
    if suspects:
        raise DataError(_unexplained_message(suspects[0], task))
    is_image_folder = bool(keys & _NOT_CLASSES) or (
        not keys and class_key(named_folder(root).name) in _NOT_CLASSES
    )
    may_be_scenes = is_image_folder or task == 'detection' or not keys
    may_be_scenes |= named_folder(root).name.lower() in IMAGE_FOLDERS
    beside = annotations_beside(inventory) if may_be_scenes else None
    if beside and kind(beside) is Kind.LIST:
        raise DataError(f'{beside} gives the classes of {root}. Give the folder that holds both.')
    if beside or (is_image_folder and task != 'detection'):
        raise DataError(
            f'{root} looks like scenes, but holds no annotations that can be read. If they lie '
            f'beside it, give the folder that holds both. {EXPECTED}'
        )
    if task == 'detection':
        if len(keys - _NOT_CLASSES) > 1 and not _are_large(inventory):
            raise DataError(
                f'{root} is labelled for classification, but the model is for detection. If its '
                'images are scenes that hold no target, add --layout EmptyScenes.'
            )
        return dict(type='EmptyScenes')
    if (len(inventory.images), keys) == _SAR_ACD and not any(folder.part for folder in folders):
        return dict(type='SARACD')
    # Plain class folders keep the user's spelling, unless it would make two classes of one.
    standard = {class_key(mstar.standard_name(key) or '') for key in keys}
    if '' not in standard and standard != keys:
        return dict(type='MSTAR', serials='all')
    return dict(type='ClassFolders')


def _classes_of_folders(inventory: Inventory, folders: list[ChipFolder]) -> dict[Path, str]:
    """The class of each folder that holds images, if there are several classes."""
    homes = {path.parent for path in inventory.images.values()}
    classes = {
        folder.path: folder.label
        for folder in folders
        if folder.path in homes and folder.label and class_key(folder.label) not in _NOT_CLASSES
    }
    return classes if len(set(classes.values())) > 1 else {}


def _has_chip_lists(inventory: Inventory, classes: dict[Path, str]) -> bool:
    """Beside class folders, only a file that claims to give labels or a split overrides them."""
    lists = ChipLists().annotation_files(inventory)
    if not classes:
        return bool(lists)
    for name in lists:
        path = inventory.others[name]
        claims = names_labels(path) or any(row.part for row in read_rows(skim_lines(path)))
        if claims and not is_metadata(inventory, name, classes):
            return True
    return False


def _unexplained_message(path: Path, task: str | None) -> str:
    if kind(path) is Kind.DECISIONS:
        return f'{path} holds the decisions of a review. Give that file as the data.'
    fallback = 'EmptyScenes' if task == 'detection' else 'ClassFolders'
    if kind(path) is Kind.LIST:
        return (
            f'{path} may hold labels or a split of the images beside it. If it does, add --layout '
            'ChipLists, and call its columns file, label and split. If not, add --layout '
            f'{fallback}.'
        )
    return (
        f'{path} may hold labels of the images beside it, but it {_fault(path)}. {EXPECTED} '
        f'Name its format with --layout or, if it holds no labels, add --layout {fallback}.'
    )


def _fault(path: Path) -> str:
    faults = {Kind.BROKEN: 'is damaged or is not UTF-8 text', Kind.BLANK: 'is empty'}
    return faults.get(kind(path), 'is in no format that is read')


def _are_large(inventory: Inventory) -> bool:
    paths = list(inventory.images.values())
    chosen = paths[:: max(len(paths) // _FILES_TESTED, 1)]
    return all(max(image_size(path)) > _LARGEST_CHIP for path in chosen)
