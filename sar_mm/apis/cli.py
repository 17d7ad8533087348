"""The ``sar-mm`` command. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import sar_mm
from sar_mm.apis.scripts import add_overrides, plain_errors

#: The options that several commands share.
_SHARED: dict[str, dict[str, Any]] = {
    'overwrite': dict(action='store_true', help='replace the output if it exists'),
    'layout': dict(metavar='NAME', help='the layout of DATA, if it is not recognised'),
    'units': dict(
        type=str.lower,
        choices=('amplitude', 'power', 'db'),
        help='what the pixels measure; by default from the metadata or the pixels',
    ),
    'bands': dict(
        nargs='+',
        action='extend',
        metavar='NAME',
        help='the bands to use, by name or number; by default all backscatter bands',
    ),
    'spacing': dict(type=float, metavar='METRES', help='the pixel spacing of the images'),
    'device': dict(help='such as cpu or cuda:1; by default a GPU if there is one'),
    'classes': dict(nargs='+', action='extend', metavar='NAME', help='use only these classes'),
    'work-dir': dict(metavar='DIR', help='keep the run there, for `report`'),
    'min-score': dict(
        type=float,
        metavar='SCORE',
        help="leave out lower scores; by default the detector's own threshold, and 0 for chips",
    ),
    'mask': dict(metavar='FILE', help='polygons to leave out, such as land'),
    'area': dict(metavar='FILE', help='polygons to search in'),
}
_IMAGERY = 'units bands spacing'


class _Renames(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.rename = renames = namespace.rename or {}
        for pair in values:
            old, _, new = pair.partition('=')
            if not (old and new) or renames.setdefault(old, new) != new:
                parser.error(f'--rename takes OLD=NEW, once for each class, not {pair!r}')


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='sar-mm',
        description='Teach a SAR classifier or detector new classes, and keep the old ones.',
    )
    commands = parser.add_subparsers(dest='verb', required=True, metavar='COMMAND')

    def command(usage: str, summary: str, out: str = '', shared: str = '') -> Any:
        name, *positional = usage.split()
        own = commands.add_parser(
            name, help=summary, description=f'{summary[0].upper()}{summary[1:]}.'
        )
        for argument in positional:
            own.add_argument(argument, metavar=argument.upper())
        if out:
            own.add_argument('--out', required=True, metavar='FILE', help=out)
        for option in f'{"overwrite" if out else ""} {shared}'.split():
            own.add_argument(f'--{option}', **_SHARED[option])
        return own

    demo = command('demo', 'compare fine-tuning with HFKR on simulated scenes')
    demo.add_argument('--out', default='work_dirs/demo', metavar='DIR')
    demo.add_argument('--data-only', action='store_true', help='only write the simulated data')
    demo.add_argument(
        '--loop', action='store_true', help='instead, show the loop of fit, review and extend'
    )

    summary = 'count the classes of a data set, and list its problems'
    command('check data', summary, shared=f'layout {_IMAGERY}')

    new_model = 'the model file to write'
    training = f'classes layout {_IMAGERY} device work-dir'
    fit = command('fit data', 'train a model on chips or scenes', new_model, training)
    summary = 'teach a model new classes or corrections, without its old data'
    extend = command('extend model data', summary, new_model, training)
    for own in (fit, extend):
        add_overrides(own, 'options', 'config overrides')
    extend.add_argument(
        '--complete', action='store_true', help='every target of every known class is labelled'
    )
    extend.add_argument('--val', metavar='DATA', help='score the old classes before and after')
    extend.add_argument(
        '--max-drop',
        type=float,
        metavar='POINTS',
        help='write no model if an old class loses more; estimated if there is no --val',
    )

    shared = f'overwrite layout {_IMAGERY} device'
    evaluate = command('evaluate model data', 'score a model on labelled data', shared=shared)
    evaluate.add_argument('--out', metavar='FILE', help='a .json file for the scores')

    searching = f'min-score mask area {_IMAGERY} device'
    summary, formats = 'classify chips, or detect targets', '.json, .csv, .geojson or .coco.json'
    predict = command('predict model', summary, formats, searching)
    predict.add_argument('--draw', metavar='DIR', help='write each scene with its boxes there')
    summary, page = 'write a page on which to correct predictions', 'the .html file to write'
    review = command('review model', summary, page, f'min-score {_IMAGERY} device')
    for own in (predict, review):
        own.add_argument('inputs', nargs='+', metavar='INPUT', help='image files and folders')

    edit = command('edit model', 'rename, join or remove classes', new_model)
    edit.add_argument(
        '--rename', nargs='+', action=_Renames, metavar='OLD=NEW', help='a known NEW joins the two'
    )
    edit.add_argument('--remove', nargs='+', action='extend', default=[], metavar='NAME')
    shared = f'classes layout {_IMAGERY} device'
    command('forget model data', 'take back the lesson that DATA taught', new_model, shared)
    merge = command('merge', 'combine models into one that knows all their lessons', new_model)
    merge.add_argument('models', nargs='+', metavar='MODEL')
    merge.add_argument('--base', metavar='MODEL', help='the model that they were extended from')

    command('info model', "show a model's classes, history and preprocessing")
    summary = 'write a model as ONNX, or as a model file for prediction only'
    command('export model', summary, '.onnx or .pth', 'min-score')

    report = command('report', 'write an HTML page about runs or models', page)
    report.add_argument('work_dirs', nargs='+', metavar='WORK_DIR|MODEL')
    return parser


def _summary(verb: str, result: Any, out: str | None) -> str:
    if verb == 'evaluate':
        from sar_mm.apis.scoring import format_scores

        return format_scores(result)
    if verb == 'predict':
        unknown = sum(prediction['unknown'] for prediction in result)
        return f'Wrote {len(result)} predictions to {out}; {unknown} are marked unknown.'
    if verb == 'review':
        from sar_mm.apis.reviewing import format_review

        return format_review(result)
    if verb in ('check', 'demo'):
        return str(result)
    if not isinstance(result, dict):
        return f'Wrote {out}.'

    from sar_mm.apis.describing import format_info

    if verb != 'extend':
        return format_info(result)
    from sar_mm.apis.drop_check import format_changes

    return '\n\n'.join(filter(None, [format_info(result), format_changes(result)]))


def _printable(text: str) -> str:
    """A name can neither send the terminal a command, nor fail in a console that cannot show it."""
    text = ''.join(c if c.isprintable() or c == '\n' else ascii(c)[1:-1] for c in text)
    return text.encode(sys.stdout.encoding, 'backslashreplace').decode(sys.stdout.encoding)


@plain_errors()
def main(argv: Sequence[str] | None = None) -> None:
    arguments = vars(build_parser().parse_args(argv))
    verb = arguments.pop('verb')
    result = getattr(sar_mm, verb)(**arguments)
    print(_printable(_summary(verb, result, arguments.get('out'))))
    if verb == 'check' and any(problem.fatal for problem in result.problems):
        sys.exit(1)
