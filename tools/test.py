"""Score a model file on a config's test data."""

from pathlib import Path

from sar_mm.apis.scripts import config_overrides, config_parser, plain_errors, print_once


@plain_errors()
def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('model')
    parser.add_argument('--work-dir', help='keep the log there, under test/')
    arguments = parser.parse_args()

    from sar_mm.engine import load_phases, score
    from sar_mm.evaluation.results import format_results

    phases = load_phases(arguments.config, config_overrides(arguments))
    config = phases[-1].config
    work_dir = arguments.work_dir or config.get('work_dir')
    if config.get('visualizer'):
        # It writes beside the log, so the log cannot go to a temporary folder.
        work_dir = work_dir or Path('work_dirs', Path(arguments.config).stem)
    results = score(phases, arguments.model, work_dir=work_dir and Path(work_dir, 'test'))
    print_once(format_results(results))


if __name__ == '__main__':
    main()
