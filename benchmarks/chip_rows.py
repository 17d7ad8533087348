"""Chips as the recommended classifier's feature rows, so that many models can share them.

The rows come from the shipped recipe's reader and pipeline, and the models from its own ``learn``.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor

from sar_mm.checkpoint import ModelFile
from sar_mm.datasets.layouts import build_layout
from sar_mm.engine import shipped_config
from sar_mm.engine.phases import read_settings
from sar_mm.files import data_digest, file_digest
from sar_mm.imagery import ImageryProfile
from sar_mm.inference import Inferencer
from sar_mm.models import kernel_ensemble
from sar_mm.models.kernel_ensemble import KernelEnsemble
from sar_mm.protocol import class_key

BATCH = 32


@dataclass
class Chips:
    rows: list[Tensor]
    #: Each chip's ``class_key``, and the group that stays on one side of a split.
    names: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Chips:
        index = np.arange(len(self))[index]
        return Chips([rows[index] for rows in self.rows], self.names[index], self.groups[index])

    def __add__(self, other: Chips) -> Chips:
        return Chips(
            [torch.cat(pair) for pair in zip(self.rows, other.rows, strict=True)],
            np.concatenate([self.names, other.names]),
            np.concatenate([self.groups, other.groups]),
        )

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.names.tolist()))

    def of(self, names: Sequence[str]) -> Chips:
        return self[np.isin(self.names, [class_key(name) for name in names])]

    def named(self, name: str) -> Chips:
        return replace(self, names=np.array([class_key(name)] * len(self)))

    def ranks(self) -> np.ndarray:
        """Each chip's position among those of its class."""
        return np.array([np.sum(self.names[:n] == name) for n, name in enumerate(self.names)])

    def shuffled(self, seed: int) -> Chips:
        return self[np.random.default_rng(seed).permutation(len(self))]


def folds(chips: Chips, count: int) -> Iterator[tuple[Chips, Chips]]:
    """The training and the held-out chips of each fold. A group stays on one side."""
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    for train, held in splitter.split(chips.names, chips.names, chips.groups):
        yield chips[train], chips[held]


def embedded(folder: Path, cache: Path, layout: str = 'ClassFolders', split: str = 'all') -> Chips:
    """A folder's chips. Their rows are kept in ``cache`` until the features' code changes."""
    samples = build_layout(dict(type=layout)).read(folder, split).samples
    models = Path(kernel_ensemble.__file__).parents[1]
    code = [*models.glob('filters/*.py'), *models.glob('kernel_ensemble/[fv]*.py')]
    key = data_digest([[str(s.path) for s in samples], sorted(map(file_digest, code))])
    path = cache / 'rows' / f'{key[:16]}.pt'
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(_rows([sample.path for sample in samples]), path)
    return Chips(
        torch.load(path, weights_only=True),
        np.array([class_key(sample.names[0]) for sample in samples]),
        np.array([sample.group or sample.id for sample in samples]),
    )


@torch.no_grad()
def _rows(paths: Sequence[Path]) -> list[Tensor]:
    recipe = read_settings(shipped_config('_base_/recipes/recommended_classifier.py'))
    model = KernelEnsemble([1])
    profile = ImageryProfile(**recipe['imagery']).to_dict()
    saved = ModelFile(
        model.task, [['any']], recipe, recipe['scaling'], model.weights(), imagery=profile
    )
    reader, batches = Inferencer(saved, 'cpu'), []
    for start in range(0, len(paths), BATCH):
        images = [reader.read_chip(path) for path in paths[start : start + BATCH]]
        batches.append(model.embed(reader.prepare(images)[0]))
    return [torch.cat(rows) for rows in zip(*batches, strict=True)]


@torch.no_grad()
def learned(chips: Chips, previous: Any = None) -> Any:
    """A model that has been taught these chips. Its ``names`` are its classes."""
    old = previous.names if previous else []
    names = [*old, *(name for name in chips.classes if name not in old)]
    model: Any = KernelEnsemble([len(old), len(names) - len(old)])
    if previous:
        model.inherit(previous.weights())
        model.memory = previous.memory
    model.learn([(chips.rows, torch.tensor([names.index(name) for name in chips.names]))])
    model.names = names
    return model


def predicted(model: Any, chips: Chips) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each chip: whether its label is right, that label's probability, and its familiarity."""
    probabilities, familiarity = model.classify_rows(chips.rows)
    scores, labels = probabilities.max(1)
    right = np.array(model.names)[labels.numpy()] == chips.names
    return right, scores.numpy(), familiarity.numpy()


def accuracy_by_class(right: np.ndarray, chips: Chips) -> dict[str, float]:
    return {name: 100 * right[chips.names == name].mean() for name in chips.classes}
