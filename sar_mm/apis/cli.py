"""The ``sar-mm`` command. Nothing heavy is imported until a verb runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import sar_mm
from sar_mm.apis.scripts import add_overrides, plain_errors


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='sar-mm',
        description='Teach a SAR classifier or detector new classes, and keep the old.',
    )
    verbs = parser.add_subparsers(dest='verb', required=True, metavar='COMMAND')

    def verb(name: str, summary: str, *positional: str) -> argparse.ArgumentParser:
        command = verbs.add_parser(
            name, help=summary, description=f'{summary[0].upper()}{summary[1:]}.'
        )
        for argument in positional:
            command.add_argument(argument, metavar=argument.upper())
        return command

    def overwrite(command: argparse.ArgumentParser) -> None:
        command.add_argument(
            '--overwrite', action='store_true', help='replace the output if it exists'
        )

    demo = verb('demo', 'compare fine-tuning with HFKR on simulated scenes')
    demo.add_argument('--out', default='work_dirs/demo', metavar='DIR')
    demo.add_argument('--data-only', action='store_true', help='only write the simulated data')

    verb('check', 'count the classes of a data folder and list its problems', 'data')

    fit = verb('fit', 'train a model on chips or scenes', 'data')
    extend = verb('extend', 'teach a model new classes, without its old data', 'model', 'data')
    for command in (fit, extend):
        command.add_argument('--out', required=True, help='the model file to write')
        command.add_argument(
            '--classes', nargs='+', action='extend', metavar='NAME', help='learn only these'
        )
        command.add_argument('--work-dir', metavar='DIR', help='keep the run there, for `report`')
        add_overrides(command, 'options', 'config overrides')
        overwrite(command)
    extend.add_argument('--val', metavar='DATA', help='score the old classes before and after')
    extend.add_argument(
        '--max-drop', type=float, metavar='POINTS', help='write nothing if an old class loses more'
    )

    evaluate = verb('evaluate', 'score a model on labelled data', 'model', 'data')
    evaluate.add_argument('--out', metavar='scores.json')

    predict = verb('predict', 'name chips, or find the targets in scenes', 'model')
    predict.add_argument('inputs', nargs='+', metavar='INPUT', help='image files and folders')
    predict.add_argument('--out', required=True, metavar='FILE', help='.json, .csv or .geojson')
    predict.add_argument(
        '--min-score', type=float, metavar='SCORE', help='default: 0.35 for scenes, 0 for chips'
    )
    predict.add_argument(
        '--draw', metavar='DIR', help='write a picture of each scene with its boxes'
    )

    verb('info', "show a model's classes, method and preprocessing", 'model')

    export = verb('export', 'write a model as ONNX', 'model')
    export.add_argument('--out', required=True, metavar='FILE.onnx')
    overwrite(export)

    report = verb('report', 'write one HTML page about one run or several')
    report.add_argument('work_dirs', nargs='+', metavar='WORK_DIR')
    report.add_argument('--out', required=True, metavar='report.html')
    return parser


def _summary(verb: str, result: Any, out: str | None) -> str:
    from sar_mm.apis.describing import format_info

    if verb in ('fit', 'extend', 'info'):
        if 'before' not in result:
            return format_info(result)
        from sar_mm.apis.learning import format_change

        return f'{format_info(result)}\n\n{format_change(result)}'
    if verb == 'evaluate':
        from sar_mm.apis.scoring import format_scores

        return format_scores(result)
    if verb == 'predict':
        unknown = sum(prediction['unknown'] for prediction in result)
        return f'Wrote {len(result)} predictions to {out}; {unknown} are marked unknown.'
    return f'Wrote {out}.' if verb in ('export', 'report') else str(result)


@plain_errors()
def main(argv: Sequence[str] | None = None) -> None:
    arguments = vars(build_parser().parse_args(argv))
    verb = arguments.pop('verb')
    result = getattr(sar_mm, verb)(**arguments)
    # A class name in a console that cannot show it is no reason to fail.
    text = _summary(verb, result, arguments.get('out'))
    print(text.encode(sys.stdout.encoding, 'backslashreplace').decode(sys.stdout.encoding))
    if verb == 'check' and any(problem.fatal for problem in result.problems):
        sys.exit(1)
