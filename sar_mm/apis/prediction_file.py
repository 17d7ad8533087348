"""Predictions as JSON, CSV, GeoJSON and COCO."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sar_mm.apis.contacts import Prediction, footprints
from sar_mm.errors import ConfigError
from sar_mm.files import atomic_write, data_digest, write_json
from sar_mm.imagery import Scene
from sar_mm.imagery.coverage import UNSEARCHED, encode_unsearched

if TYPE_CHECKING:
    from sar_mm.imagery.regions import Regions

SUFFIXES = ('.json', '.csv', '.geojson')
COCO_SUFFIX = '.coco.json'
GENERATOR = 'Predictions of sar-mm'

_BOX = ('x1', 'y1', 'x2', 'y2')
_CORNERS = tuple(f'corner{number}_{axis}' for number in range(1, 5) for axis in 'xy')
_MAP = ('lon', 'lat', 'length_m', 'width_m', 'orientation_deg')
_CHIP_COLUMNS = ('file', 'label', 'score', 'unknown', 'novelty', 'group')
_SCENE_COLUMNS = ('file', 'label', 'score', *_BOX, 'unknown', 'novelty', 'group', 'id', *_MAP)
_FIELDS = {*_SCENE_COLUMNS, *_CORNERS, 'box', 'corners'}


def _format_of(path: Path) -> str:
    return 'coco' if path.name.lower().endswith(COCO_SUFFIX) else path.suffix.lower()[1:]


class PredictionFile:
    """Collects predictions image by image, and writes them in the format that the name gives.

    Args:
        path: It ends in ``.json``, ``.csv``, ``.geojson`` or ``.coco.json``.
        classes: The model's classes.
        boxes: Whether the model detects, and does not classify chips.

    Raises:
        ConfigError: If COCO is asked of a classifier.
    """

    def __init__(self, path: Path, classes: Sequence[str], boxes: bool) -> None:
        self.path, self._classes, self._boxes = path, list(classes), boxes
        self._format = _format_of(path)
        if self._format == 'coco' and not boxes:
            raise ConfigError(f'{path}: COCO holds boxes, and this model classifies chips.')
        #: Whether ``add`` needs the open image.
        self.needs_scene = self._format in ('geojson', 'coco')
        self._predictions: list[Prediction] = []
        self._outlines: list[dict[str, Any]] = []
        self._unsearched: dict[str, str] = {}
        self._images: list[tuple[Path, int, int, int]] = []

    def add(
        self,
        predictions: Sequence[Prediction],
        scene: Scene | None = None,
        regions: Regions | None = None,
    ) -> None:
        """Add one image's predictions, which may be none. They can be changed until ``write``.

        Args:
            regions: The mask and the area that limited the search, if any.

        Raises:
            DataError: For GeoJSON, if the image is not georeferenced. Nothing is added.
        """
        if self.needs_scene:
            assert scene is not None
            if self._format == 'geojson':
                self._outlines += footprints(scene, predictions)
                if regions and self._boxes:
                    cells = encode_unsearched(regions.on(scene), scene.width, scene.height)
                    self._unsearched[str(scene.path)] = cells
            self._images.append((scene.path, scene.width, scene.height, len(predictions)))
        self._predictions += predictions

    def write(self, overwrite: bool = False) -> None:
        """Write the file. It replaces only earlier predictions, unless ``overwrite`` is set.

        Raises:
            OutputExists: If another file has that name.
        """
        overwrite = overwrite or is_prediction_file(self.path)
        if self._format == 'csv':
            with atomic_write(self.path, overwrite) as stream:
                stream.write(self._table())
        elif self._format == 'json':
            write_json(self.path, self._predictions, overwrite)
        else:
            content = self._coco() if self._format == 'coco' else self._geojson()
            info: dict[str, Any] = dict(description=GENERATOR, digest=_digest(content))
            if self._unsearched:
                # This outlives the deletion of a scene's last feature.
                info[UNSEARCHED] = self._unsearched
            # GDAL knows GeoJSON by the type at its start.
            start = dict(type=content['type']) if 'type' in content else {}
            write_json(self.path, {**start, 'info': info, **content}, overwrite)

    def _table(self) -> bytes:
        rotated = any(prediction.get('corners') is not None for prediction in self._predictions)
        columns = _SCENE_COLUMNS + _CORNERS * rotated if self._boxes else _CHIP_COLUMNS
        table = io.StringIO()
        writer = csv.DictWriter(table, columns, extrasaction='ignore')
        writer.writeheader()
        for prediction in self._predictions:
            writer.writerow({key: _cell(value) for key, value in _flat(prediction).items()})
        text = table.getvalue()
        # Excel reads UTF-8 only after a byte order mark.
        return text.encode('ascii' if text.isascii() else 'utf-8-sig', 'backslashreplace')

    def _geojson(self) -> dict[str, Any]:
        features = [
            dict(type='Feature', geometry=outline, properties=_flat(prediction))
            for prediction, outline in zip(self._predictions, self._outlines, strict=True)
        ]
        # A GIS that exports the layer keeps only the features' properties.
        for feature in features if self._unsearched else ():
            properties: Any = feature['properties']
            properties[UNSEARCHED] = self._unsearched.get(properties['file'])
        return dict(type='FeatureCollection', features=features)

    def _coco(self) -> dict[str, Any]:
        paths = [Path(os.path.abspath(image[0])) for image in self._images]  # noqa: PTH100
        folder = os.path.commonpath([path.parent for path in paths] or [Path()])
        images: list[dict[str, Any]] = []
        owners: list[int] = []
        for path, (_, width, height, count) in zip(paths, self._images, strict=True):
            name = path.relative_to(folder).as_posix()
            images.append(dict(id=len(images) + 1, file_name=name, width=width, height=height))
            owners += [len(images)] * count
        annotations = [
            self._annotation(prediction, number, owner)
            for number, (prediction, owner) in enumerate(
                zip(self._predictions, owners, strict=True), 1
            )
        ]
        categories = [dict(id=number, name=name) for number, name in enumerate(self._classes, 1)]
        return dict(licenses=[], categories=categories, images=images, annotations=annotations)

    def _annotation(self, prediction: Prediction, number: int, image: int) -> dict[str, Any]:
        x1, y1, x2, y2 = prediction['box']
        width, height = round(x2 - x1, 2), round(y2 - y1, 2)
        corners = prediction.get('corners')
        return dict(
            id=prediction.get('id', number),
            image_id=image,
            category_id=self._classes.index(prediction['label']) + 1,
            bbox=[x1, y1, width, height],
            area=round(width * height, 2),
            segmentation=[] if corners is None else [np.ravel(corners).tolist()],
            iscrowd=0,
            score=prediction['score'],
            attributes=dict(unknown=prediction['unknown']),
        )


def _flat(prediction: Prediction) -> dict[str, Any]:
    """One number to a field, as neither a spreadsheet nor a Shapefile holds lists."""
    flat: dict[str, Any] = {}
    for key, value in prediction.items():
        if key not in ('box', 'corners'):
            flat[key] = value
        elif value is not None:
            flat.update(
                zip(_BOX if key == 'box' else _CORNERS, np.ravel(value).tolist(), strict=True)
            )
    return flat


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet would run a cell that starts like a formula.
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple('=+-@＝＋－＠'))
    return f"'{value}" if is_formula else value


def _digest(content: dict[str, Any]) -> str:
    return data_digest({key: value for key, value in content.items() if key != 'info'})[:16]


def is_prediction_file(path: Path) -> bool:
    """Whether a file holds only what ``predict`` wrote, so that replacing it loses no work.

    GeoJSON and COCO files are made to be corrected and then taught. They carry a digest of their
    content, so one that has been edited does not count. Nor does a table with an added column.
    """
    if not path.is_file():
        return False
    try:
        with path.open(encoding='utf-8-sig', newline='') as stream:
            if _format_of(path) == 'csv':
                return _are_our_fields(next(csv.reader([stream.readline(1000)])))
            start = stream.read(200)
            if not start.startswith('[') and GENERATOR not in start:
                return False
            content = json.loads(start + stream.read())
        if isinstance(content, list):
            return all(isinstance(row, dict) and _are_our_fields(list(row)) for row in content)
        return bool(content['info']['digest'] == _digest(content))
    except (OSError, ValueError, LookupError, TypeError, RecursionError, csv.Error):
        return False


def _are_our_fields(names: list[str]) -> bool:
    return {'file', 'label', 'score', 'unknown'} <= set(names) <= _FIELDS
