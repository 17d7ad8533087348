"""Polygons on a map, in a GeoJSON file beside georeferenced scenes."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sar_mm.datasets.layouts.annotated import AnnotatedLayout, Entries, Entry
from sar_mm.datasets.layouts.boxes import MIN_INSIDE, check_count, polygon_box, without_area
from sar_mm.datasets.layouts.file_kinds import Kind
from sar_mm.datasets.layouts.folders import file_name, is_under, stem_of, written_path
from sar_mm.datasets.layouts.inventory import Inventory
from sar_mm.datasets.layouts.matching import ImageFinder, pair_by_stem
from sar_mm.datasets.layouts.tables import LABEL_COLUMNS, column_key
from sar_mm.datasets.layouts.text import MAX_LAYER_BYTES, is_true, name_in, read_json, records
from sar_mm.datasets.samples import UNDECIDED, Box, Problem, Sample
from sar_mm.errors import DataError
from sar_mm.imagery import Scene
from sar_mm.imagery.coverage import UNSEARCHED, decode_unsearched
from sar_mm.registry import LAYOUTS

WGS84 = 'EPSG:4326'


class _Feature(NamedTuple):
    name: str
    #: N x 2 map coordinates.
    points: np.ndarray
    has_area: bool
    ignored: bool
    #: The scene that ``predict`` found it in.
    file: str


class _Layer(NamedTuple):
    features: list[_Feature]
    crs: str
    #: It began as the output of ``predict``, so a target that it lacks was deleted or is absent.
    is_predicted: bool
    #: For each scene's file, the parts that a mask or an area kept ``predict`` from searching.
    unsearched: dict[str, str]


@LAYOUTS.register_module()
class GeoJSON(AnnotatedLayout):
    """A file labels the scene of the same name, or else the scenes that its polygons lie in."""

    kind, accepts_file = Kind.GEOJSON, True
    advice = (
        'Put SCENE.geojson beside the georeferenced SCENE.tif. Each polygon needs its class in a '
        'property called "label".'
    )

    def annotation_files(self, inventory: Inventory) -> list[str]:
        damaged = inventory.of_kind(Kind.BROKEN, Kind.BLANK, Kind.OTHER)
        own = [name for name in damaged if name.lower().endswith('.geojson')]
        return sorted(inventory.chosen) or inventory.of_kind(self.kind) + own

    def list_entries(self, inventory: Inventory) -> Entries:
        files, found = self.annotation_files(inventory), Entries()
        finder, namesakes = ImageFinder(inventory.images), pair_by_stem(files, inventory.images)
        claims, unlabelled = defaultdict(list), []
        for name in files:
            source, own = inventory.others[name], namesakes.images.get(name, [])
            try:
                layer = _read_layer(source, is_namesake=bool(own))
                if layer is None:
                    unlabelled.append((source, bool(own)))
                    continue
                for sample in _place(inventory, finder, name, layer, own, found):
                    # Labels that were drawn for a scene come before predictions about it.
                    claims[sample.id].append(((bool(own), not layer.is_predicted), name, sample))
            except DataError as error:
                found.problems.append((None, Problem.from_error(source, error)))
        for source, is_namesake in unlabelled:
            # It may be a land mask or an area of interest.
            message = 'its polygons have no property called "label" or "class", so it is not read.'
            found.problems.append((None, Problem(source, message, is_namesake or not claims)))
        for image, claimed in claims.items():
            best = max(rank for rank, _, _ in claimed)
            (name, sample), *others = [(n, s) for rank, n, s in claimed if rank == best]
            if others:
                message = f'{others[0][0]} also labels {image}. Keep one, or give one as the data.'
                found.problems.append((None, Problem(inventory.others[name], message)))
            found.entries.append(Entry(image, name, partial(lambda loaded: loaded, sample)))
        if not inventory.chosen:
            found.entries += [Entry(i, None, None) for i in inventory.images if i not in claims]
        return found


def _read_layer(source: Path, is_namesake: bool) -> _Layer | None:
    """The features of a file, or ``None`` if none of them has a class."""
    content = read_json(source, MAX_LAYER_BYTES)
    is_single = isinstance(content, dict) and content.get('type') == 'Feature'
    features = [content] if is_single else records(source, content, 'features')
    tables = [
        {column_key(key): value for key, value in found.items()} if isinstance(found, dict) else {}
        for found in (feature.get('properties') for feature in features)
    ]
    columns = {key for table in tables for key in table}
    # A mask or an area of interest often has a name or a type too.
    wanted = [*LABEL_COLUMNS, 'name'] if is_namesake else [c for c in LABEL_COLUMNS if c != 'type']
    column = next((key for key in wanted if key in columns), None)
    if features and column is None:
        return None
    read = []
    for position, (feature, table) in enumerate(zip(features, tables, strict=True), 1):
        # A GIS keeps the row of a feature whose shape was deleted.
        if feature.get('geometry') is None:
            continue
        try:
            points, has_area = _points(feature['geometry'])
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            raise DataError(f'{source}: the geometry of feature {position} is invalid.') from error
        if not (name := name_in(table.get(column or ''))):
            raise DataError(f'{source}: feature {position} has no "{column}". Give it a class.')
        ignored = is_true(table.get('ignore')) or is_true(table.get('difficult'))
        if len(points):
            read.append(_Feature(name, points, has_area, ignored, name_in(table.get('file'))))
    crs = _crs(source, content)
    if crs == WGS84 and any((np.abs(feature.points) > (360, 90)).any() for feature in read):
        raise DataError(
            f'{source}: its coordinates are not longitude and latitude, and it states no other '
            '"crs". Export it in WGS 84.'
        )
    return _Layer(
        read, crs, not features or {'file', 'score'} <= columns, _unsearched(content, tables)
    )


def _unsearched(content: dict[str, Any], tables: list[dict[str, Any]]) -> dict[str, str]:
    found = {name_in(t.get('file')): name_in(t[UNSEARCHED]) for t in tables if t.get(UNSEARCHED)}
    match content:
        case {'info': {'unsearched': dict(stated)}}:
            found.update({file: name_in(cells) for file, cells in stated.items()})
    return found


def _unsearched_boxes(source: Path, cells: str, size: tuple[int, int]) -> tuple[Box, ...]:
    """Nobody has looked for targets there, so these parts are not background."""
    try:
        rectangles = decode_unsearched(cells, *size)
    except ValueError as error:
        raise DataError(f'{source}: its "{UNSEARCHED}" field has been changed.') from error
    return tuple(Box(UNDECIDED, x1, y1, x2, y2, True) for x1, y1, x2, y2 in rectangles)


def _points(geometry: dict[str, Any]) -> tuple[np.ndarray, bool]:
    """The outline of a geometry, and whether it is a polygon."""
    form, values = geometry['type'], geometry['coordinates']
    if form in ('Polygon', 'MultiPolygon'):
        polygons = [values] if form == 'Polygon' else values
        values = [point for polygon in polygons if polygon for point in polygon[0]]
    elif form == 'MultiLineString':
        values = values[0]
    elif form == 'Point':
        values = [values]
    points = np.array([point[:2] for point in values], dtype=float).reshape(len(values), 2)
    if not np.isfinite(points).all():
        raise ValueError(geometry)
    return points, form.endswith('Polygon')


def _crs(source: Path, content: dict[str, Any]) -> str:
    """QGIS and GDAL write the layer's own coordinate system. Only an EPSG code is accepted."""
    match content.get('crs'):
        case None:
            return WGS84
        case {'properties': {'name': str(name)}} if name.upper().endswith('CRS84'):
            return WGS84
        case {'properties': {'name': str(name)}} if code := re.search(
            r'(?i)EPSG.*\D(\d+)$', name[:99]
        ):
            return f'EPSG:{code[1]}'
    raise DataError(f'{source}: its "crs" has no EPSG code. Export it in WGS 84.')


