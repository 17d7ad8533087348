"""The order of the targets, and the one HTML file that shows them."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from sar_mm.evaluation.grouping import group_unknown
from sar_mm.files import data_digest

KNOWN_PER_BATCH = 200
_SIGNATURE = b'<meta name="generator" content="sar-mm review">'


@dataclass
class Target:
    """A classified chip, or a detection."""

    path: Path
    label: str
    score: float
    #: The features of a target of no known class. Known targets have none.
    embedding: np.ndarray | None = None
    box: list[float] | None = None
    corners: list[list[float]] | None = None
    #: The number of an unknown target's group.
    group: int | None = None
    #: The result of ``thumbnail``.
    picture: dict[str, Any] = field(default_factory=dict)


def in_review_order(targets: Sequence[Target]) -> list[Target]:
    """Unknown targets by group, the most typical first, and then the others by rising score.

    It sets each unknown target's ``group``.
    """
    unknown = [target for target in targets if target.embedding is not None]
    known = [target for target in targets if target.embedding is None]
    ordered = []
    if unknown:
        embeddings = np.stack([t.embedding for t in unknown if t.embedding is not None])
        groups = group_unknown(embeddings)
        for group in np.unique(groups).tolist():
            members = np.flatnonzero(groups == group)
            distances = np.linalg.norm(embeddings[members] - embeddings[members].mean(0), axis=1)
            for index in members[np.argsort(distances, kind='stable')]:
                unknown[index].group = group
                ordered.append(unknown[index])
    return ordered + sorted(known, key=lambda target: target.score)


def render_page(
    targets: Sequence[Target],
    images: Mapping[Path, Mapping[str, Any]],
    classes: Sequence[str],
    header: Mapping[str, Any],
    download: str,
) -> bytes:
    """The page.

    Args:
        targets: In review order, each with its picture.
        images: What the saved file says about each image. ``relative`` is shown as its name.
        header: The other fields of the saved file.
        download: The name of the saved file.
    """
    numbers = {path: number for number, path in enumerate(images)}
    sections = _sections(targets)
    shown = [
        dict(
            image=numbers[target.path],
            label=target.label,
            score=round(target.score, 4),
            unknown=target.group is not None,
            **{key: value for key in ('box', 'corners') if (value := getattr(target, key))},
            **target.picture,
        )
        for target in targets
    ]
    content = dict(
        # The browser keeps decisions under this id, so they never pass to other targets.
        id=data_digest([shown, sections])[:32],
        header=header,
        download=download,
        classes=list(classes),
        images=list(images.values()),
        sections=sections,
        targets=shown,
    )
    template, style, script = (
        (files(__package__) / f'page.{suffix}').read_text('utf-8')
        for suffix in ('html', 'css', 'js')
    )
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    # With no `<` in it, no name can end the element that holds the JSON.
    text = json.dumps(content, separators=(',', ':')).replace('<', '\\u003c')
    page = Template(template).substitute(policy=policy, style=style, script=script, content=text)
    return page.encode()


def _sections(targets: Sequence[Target]) -> list[dict[str, Any]]:
    """Each unknown group, and then the known targets in batches."""
    sections, start = [], 0
    for group, members in groupby(targets, lambda target: target.group):
        scores = [target.score for target in members]
        size = len(scores) if group else KNOWN_PER_BATCH
        for batch in (scores[first : first + size] for first in range(0, len(scores), size)):
            known = f'Known, scores {batch[0]:.2f} to {batch[-1]:.2f}'
            title = f'Unknown group {group}' if group else known
            sections.append(dict(title=title, start=start, count=len(batch), unknown=bool(group)))
            start += len(batch)
    return sections


def is_review_page(path: Path) -> bool:
    with path.open('rb') as stream:
        return _SIGNATURE in stream.read(2048)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
