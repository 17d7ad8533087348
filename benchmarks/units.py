"""How often the units of real images are mistaken, with no option given.

    python -m benchmarks.units DATA [--images 40]

Each set is read as stored and in other forms, with no model and under the profile of every set.
Copies of 8-bit images keep a trace of their 256 levels, which gives their units away, so each
form is also tried with the levels blurred by noise, as calibration or resampling would blur them,
and after a speckle filter or the averaging of looks.
"""

from __future__ import annotations

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sar_mm.datasets.synthetic.simulator import simulate
from sar_mm.errors import DataError
from sar_mm.imagery import (
    ImageryProfile,
    Reading,
    Scene,
    find_images,
    read_amplitude,
    survey_imagery,
)

SETS = 'ssdd', 'rsar', 'minisar', 'carabas', 'sar-aircraft', 'mstar', 'fusar', 'sar-acd'
AS_STORED = Reading(units='amplitude')
SIDE = 640


def decibels(amplitude: np.ndarray, offset: float = 0) -> np.ndarray:
    with np.errstate(divide='ignore'):
        return (20 * np.log10(amplitude) + offset).astype(np.float32)


def stretched_decibels(amplitude: np.ndarray) -> np.ndarray:
    """Decibels as an 8-bit picture, from the darkest pixel to the brightest."""
    levels = decibels(np.maximum(amplitude, amplitude[amplitude > 0].min()))
    return np.rint(255 * (levels - levels.min()) / np.ptp(levels)).astype(np.uint8)


FORMS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    'float': ('amplitude', lambda amplitude: amplitude / 255),
    'power': ('power', lambda amplitude: (amplitude / 255) ** 2),
    'dB': ('db', lambda amplitude: decibels(amplitude, -50)),
    'positive dB': ('db', lambda amplitude: decibels(amplitude, 20)),
}


def forms_of(grey: np.ndarray, rng: np.random.Generator) -> dict[str, tuple[str, np.ndarray]]:
    blurred = (grey + (grey > 0) * rng.uniform(-0.5, 0.5, grey.shape)).astype(np.float32)
    forms = {'8-bit': ('amplitude', grey), '8-bit dB': ('db', stretched_decibels(blurred))}
    for name, (units, convert) in FORMS.items():
        forms[name] = units, convert(grey.astype(np.float32))
        forms[f'{name}, blurred'] = units, convert(blurred)
    power = blurred**2
    processed = {
        '3 x 3 filter': cv2.blur(power, (3, 3)).clip(0),
        '2 x 2 looks': cv2.resize(power, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    }
    for step, values in processed.items():
        for name in ('float', 'power', 'positive dB'):
            units, convert = FORMS[name]
            forms[f'{name}, {step}'] = units, convert(np.sqrt(values))
    return forms


def grey_images(data: Path, name: str, count: int) -> list[np.ndarray]:
    if name == 'simulated':
        rng = np.random.default_rng(0)
        images = [simulate(rng, 256, [('ship', 99 + 99j)])[0] for _ in range(min(count, 20))]
    else:
        paths = find_images([data / name])
        random.Random(0).shuffle(paths)
        images = [read_amplitude(path, (0, 0, SIDE, SIDE), AS_STORED) for path in paths[:count]]
    return [np.rint(np.nan_to_num(image)).clip(0, 255).astype(np.uint8) for image in images]


def profile_of(images: list[np.ndarray]) -> ImageryProfile:
    with tempfile.TemporaryDirectory() as folder:
        for index, image in enumerate(images):
            Image.fromarray(image).save(Path(folder) / f'{index}.bmp')
        return survey_imagery(find_images([folder]))


def outcome(pixels: np.ndarray, units: str, profile: ImageryProfile | None) -> str:
    try:
        found = Scene.from_array(pixels, reading=Reading(profile=profile)).units
    except DataError:
        return 'refused'
    return 'right' if found == units else 'wrong'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help=f'the folder that holds {", ".join(SETS)}')
    parser.add_argument('--images', type=int, default=40, help='how many to draw from each set')
    options = parser.parse_args()
    sets = {name: grey_images(options.data, name, options.images) for name in (*SETS, 'simulated')}
    profiles = {name: profile_of(images[::2]) for name, images in sets.items()}
    rng, total = np.random.default_rng(0), Counter[tuple[str, str]]()
    print('Percent read in the right units: with no model / own set / other sets (refused).')
    for name, images in sets.items():
        counts = Counter[tuple[str, str, str]]()
        others = [profile for other, profile in profiles.items() if other != name]
        for index, image in enumerate(images):
            models = dict(none=None, own=profiles[name], other=others[index % len(others)])
            for form, (units, pixels) in forms_of(image, rng).items():
                for model, profile in models.items():
                    result = outcome(pixels, units, profile)
                    counts[form, model, result] += 1
                    total[form, result] += 1
        print(f'{name}, {len(images)} images')
        for form in dict.fromkeys(form for form, _, _ in counts):
            right = [100 * counts[form, model, 'right'] / len(images) for model in models]
            refused = sum(counts[form, model, 'refused'] for model in models)
            print(f'  {form:26}', *(f'{share:4.0f}' for share in right), f'({refused})')
    for form in dict.fromkeys(form for form, _ in total):
        print(f'All, {form}:', {key: total[form, key] for key in ('right', 'wrong', 'refused')})


if __name__ == '__main__':
    main()
