"""How data sets lie on disk. Each layout lists samples whose classes are names."""

from sar_mm.datasets.layouts.base import Layout, build_layout
from sar_mm.datasets.layouts.box_chips import BoxChips
from sar_mm.datasets.layouts.chip_lists import ChipLists
from sar_mm.datasets.layouts.class_folders import ClassFolders
from sar_mm.datasets.layouts.coco import COCO
from sar_mm.datasets.layouts.cvat import CVAT
from sar_mm.datasets.layouts.decisions import Decisions
from sar_mm.datasets.layouts.dota import DOTA
from sar_mm.datasets.layouts.empty_scenes import EmptyScenes
from sar_mm.datasets.layouts.geojson import GeoJSON
from sar_mm.datasets.layouts.labelme import LabelMe
from sar_mm.datasets.layouts.mstar import MSTAR
from sar_mm.datasets.layouts.opensarship import OpenSARShip
from sar_mm.datasets.layouts.public_scenes import MSAR, SSDD, SARAircraft
from sar_mm.datasets.layouts.recognition import layout_names, recognise
from sar_mm.datasets.layouts.sar_acd import SARACD
from sar_mm.datasets.layouts.voc import VOC
from sar_mm.datasets.layouts.yolo import YOLO

__all__ = [
    'COCO',
    'CVAT',
    'DOTA',
    'MSAR',
    'MSTAR',
    'SARACD',
    'SSDD',
    'VOC',
    'YOLO',
    'BoxChips',
    'ChipLists',
    'ClassFolders',
    'Decisions',
    'EmptyScenes',
    'GeoJSON',
    'LabelMe',
    'Layout',
    'OpenSARShip',
    'SARAircraft',
    'build_layout',
    'layout_names',
    'recognise',
]
