import re
import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from scipy import ndimage


@pytest.fixture
def write_tiff(tmp_path):
    def write(pixels, name='scene.tif', edit=None, colours=None, **options):
        bands = pixels if pixels.ndim == 3 else pixels[None]
        count, height, width = bands.shape
        profile = dict(driver='GTiff', count=count, height=height, width=width, dtype=bands.dtype)
        with (
            warnings.catch_warnings(action='ignore'),
            rasterio.open(tmp_path / name, 'w', **{**profile, **options}) as dataset,
        ):
            if colours:
                dataset.colorinterp = colours
            dataset.write(bands)
            if edit:
                edit(dataset)
        return tmp_path / name

    return write


@pytest.fixture
def write_phoenix(tmp_path):
    def write(magnitude, name='HB03333.015', native=0, dtype='>f4'):
        rows, columns = magnitude.shape
        header = (
            '\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 00000\n'
            f'native_header_length= {native}\n'
            f'NumberOfColumns= {columns}\nNumberOfRows= {rows}\n[EndofPhoenixHeader]\n'
        )
        header = header.replace('00000', f'{len(header):05}')
        data = np.stack([magnitude, np.ones_like(magnitude)]).astype(dtype)
        (tmp_path / name).write_bytes(header.encode() + bytes(native) + data.tobytes())
        return tmp_path / name

    return write


@pytest.fixture
def speckle():
    """An 8-bit scene of 60 x 40 px with one bright target."""
    pixels = np.random.default_rng(0).rayleigh(20, (40, 60)).clip(1, 255).astype(np.uint8)
    pixels[10:14, 20:30] = 250
    return pixels


def clutter(seed, looks=1, side=128):
    """Amplitude with gamma speckle, slowly varying terrain and one bright target."""
    rng = np.random.default_rng(seed)
    terrain = np.exp(8 * ndimage.gaussian_filter(rng.normal(size=(side, side)), 12))
    terrain[60:66, 50:70] *= 8
    return (40 * terrain * np.sqrt(rng.gamma(looks, 1 / looks, (side, side)))).astype(np.float32)


def described(**metadata):
    """An ``edit`` for ``write_tiff`` that sets a dataset's attributes."""

    def edit(dataset):
        for name, value in metadata.items():
            setattr(dataset, name, value)

    return edit


@pytest.fixture
def web_server(tmp_path):
    """A local server that only notes what is asked of it."""
    log = tmp_path / '.requests'
    with log.open('w') as stream:
        command = [sys.executable, '-u', '-m', 'http.server', '--bind', '127.0.0.1', '0']
        (tmp_path / '.empty').mkdir()
        process = subprocess.Popen(
            command, cwd=tmp_path / '.empty', stdout=subprocess.PIPE, stderr=stream, text=True
        )
    with process:
        port = re.search(r'port (\d+)', process.stdout.readline())[1]
        yield SimpleNamespace(url=f'http://127.0.0.1:{port}', requests=log.read_text)
        process.terminate()
