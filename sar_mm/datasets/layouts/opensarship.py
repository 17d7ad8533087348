"""OpenSARShip as released: a folder for each Sentinel-1 scene."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from sar_mm.datasets.layouts.base import Layout
from sar_mm.datasets.layouts.boxes import number
from sar_mm.datasets.layouts.folders import unwrap
from sar_mm.datasets.layouts.text import parse_xml, read_text
from sar_mm.datasets.samples import Listing, Problem, Sample
from sar_mm.errors import ConfigError, DataError
from sar_mm.imagery.discovery import is_image, list_folder
from sar_mm.protocol import class_key
from sar_mm.registry import LAYOUTS

# AIS calls all of these cargo; only Ship.xml tells them apart.
_CARGO_TYPES = {
    'bulkcarrier': 'Bulk Carrier',
    'containership': 'Container',
    'generalcargo': 'General Cargo',
}
_CHIP_NAME = re.compile(r'(?:Visual_)?((.+)_x(\d+)_y(\d+))(?:_vv)?')
PATCHES = ('Patch', 'Patch_Cal', 'Patch_Uint8')


class _Ship(NamedTuple):
    elaborated_type: str
    mmsi: str


@LAYOUTS.register_module()
class OpenSARShip(Layout):
    """A chip's class is its AIS type, or the kind of cargo ship. It has no official split.

    Args:
        patches: ``Patch`` holds amplitude, and ``Patch_Cal`` calibrated intensity, in every
            polarisation. ``Patch_Uint8`` is 8-bit, and only its VV chips are read.
    """

    task = 'classification'
    advice = (
        'OpenSARShip is published by Shanghai Jiao Tong University at https://opensar.sjtu.edu.cn. '
        'Unpack each scene, so that the folder holds <scene>/Ship.xml and <scene>/Patch/.'
    )

    def __init__(
        self, patches: str = 'Patch', test_share: float | None = 0.2, **options: Any
    ) -> None:
        super().__init__(test_share=test_share, **options)
        if patches not in PATCHES:
            raise ConfigError(f'patches is one of {", ".join(PATCHES)}, not {patches!r}.')
        self.patches = patches

    def locate(self, root: Path) -> Path | None:
        return unwrap(root, self._scenes)

    def _scenes(self, folder: Path) -> list[Path]:
        homes = [folder, *list_folder(folder)[0]]
        # Unpacking a scene's archive can repeat its name.
        homes += [home / home.name for home in homes[1:]]
        if not any((home / 'Ship.xml').is_file() for home in homes):
            return []
        return [home for home in homes if (home / self.patches).is_dir()]

    def list_part(self, folder: Path, part: str | None) -> Listing:
        listing = Listing()
        for scene in self._scenes(folder):
            source = scene / 'Ship.xml'
            try:
                ships = _read_ships(source)
            except DataError as error:
                listing.problems.append(Problem.from_error(source, error))
                continue
            for path in filter(is_image, list_folder(scene / self.patches)[1]):
                if path.stem.endswith('_vh'):
                    continue
                name = _CHIP_NAME.fullmatch(path.stem)
                ship = ships.get((number(name[3]), number(name[4]))) if name else None
                if name is None or ship is None:
                    message = f'{source} has no ship at this place, so the chip is left out.'
                    listing.problems.append(Problem(path, message, False, 'missing-annotation'))
                    continue
                label = _CARGO_TYPES.get(class_key(ship.elaborated_type), name[2])
                # The id leaves out the patch folder, so that all of them are split alike.
                identifier = f'{scene.resolve().name}/{name[1]}'
                group = f'MMSI {ship.mmsi}' if number(ship.mmsi) > 0 else None
                listing.samples.append(Sample(identifier, path, label, group=group))
        return listing


def _read_ships(source: Path) -> dict[tuple[float, float], _Ship]:
    # Some released files end with the slash the wrong way round.
    text = read_text(source).replace('<\\ShipList>', '</ShipList>')
    # They were not written by an XML library, and a ship's name can hold an ampersand.
    text = re.sub(r'&(?!#?\w+;)', '&amp;', text)
    return {
        (number(ship.findtext('.//Center_x')), number(ship.findtext('.//Center_y'))): _Ship(
            ship.findtext('.//Elaborated_type', '').strip(), ship.findtext('.//MMSI', '').strip()
        )
        for ship in parse_xml(source, text).findall('ship')
    }
