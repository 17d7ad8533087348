"""A model's score on the same test images, stored in each form that real products come in.

    python -m benchmarks.pixel_forms MODEL DATA [--images 200] [--forms NAME ...]

No option tells the model the form. A model that knows no pixel spacing is given one, so that
the same images can be stored at other spacings.
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import rasterio
from rasterio.transform import Affine

import sar_mm
from benchmarks.units import decibels, stretched_decibels
from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.layouts import build_layout, recognise
from sar_mm.datasets.samples import Sample
from sar_mm.imagery import ImageryProfile, read_amplitude

PACKED = (
    '<PAMDataset><PAMRasterBand band="1"><NoDataValue>65535</NoDataValue>'
    '<Offset>-100</Offset><Scale>0.01</Scale></PAMRasterBand></PAMDataset>'
)


class Form(NamedTuple):
    #: Amplitude from 0 to about 1, to the stored bands.
    convert: Callable[[np.ndarray], list[np.ndarray]]
    names: tuple[str, ...] | None = None
    nodata: float | None = None
    sidecar: str | None = None
    #: The pixel spacing over the model's.
    spacing: float = 1.0
    #: Columns and rows of nodata on each side, as a scene's footprint leaves.
    border: int = 0


def _angle(amplitude: np.ndarray) -> np.ndarray:
    return np.broadcast_to(np.linspace(38, 39, amplitude.shape[1], dtype='f4'), amplitude.shape)


def _below_noise(amplitude: np.ndarray, fill: float) -> np.ndarray:
    """Decibels in which noise removal has left nothing of the darkest twentieth."""
    return np.where(amplitude > np.percentile(amplitude, 5), decibels(amplitude), np.float32(fill))


def _calibrated(amplitude: np.ndarray) -> np.ndarray:
    """With a gain that changes across the swath, no trace of integer levels is left."""
    return amplitude * np.linspace(0.98, 1.02, amplitude.shape[1], dtype='f4')


def _packed(amplitude: np.ndarray) -> np.ndarray:
    return np.rint(100 * (decibels(amplitude).clip(-100) + 100)).astype(np.uint16)


FORMS = {
    'amplitude': Form(lambda a: [a]),
    'power': Form(lambda a: [a**2]),
    'calibrated-power': Form(lambda a: [_calibrated(a) ** 2]),
    'db': Form(lambda a: [decibels(a, -10)]),
    'positive-db': Form(lambda a: [decibels(np.maximum(a, 1 / 510), 60)]),
    '8-bit-db': Form(lambda a: [stretched_decibels(a)]),
    'angle-band': Form(lambda a: [a**2, 0.1 * a**2, _angle(a)], ('VV', 'VH', 'angle')),
    'unnamed-angle-band-db': Form(lambda a: [decibels(a), decibels(a, -10), _angle(a)]),
    'nodata-in-one-band': Form(lambda a: [decibels(a, -1), _below_noise(a / 3, 0)], nodata=0),
    'underflow': Form(lambda a: [_below_noise(a / 2, -1e-30)], nodata=0),
    'sidecar': Form(lambda a: [_packed(a)], sidecar=PACKED, border=16),
    'spacing-0.7': Form(lambda a: [a], spacing=0.7),
    'spacing-1.5': Form(lambda a: [a], spacing=1.5),
}


def write_image(path: Path, sample: Sample, form: Form, spacing: float) -> np.ndarray:
    """Returns the factors in x and y by which the image was enlarged."""
    amplitude = np.nan_to_num(read_amplitude(sample.path, sample.window))
    amplitude /= max(amplitude.max(), 1e-30)
    size = np.rint(np.divide(amplitude.shape[::-1], form.spacing)).astype(int)
    factors = size / amplitude.shape[::-1]
    if form.spacing != 1:
        method = cv2.INTER_AREA if form.spacing > 1 else cv2.INTER_CUBIC
        amplitude = cv2.resize(amplitude, size.tolist(), interpolation=method).clip(0)
    bands = np.stack(form.convert(amplitude))
    if form.border:
        bands = np.pad(bands, [(0, 0), *[(form.border,) * 2] * 2], constant_values=65535)
    path.parent.mkdir(parents=True, exist_ok=True)
    x, y = spacing / factors
    place = 'EPSG:32633', Affine(x, 0, 500_000, 0, -y, 5_000_000)
    with rasterio.open(
        path, 'w', 'GTiff', *bands.shape[::-1], *place, bands.dtype, form.nodata
    ) as dataset:
        dataset.write(bands)
        if form.names:
            dataset.descriptions = form.names
    if form.sidecar:
        path.with_name(f'{path.name}.aux.xml').write_text(form.sidecar)
    return factors


def write_data(folder: Path, samples: list[Sample], form: Form, spacing: float) -> None:
    """Class folders for chips, or COCO for scenes."""
    names = sorted({name for sample in samples for name in sample.names})
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    for index, sample in enumerate(samples):
        name = f'{(sample.label or "images").replace("/", "")}/{index}.tif'
        factors = np.tile(write_image(folder / name, sample, form, spacing), 2)
        images.append(dict(id=index, file_name=f'{index}.tif'))
        for box in sample.boxes:
            x1, y1, x2, y2 = (factors * box[1:5] + form.border).tolist()
            boxes.append(
                dict(
                    id=len(boxes),
                    image_id=index,
                    category_id=names.index(box.name),
                    bbox=[x1, y1, x2 - x1, y2 - y1],
                    iscrowd=int(box.ignored),
                )
            )
    if boxes:
        categories = [dict(id=index, name=name) for index, name in enumerate(names)]
        content = dict(images=images, annotations=boxes, categories=categories)
        (folder / 'annotations.json').write_text(json.dumps(content))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model', type=Path)
    parser.add_argument('data', type=Path, help='labelled data with a test split')
    parser.add_argument('--images', type=int, default=200, help='how many test images to draw')
    parser.add_argument('--forms', nargs='+', choices=FORMS, default=list(FORMS))
    options = parser.parse_args()
    samples = build_layout(recognise(options.data)).read(options.data, 'test').samples
    samples = random.Random(0).sample(samples, min(options.images, len(samples)))
    saved = ModelFile.load(options.model)
    profile = ImageryProfile.from_dict(saved.imagery)
    if profile.units is None:
        parser.error('this model has no imagery profile, so it cannot tell units. Fit it again.')
    spacing = profile.spacing or 1.0
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / 'model.pth'
        replace(saved, imagery=replace(profile, spacing=spacing).to_dict()).save(model)
        scores = {}
        for name in dict.fromkeys(['amplitude', *options.forms]):
            with tempfile.TemporaryDirectory() as folder:
                write_data(Path(folder), samples, FORMS[name], spacing)
                scores[name] = sar_mm.evaluate(model, folder)['all']
            print(
                f'{name:24}{scores[name]:6.1f}{scores[name] - scores["amplitude"]:+6.1f}',
                flush=True,
            )


if __name__ == '__main__':
    main()
