"""What all layouts share: splits, renaming and the report of missing files."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sar_mm.datasets.layouts.caps import Caps, cap_classes, check_caps
from sar_mm.datasets.layouts.inventory import unchanged_files
from sar_mm.datasets.samples import Listing, Problem, Sample, share_of
from sar_mm.errors import ConfigError, DataError
from sar_mm.protocol import MAX_CLASSES, class_key
from sar_mm.registry import LAYOUTS

#: Before the name of a part that has no labels, and so is neither trained on nor scored.
UNLABELLED = 'unlabelled '


class Layout:
    """A subclass says which parts a folder has, and lists the samples of some of them.

    Args:
        names: Classes to rename. Two that get one name become one class.
        test_share: The share to hold out as the test split, if the data has none.
        split_seed: Chooses which samples those are.
        max_train, max_test: The most chips of a class: one number, or a number by class name.
    """

    task: str
    #: How to lay the data out and, for a public set, where to get it.
    advice: str
    #: Whether one annotation file may be given in place of a folder.
    accepts_file = False

    def __init__(
        self,
        names: Mapping[str, str] | None = None,
        test_share: float | None = None,
        split_seed: int = 0,
        max_train: Caps = None,
        max_test: Caps = None,
    ) -> None:
        if test_share is not None and not (isinstance(test_share, float) and 0 < test_share < 1):
            raise ConfigError(f'test_share is a number between 0 and 1, not {test_share!r}.')
        for old, new in (names or {}).items():
            if not isinstance(new, str) or not new.strip():
                raise ConfigError(f'names gives {old!r} a new name, which cannot be {new!r}.')
        self.names = {class_key(str(old)): new for old, new in (names or {}).items()}
        self.test_share = test_share
        self.split_seed = split_seed
        self.caps = {'train': max_train, 'test': max_test}
        for caps in self.caps.values():
            check_caps(caps)
            if caps is not None and self.task != 'classification':
                raise ConfigError('max_train and max_test count chips, and this layout has scenes.')

    def locate(self, root: Path) -> Path | None:
        """The folder at or under ``root`` that holds this layout, if there is one."""
        return root

    def parts(self, folder: Path) -> Collection[str]:
        """Which of ``train``, ``val``, ``trainval`` and ``test`` the data defines."""
        return ()

    def list_part(self, folder: Path, part: str | None) -> Listing:
        """The samples of one part, or all of them. Absent images go in ``missing``."""
        raise NotImplementedError

    def standard_name(self, name: str) -> str:
        """A public set's usual name for one of its labels."""
        return name

    @unchanged_files()
    def has_splits(self, root: str | Path) -> bool:
        """Whether ``train`` and ``test`` mean anything but everything and nothing."""
        return bool(self.parts(self.find(root))) or self.test_share is not None

    @unchanged_files()
    def read(self, root: str | Path, split: str) -> Listing:
        """The samples of ``train``, ``test`` or ``all``, and the problems with their files.

        Raises:
            DataError: If the data is not in this layout, or cannot be listed at all.
        """
        if split not in ('train', 'test', 'all'):
            raise ConfigError(f'A split is train, test or all, not {split!r}.')
        folder = self.find(root)
        listing = self.list_split(folder, split)
        self._rename(folder, listing)
        if (caps := self.caps.get(split)) is not None:
            listing.samples = cap_classes(listing.samples, caps, self.split_seed)
        for sample in listing.missing:
            names = tuple(dict.fromkeys(sample.names))
            # A scene with no box teaches no class, so no model is wrong for the lack of it.
            listing.problems.append(
                Problem(sample.path, 'the image is missing.', bool(names), 'missing-image', names)
            )
        return listing

    @unchanged_files()
    def find(self, root: str | Path) -> Path:
        """Like ``locate``, but raises ``DataError`` with advice if there is nothing."""
        root = Path(root).expanduser()
        if not (root.is_dir() or (self.accepts_file and root.is_file())):
            reason = 'is not a folder' if root.exists() else 'does not exist'
            raise DataError(f'{root} {reason}. {self.advice}')
        folder = self.locate(root)
        if folder is None:
            raise DataError(f'{root} is not laid out as {type(self).__name__}. {self.advice}')
        return folder

    def list_split(self, folder: Path, split: str) -> Listing:
        """A split's samples, under the names that the files give them."""
        if split == 'all':
            return self.list_part(folder, None)
        parts = self.parts(folder)
        train, test = choose_parts(parts)
        if split == 'test' and (test or self.test_share is None):
            return self.list_part(folder, test) if test else Listing()
        listing = self.list_part(folder, train)
        if not train:
            # Whatever is in no part is trained on.
            held_out = [part for part in parts if part.removeprefix(UNLABELLED) in ('val', 'test')]
            others = [self.list_part(folder, part) for part in held_out]
            ids = {sample.id for other in others for sample in other.samples + other.missing}
            listing = listing.where(lambda sample: sample.id not in ids)
            paths = {sample.path for other in others for sample in other.samples}
            listing.problems = [p for p in listing.problems if p.path not in paths]
        if test is None and self.test_share is not None:
            return listing.where(lambda sample: self.is_held_out(sample) == (split == 'test'))
        return listing

    def is_held_out(self, sample: Sample) -> bool:
        return share_of(sample.group or sample.id, self.split_seed) < (self.test_share or 0)

    def _rename(self, folder: Path, listing: Listing) -> None:
        """Apply the new names, and spell each class as it is first spelled."""
        spellings: dict[str, str] = {}

        @cache
        def rename(label: str) -> str:
            name = self.standard_name(label)
            name = self.names.get(class_key(label)) or self.names.get(class_key(name), name)
            name = spellings.setdefault(class_key(name), name)
            if len(spellings) > MAX_CLASSES:
                raise DataError(f'{folder} is past the limit of {MAX_CLASSES} classes.')
            return name

        for samples in (listing.samples, listing.missing):
            for index, sample in enumerate(samples):
                if any(rename(name) != name for name in sample.names):
                    boxes = tuple(box._replace(name=rename(box.name)) for box in sample.boxes)
                    label = sample.label and rename(sample.label)
                    samples[index] = replace(sample, label=label, boxes=boxes)
        listing.problems = [
            replace(problem, names=tuple(map(rename, problem.names))) if problem.names else problem
            for problem in listing.problems
        ]


def build_layout(config: Mapping[str, Any]) -> Layout:
    """Like ``LAYOUTS.build``, whose logging takes seconds to import torch."""
    options = dict(config)
    name = options.pop('type', None)
    if name not in LAYOUTS.module_dict:
        known = ', '.join(sorted(LAYOUTS.module_dict))
        raise ConfigError(f'The type of a layout is one of {known}, not {name!r}.')
    try:
        return LAYOUTS.module_dict[name](**options)
    except TypeError as error:
        raise ConfigError(f'The {name} layout cannot take these options: {error}.') from error


def choose_parts(parts: Collection[str]) -> tuple[str | None, str | None]:
    """The parts to train and test on. ``val`` stands in for ``test`` unless it is trained on."""
    train = next((part for part in ('trainval', 'train') if part in parts), None)
    candidates = ('test',) if train == 'trainval' else ('test', 'val')
    return train, next((part for part in candidates if part in parts), None)
