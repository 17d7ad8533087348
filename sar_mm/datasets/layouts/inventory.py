"""One walk through a data folder, shared by everything that examines it."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from sar_mm.datasets.layouts.file_kinds import BINARY_SUFFIXES, TEXT_SUFFIXES, Kind, kind_of
from sar_mm.datasets.layouts.folders import is_structural, relative_id
from sar_mm.errors import DataError
from sar_mm.imagery.discovery import is_image, walk_folders
from sar_mm.imagery.safe import is_safe_folder

Arguments = ParamSpec('Arguments')
Result = TypeVar('Result')
_RESULTS: ContextVar[dict[Hashable, Any] | None] = ContextVar('results', default=None)
_OUTPUT_SUFFIXES = ('.pth', '.log', '.onnx', '.html', '.boxes.png')
_PHASE_FOLDER = re.compile(r'phase-\d+')
#: Ultralytics writes plots and predicted labels to ``runs/<task>/``.
_ULTRALYTICS_TASKS = frozenset({'detect', 'obb', 'segment', 'classify', 'pose'})


@contextmanager
def unchanged_files() -> Iterator[None]:
    """Within this block, ``remembered`` functions read the disk only once."""
    outer = _RESULTS.get()
    token = _RESULTS.set({} if outer is None else outer)
    try:
        yield
    finally:
        _RESULTS.reset(token)


def remembered(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cache a function of positional arguments until ``unchanged_files`` ends."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        results = _RESULTS.get()
        if results is None or keywords:
            return function(*arguments, **keywords)
        if (function, arguments) not in results:
            results[function, arguments] = function(*arguments, **keywords)
        return results[function, arguments]

    return call


kind = remembered(kind_of)


@dataclass(eq=False)
class Inventory:
    """The files under a folder, without the outputs of training and prediction."""

    folder: Path
    #: Every folder, with its files.
    tree: dict[Path, list[Path]]
    #: Images by their relative path.
    images: dict[str, Path]
    #: Files that may hold labels, by their relative path.
    others: dict[str, Path]
    #: Annotation files that the user named. No others are read.
    chosen: set[str] = field(default_factory=set)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind(path) for name, path in self.others.items()}

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [name for name, found in self.kinds.items() if found in kinds]

    def without_wrappers(self) -> Path:
        """The deepest folder that still holds all images, labels and splits."""
        harmless = (Kind.DOCUMENT, Kind.PREDICTIONS, Kind.DECISIONS)
        names = [*self.images, *(name for name, k in self.kinds.items() if k not in harmless)]
        folder, depth = self.folder, 0
        paths = [name.split('/') for name in (min(names), max(names))] if names else [[''], ['']]
        for first, last in zip(paths[0][:-1], paths[1][:-1], strict=False):
            if first != last or is_structural(first):
                break
            depth += 1
        if depth:
            inner = (self.images | self.others)[names[0]]
            folder = Path(*inner.parts[: len(folder.parts) + depth])
        return folder


@remembered
def inventory_of(folder: Path) -> Inventory:
    """List a folder.

    Raises:
        DataError: If it, or a folder under it, cannot be read.
    """
    if is_safe_folder(folder):
        raise DataError(f'{folder} is one image, not a data set. Give the folder that holds it.')
    tree = _without_runs(folder, dict(walk_folders(folder)))
    inventory = Inventory(folder, tree, {}, {})
    with_images: set[Path] = set()
    with_outputs: set[Path] = set()
    for home, files in tree.items():
        prefix = f'{relative_id(home, folder)}/'.lstrip('/')
        tree[home] = [path for path in files if not path.name.lower().endswith(_OUTPUT_SUFFIXES)]
        count = len(inventory.images)
        for path in tree[home]:
            if is_image(path):
                inventory.images[prefix + relative_id(path, home)] = path
            elif path.suffix.lower() in TEXT_SUFFIXES or path.suffix.lower() in BINARY_SUFFIXES:
                inventory.others[prefix + relative_id(path, home)] = path
        if len(inventory.images) > count:
            with_images.update((home, *home.parents))
        elif len(tree[home]) < len(files) or any(map(_is_not_data, tree[home][:10])):
            with_outputs.update((home, *home.parents))
    # A folder of models, predictions or documents is not a class that lacks images.
    for home in (with_outputs - with_images - {folder}) & tree.keys():
        del tree[home]
    return inventory


def _is_not_data(path: Path) -> bool:
    if path.suffix.lower() in ('.md', '.pdf', '.py', '.ipynb'):
        return True
    is_scores = path.suffix.lower() == '.json' and kind(path) is Kind.OTHER
    return is_scores or kind(path) in (Kind.PREDICTIONS, Kind.DECISIONS, Kind.DOCUMENT)


def _without_runs(top: Path, tree: dict[Path, list[Path]]) -> dict[Path, list[Path]]:
    """Drop work dirs, which hold pictures of predictions and lists of sample ids."""
    runs = set()
    for home, files in tree.items():
        if home == top:
            continue
        if home.parent.name == 'runs' and home.name in _ULTRALYTICS_TASKS and home.parent != top:
            runs.add(home.parent)
        elif _PHASE_FOLDER.fullmatch(home.name) and _is_work_dir(home.parent, tree, files):
            runs.add(home if home.parent == top else home.parent)
    if any(run.parent == top and _PHASE_FOLDER.fullmatch(run.name) for run in runs):
        tree[top] = [path for path in tree[top] if path.name != 'results.json']
    return {
        home: files
        for home, files in tree.items()
        if not runs or runs.isdisjoint((home, *home.parents))
    }


def _is_work_dir(folder: Path, tree: dict[Path, list[Path]], phase_files: list[Path]) -> bool:
    files = [*tree.get(folder, []), *phase_files]
    return any(path.suffix == '.pth' for path in files) or (folder / '.lock').exists()
