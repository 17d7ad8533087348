"""DOTA: one text file for each image, with the four corners of each box."""

from __future__ import annotations

import math
from pathlib import Path

from sar_mm.datasets.layouts.boxes import check_count, number, points_of, rotated_box
from sar_mm.datasets.layouts.file_kinds import DOTA_HEADER, Kind
from sar_mm.datasets.layouts.per_image import Annotation, PerImageLayout
from sar_mm.datasets.layouts.text import read_lines
from sar_mm.errors import DataError
from sar_mm.registry import LAYOUTS


@LAYOUTS.register_module()
class DOTA(PerImageLayout):
    """A box whose difficulty is not 0 is ignored. DOTA's tiling tools give cut boxes a 2."""

    kind, suffix = Kind.DOTA, '.txt'
    advice = (
        'A DOTA folder holds images/ and labelTxt/ or annfiles/, with a line for each box: '
        'x1 y1 x2 y2 x3 y3 x4 y4 class difficulty.'
    )

    def parse(self, source: Path, image: Path | None) -> Annotation:
        lines = read_lines(source)
        check_count(source, len(lines))
        boxes = []
        for position, line in enumerate(lines, 1):
            if not line or line.startswith('#') or DOTA_HEADER.match(line):
                continue
            fields = line.split()
            coordinates, words = list(map(number, fields[:8])), fields[8:]
            has_difficulty = len(words) > 1 and number(words[-1]) in (0, 1, 2)
            difficult = has_difficulty and number(words.pop()) > 0
            # A last number such as 0.93 is a detector's score, and no part of the name.
            has_score = len(words) > 1 and 0 < number(words[-1]) < 1
            if not words or has_score or not math.isfinite(sum(coordinates)):
                raise DataError(
                    f'{source}: line {position} is not eight coordinates, a class and an optional '
                    'difficulty of 0, 1 or 2, with spaces between them.'
                )
            boxes.append(rotated_box(' '.join(words), points_of(coordinates), difficult))
        return Annotation(tuple(boxes))
