"""The report's HTML. It is built as a tree of elements, so a user's names are only ever text."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from sar_mm.evaluation import figures
from sar_mm.evaluation.average_precision import Curve, SceneResult
from sar_mm.evaluation.drawing import COLOURS
from sar_mm.evaluation.results import FIGURES
from sar_mm.imagery import Window
from sar_mm.polygons import upright_corners

#: With more classes, a list of the main confusions stands in for the matrix.
LARGEST_MATRIX = 40
CONFUSIONS_LISTED = 20
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; background: #f3f4f6; margin: 0 }
main { max-width: 1180px; margin: auto; padding: 24px }
h1 { margin: 0 0 16px } h2 { margin: 36px 0 12px } h3 { margin: 0; font-size: 17px }
h2, figcaption, li, p { overflow-wrap: anywhere }
a { color: #0072b2 }
.cards { display: flex; flex-wrap: wrap; gap: 16px }
.card { background: white; border: 1px solid #e5e7eb; border-radius: 8px; padding: 16px 20px;
  flex: 1 1 auto; min-width: min(46%, 420px); max-width: 100%; box-sizing: border-box;
  overflow-x: auto }
.wide { flex-basis: 100% }
.hint { color: #596273; font-size: 13px; margin: 2px 0 12px; contain: inline-size }
.note { background: #fffbeb; border-color: #f0c96a; white-space: pre-line }
.chart { display: block; width: 500px; max-width: 100%; margin: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px;
  width: 100% }
th, td { padding: 4px 8px; text-align: right; border-bottom: 1px solid #eef0f3 }
th:first-child, .words th, .words td { text-align: left }
thead th { border-bottom-color: #9ca3af; vertical-align: bottom }
tbody th { font-weight: 500; white-space: nowrap }
.matrix td, .matrix thead th + th { text-align: center; padding: 4px 6px }
.matrix thead span { writing-mode: vertical-rl; font-weight: 500; white-space: nowrap }
.legend { list-style: none; display: flex; flex-wrap: wrap; gap: 2px 16px; padding: 0;
  justify-content: center; margin: 8px 0 0; font-size: 13px; contain: inline-size }
.legend i { display: inline-block; width: 10px; height: 10px; border-radius: 5px;
  margin-right: 5px }
.gallery { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)) }
.scenes { grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)) }
figure { margin: 0 } figure img, figure svg { display: block; width: 100%; border-radius: 4px }
figcaption { font-size: 13px } figcaption small { display: block; color: #596273 }
.wrong { color: #b91c1c; font-weight: 600 }
summary { cursor: pointer; margin-top: 10px } pre { font-size: 12px; white-space: pre-wrap }
"""


@dataclass
class ChipExample:
    name: str
    #: 8-bit grey, as the model saw it.
    picture: np.ndarray
    heat: np.ndarray
    true: int
    predicted: int
    score: float


@dataclass
class SceneExample:
    name: str
    picture: np.ndarray
    #: The part of the scene that the picture shows.
    window: Window
    result: SceneResult
    #: The lowest score to draw.
    threshold: float


@dataclass
class Run:
    """What the page shows of a run. All but its name may be missing."""

    name: str
    #: ``None`` for a model file that was given without its run.
    results: dict[str, Any] | None
    classes: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, Any] | None = None
    #: Why something is missing.
    notes: list[str] = field(default_factory=list)
    #: True classes as rows. A detector's has a last row and column for the background.
    confusion: np.ndarray | None = None
    confusion_of: str = ''
    #: N×2 points and their N labels.
    embedding: tuple[np.ndarray, np.ndarray] | None = None
    saliency: str = ''
    chips: list[ChipExample] = field(default_factory=list)
    scenes: list[SceneExample] = field(default_factory=list)
    #: By label, with the detector's default threshold.
    curves: Mapping[int, Curve] = field(default_factory=dict)
    threshold: float = 0.0
    #: Each lesson's date, content and checks as text, and the scores behind those checks.
    history: Sequence[Sequence[str]] = ()
    checks: Sequence[Mapping[str, Any]] = ()


