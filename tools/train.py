"""Train the phases of a config that its work dir lacks, and score each."""

from pathlib import Path

from sar_mm.apis.scripts import config_overrides, config_parser, plain_errors, print_once


@plain_errors()
def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('--work-dir', help="default: work_dirs/ and the config's name")
    parser.add_argument('--seed', type=int, help='the seed of training')
    parser.add_argument('--previous', metavar='MODEL', help="start after this model's last phase")
    parser.add_argument('--stop-after', type=int, metavar='N', help='train only N phases')
    parser.add_argument('--resume', action='store_true', help='continue an interrupted phase')
    parser.add_argument('--force', action='store_true', help='train finished phases again')
    parser.add_argument('--amp', action='store_true', default=None, help='mixed precision')
    parser.add_argument('--draws', type=int, metavar='N', help='run N draws; give mean and spread')
    parser.add_argument(
        '--vary',
        nargs='+',
        choices=['shots', 'order', 'training'],
        default=['shots'],
        help='the seeds that differ between draws (default: shots)',
    )
    arguments = parser.parse_args()
    if arguments.draws is not None and (arguments.previous or arguments.stop_after):
        parser.error('--draws runs every phase, so it takes no --previous or --stop-after')
    if arguments.stop_after is not None and arguments.stop_after < 1:
        parser.error('--stop-after counts phases from 1')

    from sar_mm.engine import load_phases, train
    from sar_mm.engine.draws import format_draws, train_draws
    from sar_mm.evaluation.results import format_results

    overrides = config_overrides(arguments)
    phases = load_phases(arguments.config, overrides)[: arguments.stop_after]
    usual = phases[-1].config.get('work_dir') or Path('work_dirs', Path(arguments.config).stem)
    work_dir = arguments.work_dir or usual
    options = dict(resume=arguments.resume, force=arguments.force)
    if arguments.draws is None:
        print_once(format_results(train(phases, work_dir, arguments.previous, **options)))
    else:
        draws = arguments.config, overrides, work_dir, arguments.draws, arguments.vary
        print_once(format_draws(train_draws(*draws, **options)))


if __name__ == '__main__':
    main()
