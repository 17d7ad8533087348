"""Run by torchrun: trains every method on each rank."""

import json
import sys
from pathlib import Path

from mmengine.dist import get_rank
from mmengine.hooks import Hook

from sar_mm.files import tensor_digest
from sar_mm.models import Step
from sar_mm.registry import HOOKS, STEPS
from tests import tiny

#: With no gradient step, one rank and two have the same weights.
SAME_WEIGHTS = {'train_cfg.type': 'ClosedFormLoop', 'test_dataloader.dataset.indices': 19}
COMPARED = ['bic/resnet18_mstar_b2inc2.py', 'incsar/sarcnn_mstar_b4inc1.py', tiny.CLASSIFIERS[-1]]
#: Without random transforms or batch statistics, two batches of 4 are one batch of 8.
SAME_GRADIENTS = {
    'phases': tiny.TWO_PHASES[:1],
    'model.norm_eval': True,
    'train_dataloader.dataset.indices': 24,
    'train_dataloader.dataset.pipeline': [
        dict(type='LoadSarImage'),
        dict(type='CentreCrop', size=64),
        dict(type='mmpretrain.PackInputs'),
    ],
    'val_cfg': {},
    'val_share': 0.34,
}


@HOOKS.register_module(force=True)
class RankReport(Hook):
    """Writes what this rank holds after its last gradient step, and after the phase's steps."""

    priority = 'LOWEST'

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.trained = tensor_digest(*(part.detach() for part in runner.student.parameters()))

    def after_train(self, runner):
        report = dict(
            trained=getattr(self, 'trained', None),
            finished=tensor_digest(*runner.student.weights().values()),
            finds_unused=getattr(runner.model, 'find_unused_parameters', None),
            bucket=getattr(runner.model, 'bucket_bytes_cap', None),
        )
        Path(runner.work_dir, f'rank-{runner.rank}.json').write_text(json.dumps(report))


@STEPS.register_module(force=True)
class Disagree(Step):
    """Gives each rank another result, as a GPU's unordered sums can."""

    def before_training(self, phase):
        next(phase.model.parameters()).add_(0.01 * get_rank())

    after_training = before_training


if __name__ == '__main__':
    chips, scenes, out = map(Path, sys.argv[1:])
    report = dict(custom_hooks=[dict(type='RankReport')])
    for config in tiny.CLASSIFIERS + tiny.DETECTORS:
        tiny.train(config, chips, scenes, out / 'trained' / config, report, stop_after=2)
    for config in COMPARED:
        tiny.train(config, chips, scenes, out / 'compared' / config, SAME_WEIGHTS)
    halves = {**SAME_GRADIENTS, 'train_dataloader.batch_size': 4}
    tiny.train_classifier(tiny.BIC, chips, out / 'gradients', halves)
    settings = dict(report, find_unused_parameters=True, model_wrapper_cfg=dict(bucket_cap_mb=1))
    settings['steps.disagree'] = dict(type='Disagree')
    tiny.train_classifier(tiny.BIC, chips, out / 'settings', settings, stop_after=1)