def is_report(path: Path) -> bool:
    with path.open('rb') as stream:
        start = stream.read(512)
    return start.startswith(b'<!DOCTYPE html>') and b'<title>sar-mm: ' in start


def render(runs: Sequence[Run]) -> str:
    head = tag(
        'head',
        tag('meta', charset='utf-8'),
        tag('meta', name='viewport', content='width=device-width, initial-scale=1'),
        tag('meta', http_equiv='Content-Security-Policy', content=POLICY),
        tag('title', f'sar-mm: {", ".join(run.name for run in runs)}'),
        tag('style', STYLE),
    )
    main = tag('main', tag('h1', 'sar-mm report'), tag('div', *_overview(runs), class_='cards'))
    for number, run in enumerate(runs, start=1):
        cards = tag('div', *_cards(run), class_='cards')
        main.append(tag('section', tag('h2', run.name), cards, id=f'run-{number}'))
    page = tag('html', head, tag('body', main), lang='en')
    return f'<!DOCTYPE html>\n{tostring(page, "unicode", method="html")}\n'


def tag(kind: str, /, *children: Element | str, **attributes: Any) -> Element:
    names = (name.rstrip('_').replace('_', '-') for name in attributes)
    element = Element(kind, dict(zip(names, map(str, attributes.values()), strict=True)))
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = child
        else:
            element.text = child
    return element


def _card(title: str, hint: str, *content: Element, wide: bool = False) -> Element:
    heading = tag('h3', title), tag('p', hint, class_='hint')
    return tag('div', *heading, *content, class_='card wide' if wide else 'card')


def _table(header: Sequence[Any], rows: Iterable[Sequence[Any]], kind: str = '') -> Element:
    def cell(name: str, value: Any) -> Element:
        if isinstance(value, Element):
            return value if value.tag == 'td' else tag(name, value)
        return tag(name, _text(value))

    top = [tag('thead', tag('tr', *(cell('th', value) for value in header)))] if header else []
    body = (tag('tr', cell('th', row[0]), *(cell('td', v) for v in row[1:])) for row in rows)
    return tag('table', *top, tag('tbody', *body), class_=kind)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f'{value:z.2f}'
    return '–' if value is None else str(value)


def _shaded(value: Any, share: float, good: bool) -> Element:
    tint = '0,114,178' if good else '213,94,0'
    opacity = 0.55 * min(max(share, 0), 1)
    return tag('td', _text(value), style=f'background:rgba({tint},{opacity:.2f})')


def _address(content: bytes, kind: str) -> str:
    return f'data:image/{kind};base64,{base64.b64encode(content).decode()}'


def _picture(pixels: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, 'JPEG', quality=90)
    return _address(stream.getvalue(), 'jpeg')


def _chart(figure: Figure, title: str, legend: Mapping[int, str]) -> tuple[Element, Element]:
    # Names stay out of matplotlib, whose fonts lack most scripts.
    keys = (
        tag('li', tag('i', style=f'background:{figures.colour(index)}'), name)
        for index, name in legend.items()
    )
    source = _address(figures.encoded(figure, 'svg'), 'svg+xml')
    return tag('img', src=source, alt=title, class_='chart'), tag('ul', *keys, class_='legend')


def _line(results: Mapping[str, Any], key: str) -> dict[int, float | None]:
    return {phase['phase']: phase[key] for phase in results['phases']}


def _overview(runs: Sequence[Run]) -> Iterator[Element]:
    totals = ('metric', *FIGURES)
    scored = [(n, run.name, run.results) for n, run in enumerate(runs, start=1) if run.results]
    rows = [
        [
            tag('a', name, href=f'#run-{number}'),
            *(results[key] for key in totals),
            round(results['seconds'], 1),
        ]
        for number, name, results in scored
    ]
    if rows:
        yield _card(
            'Summary',
            'In percent. Average is over the phases in which every class was scored. Drop is the '
            "first score minus the last. Forgetting is the mean of each old class's best earlier "
            "score minus its last. The time is that of the run's own phases.",
            _table(['Run', *map(str.capitalize, totals), 'Training (s)'], rows),
            wide=True,
        )
    for metric in dict.fromkeys(results['metric'] for *_, results in scored):
        alike = {name: results for _, name, results in scored if results['metric'] == metric}
        if metric and len(alike) > 1:
            for key, whose in (('all', 'Every class so far'), ('old', "Earlier phases' classes")):
                chart = figures.score_chart([_line(one, key) for one in alike.values()], metric)
                title = f'Runs compared: {key} classes'
                yield _card(title, f'{whose}.', *_chart(chart, title, dict(enumerate(alike))))


