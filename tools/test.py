"""Score a model file on a config's test data."""

from sar_mm.apis.scripts import config_overrides, config_parser, plain_errors, print_once


@plain_errors()
def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('model')
    arguments = parser.parse_args()

    from sar_mm.engine import load_phases, score
    from sar_mm.evaluation.results import format_results

    phases = load_phases(arguments.config, config_overrides(arguments))
    print_once(format_results(score(phases, arguments.model)))


if __name__ == '__main__':
    main()
