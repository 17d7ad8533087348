"""The classifiers on real chips: papers, ablations, baselines and the recommended recipe."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import benchmark_parser, hardware, run
from benchmarks.records import CLASSIFICATION, RECORD_HELP, Recorder, Run
from sar_mm.checkpoint import ModelFile, save_plain
from sar_mm.engine import shipped_config
from sar_mm.engine.draws import train_draws
from sar_mm.engine.work_dir import MODEL_FILE, RESULTS_FILE
from sar_mm.evaluation.results import format_table

SARCNN, BIC = 'incsar/sarcnn_mstar_b4inc1', 'bic/resnet18-fast_mstar_b2inc2_30e'
SDDC, BEST = 'sddc/resnet18-fast_mstar_b4inc1-5shot', 'recommended/classifier_mstar'
LITE, DUAL = 'incsar/incsar-lite_mstar_b4inc1', 'incsar/incsar-fast_mstar_b4inc1'
LITE_B2INC2 = 'incsar/incsar-lite_mstar_b2inc2'
VIT_TI = {'model.backbone.vit.backbone.name': 'vit_tiny_patch16_224.augreg_in21k_ft_in1k'}
LATT, FULL_SDDC = 'incsar/incsar-latt_mstar_b4inc1', 'sddc/resnet18_mstar_b4inc1-5shot'
PADDED = {f'{side}_dataloader.dataset.pipeline.1.size': 224 for side in ('train', 'test')}
VIT_ALONE = {'model.backbone.cnn': None, 'model.backbone.vit.every': 1, 'train_cfg.max_epochs': 10}
UNTUNED = {'increment.train_cfg.type': 'ClosedFormLoop'}
FROZEN = 'increment.model.backbone.frozen'
# A random row needs the paper's rate to learn at all, and at that rate the backbone forgets.
RANDOM_ROWS = {
    'increment.steps.imprint': None,
    'increment.optim_wrapper.optimizer.lr': 1e-3,
    FROZEN: [''],
}
BIC_CHOICES: dict[str, dict[str, Any]] = {
    'as it is': {},
    'margin 0.2': {'model.distillers.separation.margin': 0.2},
    'wider shifts': {'train_dataloader.dataset.pipeline.1.size': 78},
    'held-out offset': {
        'train_dataloader.dataset.reserve': 2,
        'steps.correction.data': 'reserved',
    },
    'offset alone': {'steps.correction.align': False},
}
#: By the second part of a config's name.
DATASETS = {
    'mstar': 'MSTAR',
    'acd': 'SAR-ACD',
    'acd-mstar': 'SAR-ACD, then MSTAR',
    'mstar-sample': 'MSTAR, then SAMPLE',
    'mstar-fusar': 'MSTAR, then FUSAR-Ship',
}


class Row(NamedTuple):
    config: str
    overrides: dict[str, Any] | None = None
    draws: int = 1
    vary: str = 'shots'
    #: A row of the same suite whose first phase is also this one's.
    base: str | None = None
    #: A row of the same suite whose networks this one takes untouched, to fit only its readout.
    networks: str | None = None

    def overriding(self, **more: Any) -> Row:
        return self._replace(overrides={**(self.overrides or {}), **more})


SUITES: dict[str, dict[str, Row]] = dict(
    fast={
        'sarcnn': Row(SARCNN),
        'bic-fast': Row('bic/resnet18-fast_mstar_b2inc2'),
        'bic-fast, 30 epochs': Row(BIC),
        'bic-fast, 3 orders': Row('bic/resnet18-fast_mstar_b2inc2', draws=3, vary='order'),
        'bic-fast, B5Inc5': Row('bic/resnet18-fast_mstar_b5inc5'),
        'bic-fast, B1Inc1': Row('bic/resnet18-fast_mstar_b1inc1'),
        'sarcnn, B2Inc2': Row('incsar/sarcnn_mstar_b2inc2'),
        'sddc-fast': Row(SDDC, draws=10),
    },
    papers={
        'incsar': Row('incsar/incsar_mstar_b4inc1'),
        'incsar-padded': Row('incsar/incsar-padded_mstar_b4inc1', networks='incsar'),
        'incsar-lite': Row(LITE),
        'incsar-lite, ViT-Ti': Row(LITE, VIT_TI),
        'incsar-lite, ViT-Ti, padded': Row(
            LITE, {**VIT_TI, **PADDED}, networks='incsar-lite, ViT-Ti'
        ),
        'incsar-lite, ViT-Ti, B2Inc2': Row(LITE_B2INC2, VIT_TI),
        'incsar-lite, ViT-Ti, B2Inc2, padded': Row(
            LITE_B2INC2, {**VIT_TI, **PADDED}, networks='incsar-lite, ViT-Ti, B2Inc2'
        ),
        'incsar-latt': Row(LATT),
        'incsar-latt, padded': Row(LATT, PADDED, networks='incsar-latt'),
        'incsar-latt, its CNN alone': Row(
            LATT, {'model.neck': None, 'model.backbone.vit': None}, networks='incsar-latt'
        ),
        'bic': Row('bic/resnet18_mstar_b2inc2'),
        'bic, 128 px': Row('bic/resnet18_mstar_b2inc2_128px'),
        'bic, 3 orders': Row('bic/resnet18_mstar_b2inc2', draws=3, vary='order'),
        'bic, B5Inc5': Row('bic/resnet18_mstar_b5inc5'),
        'bic, B1Inc1': Row('bic/resnet18_mstar_b1inc1'),
        'sddc': Row(FULL_SDDC, draws=10),
        'sddc, full rate': Row(
            FULL_SDDC, {'increment.optim_wrapper.paramwise_cfg': None}, 3, base='sddc'
        ),
        'sddc, no tuning': Row(FULL_SDDC, UNTUNED, 10, base='sddc'),
        'sddc, no imprinting': Row(FULL_SDDC, {'increment.steps.imprint': None}, 10, base='sddc'),
    },
    baselines={
        **{
            name: Row(f'baselines/{name}-fast_mstar_b4inc1')
            for name in ('simplecil', 'fecam', 'ranpac')
        },
        **{
            name: Row(f'baselines/{name}-fast_mstar_b2inc2')
            for name in ('finetune', 'lwf', 'icarl', 'icarl-nme', 'lucir', 'wa', 'bic')
        },
        'joint': Row('baselines/joint-fast_mstar_10'),
        'alice': Row('baselines/alice-fast_mstar_b4inc1-5shot', draws=10),
    },
    ablations={
        'sarcnn, no RPCA': Row(SARCNN, {'model.backbone.cnn.denoiser': None}),
        'sarcnn, no projection': Row(SARCNN, {'model.readout.projection': None}),
        'sarcnn, no decorrelation': Row(SARCNN, {'model.readout.penalty': 1e13}),
        'incsar-fast': Row(DUAL),
        'incsar-fast, ViT alone': Row(DUAL, VIT_ALONE),
        'incsar-fast, ViT alone, first penalty': Row(
            DUAL,
            {**VIT_ALONE, 'increment.model.readout.penalty': 'first-phase'},
            base='incsar-fast, ViT alone',
        ),
        'incsar-fast, ViT alone, untuned': Row(
            DUAL,
            {
                **VIT_ALONE,
                'model.backbone.vit.backbone.scale_shift': False,
                'train_cfg.type': 'ClosedFormLoop',
            },
        ),
        'bic-fast, no correction': Row(BIC, {'steps.correction': None}),
        'bic-fast, no correction or separation': Row(
            BIC, {'steps.correction': None, 'model.distillers.separation': None}
        ),
        'bic-fast, 5 exemplars': Row(BIC, {'steps.herding.per_class': 5}),
        'sddc-fast, 3 draws': Row(SDDC, draws=3),
        'sddc-fast, every layer': Row(SDDC, {FROZEN: []}, 3, base='sddc-fast, 3 draws'),
        'sddc-fast, no imprinting': Row(SDDC, RANDOM_ROWS, 3, base='sddc-fast, 3 draws'),
        'sddc-fast, no tuning': Row(SDDC, UNTUNED, 10),
        'sddc-fast, no tuning or rotation': Row(
            SDDC, {**UNTUNED, 'model.augments.rotated': None}, 10
        ),
        'sddc-fast, no tuning or mixing': Row(SDDC, {**UNTUNED, 'model.augments.mixed': None}, 10),
        'sddc-fast, no tuning or virtual classes': Row(
            SDDC, {**UNTUNED, 'model.augments': None}, 10
        ),
    },
    choices={
        f'bic-fast, {name}': Row(BIC, {'validation': 0.2, **changes})
        for name, changes in BIC_CHOICES.items()
    },
    acd={
        'recommended': Row('recommended/classifier_acd_b4inc1'),
        'recommended, then MSTAR': Row('recommended/classifier_acd-mstar_b4inc1'),
        'sarcnn': Row('incsar/sarcnn_acd_b4inc1'),
        'bic-fast': Row('bic/resnet18-fast_acd_b4inc1'),
        'sddc-fast, five shots': Row('sddc/resnet18-fast_acd_b4inc1-5shot', draws=3),
        'sarcnn, then MSTAR': Row('incsar/sarcnn_acd-mstar_b4inc1'),
        'bic-fast, then MSTAR': Row('bic/resnet18-fast_acd-mstar_b4inc1'),
        'sddc-fast, then MSTAR': Row('sddc/resnet18-fast_acd-mstar_b4inc1-5shot', draws=3),
    },
    transfer={
        f'{name}, MSTAR then {data}': Row(f'{config}_mstar-{data.lower()}_b10inc1')
        for name, config in (('recommended', 'recommended/classifier'), ('sarcnn', 'incsar/sarcnn'))
        for data in ('SAMPLE', 'FUSAR')
    },
    recommended={
        'B4Inc1, 3 orders': Row(f'{BEST}_b4inc1', draws=3, vary='order'),
        'B2Inc2, 30% of the chips': Row(f'{BEST}_b2inc2', {'train_dataloader.dataset.share': 0.3}),
        'five shots, 10 draws': Row(f'{BEST}_b4inc1-5shot', draws=10),
    },
)


def measure(row: Row, data: Path, folder: Path) -> list[Any]:
    """With several draws, the seconds are those of the first, which trains the shared base."""
    joined, acd = 'acd-mstar' in row.config or '_mstar-' in row.config, '_acd_' in row.config
    root = data if joined else data / ('sar-acd' if acd else 'mstar')
    if row.draws == 1:
        results = run(f'{row.config}.py', root, folder, row.overrides)
        scores = [results['average'], None, results['last']]
    else:
        overrides = {'data_root': str(root), **(row.overrides or {})}
        config = shipped_config(f'{row.config}.py')
        summary = train_draws(
            config, overrides, folder, row.draws, [row.vary], 'if-unchanged', True
        )
        results = json.loads((folder / 'draw-0' / RESULTS_FILE).read_bytes())
        scores = [summary['average']['mean'], summary['average']['std'], summary['last']['mean']]
        print(f'{folder}: average {scores[0]:.2f}, last {scores[2]:.2f}', flush=True)
    return [*scores, sum(phase['seconds'] for phase in results['phases'])]


def measure_by_name(rows: dict[str, Row], name: str, data: Path, out: Path) -> list[Any]:
    """Measure a row, after the one that it builds on."""

    def folder(name: str) -> Path:
        return out / name.replace(', ', '_').replace(' ', '-')

    def first_phase(name: str) -> Path:
        return folder(name) / ('draw-0' if rows[name].draws > 1 else '') / 'phase-1'

    row = rows[name]
    if parent := row.base or row.networks:
        measure_by_name(rows, parent, data, out)
    if row.base:
        shutil.copytree(first_phase(row.base), first_phase(name), dirs_exist_ok=True)
    if row.networks:
        start = folder(name) / 'networks.pth'
        save_plain(ModelFile.load(first_phase(row.networks) / MODEL_FILE).weights, start)
        refit = {
            'load_from': str(start),
            'train_cfg.type': 'ClosedFormLoop',
            'steps.denoiser': None,
        }
        row = row.overriding(**refit)
    return measure(row, data, folder(name))


def as_run(suite: str, name: str, row: Row, scores: list[Any]) -> Run:
    """A row and what ``measure`` gave for it, as the metafile holds them."""
    average, deviation, last, seconds = scores
    metrics = {'Average accuracy': average, 'Std of average': deviation, 'Last accuracy': last}
    details = {
        'Options': row.overrides,
        'Draws': row.draws if row.draws > 1 else None,
        'Networks From': row.networks and f'{suite}/{row.networks}',
        # A row that takes over another's training did not pay for it.
        'Seconds': None if row.base or row.networks else round(seconds),
    }
    dataset = DATASETS[row.config.split('_')[1]]
    if (row.overrides or {}).get('validation'):
        dataset += ', validation'
    return Run(f'{suite}/{name}', f'{row.config}.py', CLASSIFICATION, dataset, metrics, details)


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--suite', choices=list(SUITES), default='fast')
    parser.add_argument('--only', nargs='+', metavar='ROW', help='run only these rows')
    parser.add_argument('--amp', action='store_true', help='train in mixed precision')
    parser.add_argument('--record', action='store_true', help=RECORD_HELP)
    arguments = parser.parse_args()
    recorder = Recorder(hardware()) if arguments.record else None
    lines: list[list[Any]] = [['Run', 'Average', 'Std over draws', 'Last', 'Seconds']]
    rows = SUITES[arguments.suite]
    out = (recorder.folder(arguments.out) if recorder else arguments.out) / arguments.suite
    if unknown := set(arguments.only or ()) - rows.keys():
        parser.error(f'{min(unknown)!r} is not one of: {"; ".join(rows)}')
    if arguments.amp:
        rows = {name: row.overriding(amp=True) for name, row in rows.items()}
        out = out / 'amp'
    for name in arguments.only or rows:
        scores = measure_by_name(rows, name, arguments.data, out)
        lines.append([name, *scores])
        if recorder:
            recorder(as_run(arguments.suite, name, rows[name], scores))
    print(f'\n{arguments.suite}; {hardware()}\n{format_table(lines)}')


if __name__ == '__main__':
    main()