def _cards(run: Run) -> Iterator[Element]:
    if run.notes:
        yield tag('div', '\n'.join(run.notes), class_='card wide note')
    if run.results and run.results['metric']:
        keys = ('all', 'old', 'new')
        lines = [_line(run.results, key) for key in keys]
        chart = figures.score_chart(lines, run.results['metric'])
        yield _card(
            'Score by phase',
            "On every class so far, on earlier phases' classes, and on the phase's own.",
            *_chart(chart, 'Score by phase', dict(enumerate(keys))),
        )
        yield _forgetting(run.results['phases'])
    if run.curves:
        chart = figures.precision_recall_chart(run.curves, run.threshold)
        legend = {label: run.classes[label] for label in run.curves}
        yield _card(
            'Precision and recall',
            f'{run.confusion_of}, which the dots mark. The lines show all other scores.',
            *_chart(chart, 'Precision and recall', legend),
        )
    if run.confusion is not None:
        yield _confusion(run, run.confusion)
    if run.embedding:
        points, labels = run.embedding
        legend = {label: f'{label + 1} {run.classes[label]}' for label in sorted(set(labels))}
        yield _card(
            't-SNE',
            f"The last model's embeddings of {len(labels)} test targets, by true "
            'class. Neighbours are alike; distances between clusters mean little.',
            *_chart(figures.embedding_chart(points, labels), 't-SNE', legend),
        )
    if run.chips:
        yield _card(
            run.saliency,
            'Test chips as the model saw them, and the pixels on which its score for the predicted '
            'class depends most. Mistakes come last.',
            tag('div', *(_chip(chip, run.classes) for chip in run.chips), class_='gallery'),
            wide=True,
        )
    if run.scenes:
        yield _card(
            'Detections',
            'Test scenes. Dashed white boxes are the truth, and coloured ones what predict keeps.',
            tag('div', *(_scene(s, run.classes) for s in run.scenes), class_='gallery scenes'),
            wide=True,
        )
    if run.history:
        yield _history(run)
    if run.config:
        text = json.dumps(run.config, indent=2, ensure_ascii=False, default=str)
        yield _card(
            'Settings',
            'From the model file.',
            _table([], run.facts.items(), 'words'),
            tag('details', tag('summary', "The last phase's whole config"), tag('pre', text)),
            wide=True,
        )


def _history(run: Run) -> Element:
    lessons = [[number, *row] for number, row in enumerate(run.history, start=1)]
    content = [_table(['Lesson', 'Date', 'Classes (examples)', 'Checks'], lessons, 'words')]
    scores = [
        [number, name, kind, before, change['after'][name]]
        for number, checks in enumerate(run.checks, start=1)
        for kind, change in checks.items()
        for name, before in change['before'].items()
    ]
    if scores:
        table = _table(['Lesson', 'Old class', 'Check', 'Before', 'After'], scores, 'words')
        content.append(tag('details', tag('summary', "Each old class's scores"), table))
    hint = 'What the model was taught. A check is measured on --val, or estimated from statistics.'
    return _card('History', hint, *content, wide=True)


