"""Rewrite the docs' tables of results from the metafiles. docs/papers.md describes the markers."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.records import (
    CLASSIFICATION,
    DETECTION,
    MEASURED_AT,
    RECORDED_IN,
    ROOT,
    read_metafiles,
)

Entry = Mapping[str, Any]

START = r'^<!-- (runs|papers)\b'
MARKED = re.compile(rf'({START}(.*?)-->\n).*?^<!-- end -->', re.DOTALL | re.MULTILINE)
DECIMALS = {CLASSIFICATION: 2, DETECTION: 1}
#: A result is reproduced if each of its scores is within this many points of the paper's.
TOLERANCE = 1.0
STATUSES = REPRODUCED, NOT_REPRODUCED, NOT_MEASURED = 'reproduced', 'not reproduced', 'not measured'


def runs_table(layout: str, runs: Mapping[str, Entry]) -> str:
    """The table that a marker lays out: ``| title | columns ...``, then ``run | label`` lines."""
    heading, *lines = layout.strip(' |\n').splitlines()
    title, *columns = (part.strip() for part in heading.split('|'))
    rows = [(label, runs[name]) for name, label in (line.split(' | ') for line in lines)]
    metrics = list(dict.fromkeys(key for _, run in rows for key in run['Results'][0]['Metrics']))
    details = [key for key in columns if key not in metrics]
    metrics = [key for key in columns if key in metrics] or metrics
    cells = [[title, *metrics, *details, 'Hardware', 'Commit']]
    for label, run in rows:
        result, metadata = run['Results'][0], run['Metadata']
        precision = ', mixed precision' if metadata.get('Options', {}).get('amp') else ''
        cells.append(
            [
                label,
                *(_score(result['Metrics'].get(key), result['Task']) for key in metrics),
                *(_detail(metadata.get(key, '')) for key in details),
                metadata['Training Resources'] + precision,
                metadata.get(MEASURED_AT) or metadata[RECORDED_IN],
            ]
        )
    return _markdown(cells)


def status(quoted: Entry, runs: Mapping[str, Entry]) -> str:
    """Whether the ``Run`` that a quoted result names reproduces it. A ``Stand-in`` never does."""
    if 'Run' not in quoted:
        return NOT_MEASURED
    ours = runs[quoted['Run']]['Results'][0]['Metrics']
    distance = max(abs(ours[key] - score) for key, score in quoted['Metrics'].items())
    return REPRODUCED if round(distance, 2) <= TOLERANCE else NOT_REPRODUCED


def papers_table(metafiles: Sequence[Entry], runs: Mapping[str, Entry]) -> str:
    """Every quoted result beside ours, after a count of each status."""
    cells = [['Paper and table', 'Data', 'Result', 'Quoted', 'Measured', 'Status', 'Note']]
    counts: Counter[str] = Counter()
    for metafile in metafiles:
        paper = metafile['Collections'][0]
        for table in metafile.get('Quoted', ()):
            source = f'[{paper["Name"]}](../{paper["README"]}), {table["Table"]}'
            for quoted in table['Results']:
                theirs, ours = _compared_scores(quoted, runs, table['Task'])
                verdict = status(quoted, runs)
                counts[verdict] += 1
                shown = verdict if verdict == NOT_MEASURED else f'**{verdict}**'
                note = quoted.get('Note', '')
                cells.append([source, table['Dataset'], quoted['Name'], theirs, ours, shown, note])
    totals = ', '.join(f'{counts[verdict]} {verdict}' for verdict in STATUSES)
    return f'There are {counts.total()} results: {totals}.\n\n{_markdown(cells)}'


def generated_pages(root: Path = ROOT) -> dict[Path, str]:
    """The text that each page with a marker should have.

    Raises:
        KeyError: A marker or a quoted result names a run that is not recorded.
        ValueError: A marker has no end, so the text after it would be overwritten.
    """
    metafiles = read_metafiles(root)
    runs = {run['Name']: run for metafile in metafiles for run in metafile['Models']}

    def fill(match: re.Match[str]) -> str:
        marker, kind, layout = match.groups()
        table = runs_table(layout, runs) if kind == 'runs' else papers_table(metafiles, runs)
        return f'{marker}\n{table}\n\n<!-- end -->'

    pages = [*root.glob('*.md'), *root.glob('docs/*.md'), *root.glob('configs/*/README.md')]
    texts = {page: page.read_text('utf-8') for page in sorted(pages)}
    for page, text in texts.items():
        if len(re.findall(START, text, re.MULTILINE)) != len(MARKED.findall(text)):
            raise ValueError(f'A table in {page} has no <!-- end --> line.')
    return {page: MARKED.sub(fill, text) for page, text in texts.items() if MARKED.search(text)}


def _compared_scores(quoted: Entry, runs: Mapping[str, Entry], task: str) -> tuple[str, str]:
    def joined(metrics: Entry) -> str:
        return ' / '.join(_score(metrics[key], task) for key in quoted['Metrics'])

    name = quoted.get('Run') or quoted.get('Stand-in')
    ours = joined(runs[name]['Results'][0]['Metrics']) if name else ''
    return joined(quoted['Metrics']), f'({ours})' if 'Stand-in' in quoted else ours


def _score(value: float | None, task: str) -> str:
    return '' if value is None else f'{value:.{DECIMALS[task]}f}'


def _detail(value: Any) -> str:
    """A metadata value as text. Options are written as ``--cfg-options`` takes them."""
    if not isinstance(value, dict):
        return str(value)
    words = []
    for key, item in value.items():
        text = f'{item:g}' if isinstance(item, float) else str(item)
        words.append(f'{key}="{text}"' if shlex.quote(text) != text else f'{key}={text}')
    return f'`{" ".join(words)}`'


def _markdown(cells: Sequence[Sequence[str]]) -> str:
    header, *rows = (f'| {" | ".join(row)} |' for row in cells)
    return '\n'.join([header, '|' + '---|' * len(cells[0]), *rows])


if __name__ == '__main__':
    for path, content in generated_pages().items():
        path.write_text(content, 'utf-8')
