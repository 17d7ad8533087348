"""Sorting unknown targets into groups of similar ones."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

#: An analyst can look through this many groups.
MAX_GROUPS = 25
#: Of more targets, a sample is clustered, and each of the others joins its nearest neighbour.
MAX_CLUSTERED = 3000
NEIGHBOURS = 8
COMPONENTS = 64
_ROWS_AT_ONCE = 2048


def group_unknown(embeddings: ArrayLike) -> np.ndarray:
    """Give similar targets the same group number.

    The groups are Louvain communities of a nearest-neighbour graph. One type usually forms
    several groups, since its appearance changes with the aspect angle. The result is the same
    on every run, and the time grows linearly past ``MAX_CLUSTERED`` targets.

    Args:
        embeddings: N×D features, one row for each target.

    Returns:
        N integers from 1 to at most ``MAX_GROUPS``. Group 1 is the largest.
    """
    features = np.asarray(embeddings, np.float32)
    if len(features) < 2 or not features.size:
        return np.ones(len(features), int)
    sample = np.sort(np.random.default_rng(0).permutation(len(features))[:MAX_CLUSTERED])
    points = _project(features, sample)
    clustered = points[sample]
    found = _merge_smallest(_communities(clustered), clustered)
    nearest = [(rows @ clustered.T).argmax(1) for rows in _blocks(points)]
    groups = found[np.concatenate(nearest)]
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind='stable'))[groups] + 1


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = np.nan_to_num(rows, posinf=0, neginf=0)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _project(features: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Unit vectors of principal components, half whitened so that no one direction decides."""
    from sklearn.utils.extmath import randomized_svd

    rows = _unit(features[sample])
    mean = rows.mean(0)
    count = min(COMPONENTS, *rows.shape)
    _, spreads, axes = randomized_svd(rows - mean, count, n_iter=2, random_state=0)
    basis = axes.T / np.sqrt(np.maximum(spreads, 1e-3))
    return np.concatenate([_unit((_unit(block) - mean) @ basis) for block in _blocks(features)])


def _communities(points: np.ndarray) -> np.ndarray:
    import networkx

    similarity = points @ points.T
    np.fill_diagonal(similarity, -np.inf)
    count = min(NEIGHBOURS, max(len(points) // 3, 1))
    graph = networkx.MultiGraph()
    for index, row in enumerate(similarity):
        nearest = np.argpartition(-row, count - 1)[:count]
        ranked = enumerate(nearest[np.argsort(-row[nearest])].tolist(), 1)
        graph.add_weighted_edges_from((index, other, 1 / rank) for rank, other in ranked)
    groups = np.zeros(len(points), int)
    for number, members in enumerate(networkx.community.louvain_communities(graph, seed=0)):
        groups[list(members)] = number
    return groups


def _merge_smallest(groups: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Join the smallest group to the one that resembles it most, until few enough are left."""
    while len(numbers := np.unique(groups)) > MAX_GROUPS:
        own = groups == numbers[np.bincount(groups)[numbers].argmin()]
        closest = points[own] @ points[~own].T
        votes = np.argpartition(-closest, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        groups[own] = np.bincount(groups[~own][votes].ravel()).argmax()
    return groups