def _forgetting(phases: Sequence[Mapping[str, Any]]) -> Element:
    rows: list[list[Any]] = []
    for name in dict.fromkeys(name for phase in phases for name in phase['per_class']):
        *earlier, last = scores = [phase['per_class'].get(name) for phase in phases]
        best = max((score for score in earlier if score is not None), default=None)
        lost = None if best is None or last is None else float(best - last)
        cells = [None if s is None else _shaded(f'{s:.1f}', (100 - s) / 50, False) for s in scores]
        rows.append([name, *cells, _shaded(lost, (lost or 0) / 25, False)])
    for key in ('old', 'new', 'all'):
        means = [None if phase[key] is None else f'{phase[key]:.1f}' for phase in phases]
        rows.append([tag('b', key), *means, ''])
    return _card(
        'Per-class forgetting',
        "Each class's score after each phase. Forgotten is its best earlier score minus its last.",
        _table(['Phase', *(phase['phase'] for phase in phases), 'Forgotten'], rows),
    )


def _confusion(run: Run, counts: np.ndarray) -> Element:
    names = [*run.classes, 'background'][: len(counts)]
    if len(counts) > LARGEST_MATRIX:
        wrong = [(n, t, p) for (t, p), n in np.ndenumerate(counts) if n and t != p]
        worst = [[names[t], names[p], n] for n, t, p in sorted(wrong)[::-1][:CONFUSIONS_LISTED]]
        table = _table(['True', 'Predicted', 'Count'], worst)
        return _card('Main confusions', f'{run.confusion_of}.', table)
    shares = np.sqrt(counts / counts.sum(1, keepdims=True).clip(min=1))
    rows = [
        [name, *(_shaded(n or '·', shares[t, p], t == p) for p, n in enumerate(counts[t].tolist()))]
        for t, name in enumerate(names)
    ]
    return _card(
        'Confusion matrix',
        f'{run.confusion_of}. Rows are true classes, and columns predictions.',
        _table(['', *(tag('span', name) for name in names)], rows, 'matrix'),
    )


def _chip(chip: ChipExample, classes: Sequence[str]) -> Element:
    pair = np.hstack([np.dstack([chip.picture] * 3), figures.overlay(chip.picture, chip.heat)])
    right = chip.true == chip.predicted
    verdict = classes[chip.true] + ('' if right else f' predicted as {classes[chip.predicted]}')
    caption = tag('span', f'{verdict}, {chip.score:.2f}', class_='' if right else 'wrong')
    image = tag('img', src=_picture(pair), alt=verdict)
    return tag('figure', image, tag('figcaption', caption, tag('small', chip.name)))


def _scene(scene: SceneExample, classes: Sequence[str]) -> Element:
    result, (left, top, right, bottom) = scene.result, scene.window
    width, height = right - left, bottom - top
    unit = width / 360

    def outlines(boxes: np.ndarray, corners: np.ndarray | None) -> list[str]:
        polygons = upright_corners(boxes) if corners is None else corners
        return [' '.join(f'{x:.1f},{y:.1f}' for x, y in polygon) for polygon in polygons]

    place = dict(x=left, y=top, width=width, height=height, preserveAspectRatio='none')
    parts = [tag('image', href=_picture(scene.picture), **place)]
    found = zip(*result[:3], outlines(result.boxes, result.corners), strict=True)
    for box, score, label, points in found:
        if score < scene.threshold or not (left <= box[0] < right and top <= box[1] < bottom):
            continue
        ink = COLOURS[label % len(COLOURS)]
        flush_right = box[0] > left + 0.75 * width
        caption = tag(
            'text',
            f'{classes[label]} {score:.2f}',
            x=round(box[2 if flush_right else 0]),
            y=round(max(box[1] - 3 * unit, top + 11 * unit)),
            text_anchor='end' if flush_right else 'start',
            style=f'font:bold {11 * unit:.1f}px sans-serif;fill:{ink};paint-order:stroke',
            stroke='black',
            stroke_width=2.5 * unit,
        )
        outline = tag('polygon', points=points, fill='none', stroke=ink, stroke_width=2 * unit)
        parts += [outline, caption]
    dashes = dict(fill='none', stroke='white', stroke_width=0.8 * unit, stroke_dasharray=3 * unit)
    truth = outlines(result.true_boxes, result.true_corners)
    parts += [tag('polygon', points=points, **dashes) for points in truth]
    drawing = tag('svg', *parts, viewBox=f'{left} {top} {width} {height}')
    return tag('figure', drawing, tag('figcaption', tag('small', scene.name)))
