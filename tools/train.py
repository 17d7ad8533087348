"""Train the phases of a config that its work dir lacks, and score each."""

from pathlib import Path

from sar_mm.apis.scripts import config_overrides, config_parser, plain_errors, print_results


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('--work-dir', help="default: work_dirs/ and the config's name")
    parser.add_argument('--seed', type=int, help='the seed of training')
    parser.add_argument('--previous', metavar='MODEL', help="start after this model's last phase")
    parser.add_argument('--stop-after', type=int, metavar='N', help='train only N phases')
    parser.add_argument('--resume', action='store_true', help='take up an interrupted phase')
    parser.add_argument('--amp', action='store_true', default=None, help='mixed precision')
    arguments = parser.parse_args()
    if arguments.stop_after is not None and arguments.stop_after < 1:
        parser.error('--stop-after counts phases from 1')

    from sar_mm.engine import load_phases, train

    with plain_errors():
        phases = load_phases(arguments.config, config_overrides(arguments))[: arguments.stop_after]
        config = phases[-1].config
        default = config.get('work_dir', Path('work_dirs', Path(arguments.config).stem))
        resume = arguments.resume or config.get('resume', False)
        print_results(train(phases, arguments.work_dir or default, arguments.previous, resume))


if __name__ == '__main__':
    main()
