"""What the benchmarks share."""

from __future__ import annotations

import argparse
import itertools
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import torch

from sar_mm.datasets.synthetic.composer import MSTAR_PHASES, compose_from_folder
from sar_mm.engine import load_phases, shipped_config, train
from sar_mm.imagery import read_amplitude
from sar_mm.protocol import Protocol

# A child inherits its parent's peak, so the command runs under a small process of its own.
_WATCHER = """
import resource, subprocess, sys
command = [sys.executable, '-m', 'sar_mm', *sys.argv[1:]]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
PATCH = 250


def benchmark_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('data', type=Path, help='the folder that holds mstar/, ssdd/ and sar-acd/')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/benchmarks'))
    return parser


def hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    info = Path('/proc/cpuinfo')
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(': ')[1] for line in lines if 'model name' in line), platform.machine())
    return f'{name}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads'


def composed_scenes(data: Path, out: Path, case: str, validation: bool = False) -> Path:
    """The folder of one case's scenes, which are composed on first use."""
    folder = out / 'scenes' / (f'{case}-validation' if validation else case)
    if not folder.exists():
        compose_from_folder(
            data / 'mstar',
            validation=0.2 if validation else None,
            protocol=Protocol(MSTAR_PHASES),
            out=folder,
            apart=case == 'apart',
        )
    return folder


def run(
    config: str,
    root: Path,
    work_dir: Path,
    overrides: Mapping[str, Any] | None = None,
    previous: Path | None = None,
) -> dict[str, Any]:
    """Train a shipped config. What a work dir already holds is not trained again."""
    phases = load_phases(shipped_config(config), {'data_root': str(root), **(overrides or {})})
    results = train(phases, work_dir, previous, resume='if-unchanged', quiet=True)
    print(f'{work_dir}: average {results["average"]:.2f}, last {results["last"]:.2f}', flush=True)
    return results


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command_cost(*arguments: object) -> list[float]:
    """The seconds and the peak megabytes of one ``sar-mm`` command."""
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, '-c', _WATCHER, *map(str, arguments)])
    return [time.perf_counter() - start, int(printed) // 1024]


def write_mosaic(
    path: Path, images: Sequence[Path], width: int, height: int | None = None, bands: int = 1
) -> Path:
    """A 16-bit TIFF, paved with the corners of real scenes. Each further band is a darker copy."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    height = height or width
    corners = (read_amplitude(image)[:PATCH, :PATCH] for image in images[::4])
    patches = itertools.cycle(
        (4000 * corner / corner.mean()).clip(1, 65535)
        for corner in corners
        if min(corner.shape) == PATCH
    )
    with rasterio.open(path, 'w', 'GTiff', width, height, bands, dtype='uint16') as scene:
        for top in range(0, height, PATCH):
            row = np.hstack(list(itertools.islice(patches, -(-width // PATCH))))
            strips = [row[: height - top, :width] / 2**band for band in range(bands)]
            window = (top, top + len(strips[0])), (0, width)
            scene.write(np.ceil(strips).astype('uint16'), window=window)
    return path
