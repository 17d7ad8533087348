"""Charts, drawn without pyplot or a display."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sar_mm.evaluation.average_precision import Curve
from sar_mm.evaluation.frequency import VIEWS, Pyramid, split_bands
from sar_mm.imagery import preview

PALETTE = (
    *('#0072b2', '#e69f00', '#009e73', '#cc79a7', '#d55e00', '#56b4e9'),
    *('#7b52c7', '#8c6d31', '#9db516', '#e0245e', '#17becf', '#7f7f7f'),
)
#: t-SNE has nothing to arrange with fewer distinct points.
FEWEST_POINTS = 5


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def encoded(figure: Figure, kind: str) -> bytes:
    """A figure as ``svg`` or ``png``. The same figure gives the same bytes."""
    stream = io.BytesIO()
    with rc_context({'svg.hashsalt': 'sar-mm'}):
        figure.savefig(stream, format=kind, dpi=130, metadata={'Date': None})
    return stream.getvalue()


def score_chart(lines: Sequence[Mapping[int, float | None]], metric: str) -> Figure:
    """Each line's scores by phase, in the palette's order. A missing score leaves a gap."""
    figure = Figure((5.4, 3.2), layout='constrained')
    axes = figure.subplots()
    for index, line in reversed(list(enumerate(lines))):
        scores = np.array(list(line.values()), dtype=float)
        axes.plot(list(line), scores, 'o-', color=colour(index), clip_on=False, in_layout=False)
    phases = [phase for line in lines for phase in line]
    low, high = axes.get_ylim()
    # At least five points, so that noise does not look like a collapse.
    axes.set_ylim(max(0, min(low, min(high, 100) - 5)), min(100, max(high, 5)))
    axes.set_xlim(min(phases) - 0.3, max(phases) + 0.3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel('Phase')
    axes.set_ylabel(f'{metric} (%)', parse_math=False)
    axes.spines[['top', 'right']].set_visible(False)
    axes.grid(axis='y', color='#e5e7eb')
    return figure


def precision_recall_chart(curves: Mapping[int, Curve], threshold: float) -> Figure:
    """Each label's curve, with a dot at the threshold."""
    figure = Figure((5.4, 3.2), layout='constrained')
    axes = figure.subplots()
    for label, curve in curves.items():
        recall, precision = 100 * curve.recall, 100 * curve.precision
        kept = np.flatnonzero(curve.thresholds >= threshold)[-1:]
        axes.plot(recall, precision, color=colour(label))
        axes.plot(recall[kept], precision[kept], 'o', color=colour(label), clip_on=False)
    axes.set(xlim=(0, 101), ylim=(0, 101), xlabel='Recall (%)', ylabel='Precision (%)')
    axes.spines[['top', 'right']].set_visible(False)
    axes.grid(color='#e5e7eb')
    return figure


def embed(features: np.ndarray) -> np.ndarray | None:
    """N×2, by t-SNE of the features' directions; ``None`` if too few of them differ."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import normalize

    if len({row.tobytes() for row in features}) < FEWEST_POINTS or features.shape[1] < 2:
        return None
    reduced = PCA(min(50, *features.shape), random_state=0).fit_transform(normalize(features))
    return TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=0).fit_transform(reduced)


def embedding_chart(points: np.ndarray, labels: np.ndarray) -> Figure:
    """Points in their class's colour, with its number on the most central of them."""
    figure = Figure((5.4, 4.2))
    axes = figure.add_axes((0, 0, 1, 1))
    for label in np.unique(labels).tolist():
        own = points[labels == label]
        axes.scatter(own[:, 0], own[:, 1], s=16, color=colour(label), alpha=0.8, linewidths=0)
        badge = dict(boxstyle='circle,pad=0.2', fc='white', ec=colour(label), alpha=0.9)
        x, y = own[np.median(np.linalg.norm(own - own[:, None], axis=2), axis=1).argmin()]
        axes.text(x, y, str(label + 1), ha='center', va='center', size=8, bbox=badge)
    axes.set_axis_off()
    return figure


def overlay(grey: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """8-bit grey under a map from 0 to 1, as 8-bit RGB."""
    tint = 255 * colormaps['inferno'](heat)[..., :3]
    return (0.35 * grey[..., None] + 0.65 * tint).astype(np.uint8)


def distance_chart(distances: np.ndarray, names: Sequence[str]) -> Figure:
    """One heat map for each view, of what ``band_distances`` gives."""
    levels = distances.shape[1] // 2
    ticks = [f'{model} p{level}' for model in 'AB' for level in range(levels)]
    side = 0.9 + 0.8 * levels
    figure = Figure((side * len(VIEWS), side + 0.5), layout='constrained')
    for axes, view, matrix in zip(figure.subplots(1, len(VIEWS)), VIEWS, distances, strict=True):
        axes.imshow(matrix, cmap='Blues', vmin=0)
        axes.set_title(view)
        axes.set_xticks(range(len(ticks)), ticks, rotation=90)
        axes.set_yticks(range(len(ticks)), ticks)
        for rule in (axes.axhline, axes.axvline):
            rule(levels - 0.5, color='black', linewidth=0.8)
        for (row, column), value in np.ndenumerate(matrix):
            ink = 'white' if value > 0.6 * matrix.max() else 'black'
            axes.text(column, row, f'{value:.2f}', ha='center', va='center', size=8, color=ink)
    figure.suptitle(f'Wasserstein distance.   A: {names[0]}   B: {names[1]}', parse_math=False)
    return figure


def feature_chart(
    pixels: np.ndarray, pyramids: Sequence[Pyramid], names: Sequence[str], wavelet: str
) -> Figure:
    """A row for each level, with each view's mean magnitude for both models on one scale."""
    rows, columns = len(pyramids[0]), 1 + 2 * len(VIEWS)
    figure = Figure((1.5 * columns, 1.5 * rows + 0.7), layout='constrained')
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw=dict(xticks=[], yticks=[]))
    for level, (row, *pair) in enumerate(zip(grid, *pyramids, strict=True)):
        row[0].imshow(preview(pixels), cmap='gray')
        row[0].set_ylabel(f'p{level}')
        for view, both in enumerate(zip(*(split_bands(m, wavelet) for m in pair), strict=True)):
            sizes = [np.abs(maps).mean(0) for maps in both]
            low, high = min(map(np.min, sizes)), max(map(np.max, sizes))
            for axes, model, size in zip(row[1 + 2 * view :], 'AB', sizes, strict=False):
                axes.imshow(size, cmap='inferno', vmin=low, vmax=high)
                axes.set_title('' if level else f'{model}: {VIEWS[view]}')
    figure.suptitle(f'A: {names[0]}   B: {names[1]}', parse_math=False)
    return figure
