"""A simulated analyst, who decides on a review page of chips by their true labels."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from sar_mm.files import write_json


class SimulatedAnalyst:
    """Reads a page that ``review`` wrote, and saves what its Save button would.

    Args:
        truth: Each chip's true class, by absolute path.
    """

    def __init__(self, page: Path, truth: Mapping[Path, str]) -> None:
        (embedded,) = re.findall('type="application/json">(.*)</script>', page.read_text('utf-8'))
        self._page = json.loads(embedded)
        self._images = [self._page['images'][target['image']] for target in self._page['targets']]
        #: The true class of each target, in the page's order.
        self.truth = [truth[Path(image['file'])] for image in self._images]

    def decide_in_order(self, decisions: int) -> dict[int, str]:
        """Labels by target. A decision covers one known target, or a whole unknown group."""
        choices = []
        for section in self._page['sections']:
            members = range(section['start'], section['start'] + section['count'])
            choices += [members] if section['unknown'] else [range(i, i + 1) for i in members]
        labels = {}
        for members in choices[:decisions]:
            ((commonest, _),) = Counter(self.truth[index] for index in members).most_common(1)
            labels.update(dict.fromkeys(members, commonest))
        return labels

    def save(self, labels: Mapping[int, str], path: Path) -> Path:
        images = [
            dict(self._images[index], targets=[dict(decision='accepted', label=label)])
            for index, label in labels.items()
        ]
        write_json(path, dict(self._page['header'], images=images))
        return path