def _place(
    inventory: Inventory,
    finder: ImageFinder,
    name: str,
    layer: _Layer,
    namesakes: list[str],
    found: Entries,
) -> list[Sample]:
    """The scenes that a layer labels, with their boxes."""
    source, home = inventory.others[name], finder.home_of(name)
    files = {feature.file for feature in layer.features} - {''}
    named = {
        file: finder.find(file, home) or finder.find(file_name(written_path(file)), home)
        for file in files | layer.unsearched.keys()
    }
    if not namesakes and (lost := [file for file in files if not named[file]]):
        raise DataError(f'{source}: its scene {min(lost)} is missing. Put it beside this file.')
    unsearched = {image: cells for file, cells in layer.unsearched.items() for image in named[file]}
    named = {file: named[file] for file in files}
    stated = sorted({*namesakes, *(image for images in named.values() for image in images)})
    scenes = stated or [image for image in inventory.images if is_under(image, home)]
    placed: dict[str, tuple[tuple[int, int], dict[int, Box]]] = {}
    by_scene: dict[str, dict[int, _Feature]] = defaultdict(dict)
    for index, feature in enumerate(layer.features):
        for owner in named.get(feature.file) or ['']:
            by_scene[owner][index] = feature
    for image in scenes:
        own = dict(sorted((by_scene[image] | by_scene['']).items()))
        try:
            placed[image] = _boxes_in(inventory.images[image], own, layer.crs)
        except DataError:
            # A quicklook may lie beside the scene.
            if len(scenes) == 1 or any(images == [image] for images in named.values()):
                raise
    if len(placed) > 1:
        placed = {i: scene for i, scene in placed.items() if scene[1] or i in stated}
        _refuse_repeated_scenes(source, {image: tuple(scene[1]) for image, scene in placed.items()})
    drawn = Counter(i for _, boxes in placed.values() for i in boxes if not boxes[i].ignored)
    if layer.is_predicted and max(drawn.values(), default=0) > 1:
        raise DataError(
            f'{source}: a new {layer.features[drawn.most_common(1)[0][0]].name} polygon lies in '
            'several scenes. Give the name of its scene in its "file" property.'
        )
    outside = len(layer.features) - len({i for _, boxes in placed.values() for i in boxes})
    if outside and outside == len(layer.features):
        raise DataError(
            f'{source}: none of its polygons lies in a georeferenced scene beside it. Check that '
            'its coordinates are longitude and latitude, or that it states its "crs".'
        )
    if outside:
        message = f'{outside} of its polygons lie outside the scenes, and are left out.'
        found.problems.append((None, Problem(source, message, False, 'box')))
    samples = []
    for image, (size, boxes) in placed.items():
        check_count(source, len(boxes))
        path, targets = inventory.images[image], tuple(boxes.values())
        if image in unsearched:
            targets += _unsearched_boxes(source, unsearched[image], size)
        samples.append(Sample(image, path, boxes=targets, size=size, complete=layer.is_predicted))
    return samples


