"""Run by torchrun: trains every method on each rank."""

import sys
from pathlib import Path

from tests import tiny

#: With no gradient step, one rank and two have the same weights.
SAME_WEIGHTS = {'train_cfg.type': 'ClosedFormLoop', 'test_dataloader.dataset.indices': 19}
COMPARED = ['bic/resnet18_mstar_b2inc2.py', 'incsar/sarcnn_mstar_b4inc1.py', tiny.CLASSIFIERS[-1]]

if __name__ == '__main__':
    chips, scenes, out = map(Path, sys.argv[1:])
    for config in tiny.CLASSIFIERS + tiny.DETECTORS:
        tiny.train(config, chips, scenes, out / 'trained' / config, stop_after=2)
    for config in COMPARED:
        tiny.train(config, chips, scenes, out / 'compared' / config, SAME_WEIGHTS)
