"""MSTAR, in any of the trees and spellings that its copies use."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.class_folders import ClassFolders
from sar_mm.datasets.samples import Listing, Problem, Sample
from sar_mm.errors import ConfigError
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

CLASSES = ('2S1', 'BMP2', 'BRDM2', 'BTR60', 'BTR70', 'D7', 'T62', 'T72', 'ZIL131', 'ZSU234')
#: The other vehicles of these types are variants, which the standard split leaves out.
STANDARD_SERIALS = {'BMP2': '9563', 'BTR70': 'c71', 'T72': '132'}

# As in `T72(SN_132)`, or a Phoenix header's `bmp2_tank`.
_SPELLING = re.compile(
    f'({"|".join(CLASSES).lower()})(?:tank|gun|truck|transport|bulldozer)?(?:sn([a-z]?\\d+))?'
)
_SERIAL_FOLDER = re.compile(r'(?:sn)?(9563|9566|c21|c71|132|812|s7)|sn(\w+)')


def standard_name(name: str) -> str | None:
    spelling = _SPELLING.fullmatch(class_key(name))
    return spelling[1].upper() if spelling else None


@LAYOUTS.register_module()
class MSTAR(ClassFolders):
    """Ten vehicles, trained at 17 degrees of depression and tested at 15.

    Args:
        serials: ``standard`` keeps one vehicle of BMP2, BTR70 and T72; ``all`` keeps the variants.
    """

    advice = (
        'MSTAR is published by AFRL at https://www.sdms.afrl.af.mil. Give the folder that holds '
        'train/<class>/ and test/<class>/, or 17_DEG/ and 15_DEG/, or the releases as unpacked.'
    )

    def __init__(self, serials: str = 'standard', **options: Any) -> None:
        super().__init__(**options)
        if serials not in ('standard', 'all'):
            raise ConfigError(f'serials is standard or all, not {serials!r}.')
        self.serials = serials

    def standard_name(self, name: str) -> str:
        return standard_name(name) or name

    def list_part(self, folder: Path, part: str | None) -> Listing:
        listing = super().list_part(folder, part)
        if self.serials == 'all':
            return listing
        variants = {sample.id: sample for sample in listing.samples if _is_variant(sample)}
        if variants:
            message = (
                f'{len(variants)} chips, such as this, are of serials outside the standard '
                "split, and are left out. serials='all' keeps them."
            )
            listing.problems.append(Problem(variants[min(variants)].path, message, False, 'serial'))
        return listing.where(lambda sample: sample.id not in variants)


def _is_variant(sample: Sample) -> bool:
    spelling = _SPELLING.fullmatch(class_key(sample.names[0]))
    if not spelling or (standard := STANDARD_SERIALS.get(spelling[1].upper())) is None:
        return False
    folders = (_SERIAL_FOLDER.fullmatch(class_key(name)) for name in sample.id.split('/')[:-1])
    serials = [spelling[2], *(match[1] or match[2] for match in folders if match)]
    return any(serial not in (None, standard) for serial in serials)