def _refuse_repeated_scenes(source: Path, features: dict[str, tuple[int, ...]]) -> None:
    """Scenes of one place at two times do not hold the same targets."""
    first: dict[tuple[int, ...], str] = {}
    for image, indices in features.items():
        if indices and (other := first.setdefault(indices, image)) != image:
            raise DataError(
                f'{source}: it could label {other} or {image}. Give it the name of its scene, '
                f'such as {stem_of(other)}.geojson.'
            )


def _boxes_in(
    path: Path, features: dict[int, _Feature], crs: str
) -> tuple[tuple[int, int], dict[int, Box]]:
    """A scene's size, and the box of each feature that reaches into it."""
    outlines = [feature.points for feature in features.values()]
    with Scene(path) as scene:
        width, height = scene.width, scene.height
        pixels = scene.from_wgs84(np.concatenate([np.empty((0, 2)), *outlines]), crs)
    boxes: dict[int, Box] = {}
    if not outlines:
        return (width, height), boxes
    # A layer may cover many scenes, so most of its features are far from this one.
    starts = np.cumsum([0, *map(len, outlines)])
    low, high = (extreme.reduceat(pixels, starts[:-1]) for extreme in (np.minimum, np.maximum))
    items = list(features.items())
    for row in np.flatnonzero(((high >= 0) & (low <= (width, height))).all(1)):
        index, feature = items[row]
        # Rounding in the file's coordinates moves a corner by a small part of a pixel.
        points = [(x, y) for x, y in pixels[starts[row] : starts[row + 1]].round(2).tolist()]
        if not feature.has_area:
            box = without_area(feature.name, points)
            if 0 <= box.x1 <= width and 0 <= box.y1 <= height:
                boxes[index] = box
            continue
        box = polygon_box(feature.name, points, feature.ignored)
        x1, y1, x2, y2 = max(box.x1, 0), max(box.y1, 0), min(box.x2, width), min(box.y2, height)
        if x1 < x2 and y1 < y2:
            is_cut = (x2 - x1) * (y2 - y1) < MIN_INSIDE * (box.x2 - box.x1) * (box.y2 - box.y1)
            boxes[index] = Box(box.name, x1, y1, x2, y2, box.ignored or is_cut, box.corners)
    return (width, height), boxes
