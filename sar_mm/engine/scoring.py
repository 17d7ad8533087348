"""Validation and testing. Both predict as ``evaluate`` does, and feed mmengine's metrics."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from itertools import islice
from numbers import Real
from typing import Any

from mmengine.runner import BaseLoop, Runner

from sar_mm.errors import MISTAKES, blame_config
from sar_mm.evaluation.metrics import chip_sample, scene_sample
from sar_mm.inference import Inferencer
from sar_mm.inference.scoring import readable
from sar_mm.registry import LOOPS, METRICS

_HEADLINE_METRICS = dict(classification='TopOne', detection='MeanAP')


def scalars(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if isinstance(value, Real)}


class ScoringLoop(BaseLoop):
    """The loader only numbers the samples. The inferencer reads them."""

    stage: str

    def __init__(self, runner: Runner, dataloader: Any, evaluator: Any) -> None:
        super().__init__(runner, dataloader)
        self.dataset = self.dataloader.dataset
        self.evaluator = runner.build_evaluator(evaluator)
        headline = METRICS.get(_HEADLINE_METRICS[self.dataset.task])
        if not any(isinstance(metric, headline) for metric in self.evaluator.metrics):
            self.evaluator.metrics.append(headline())
        self.evaluator.dataset_meta = runner.visualizer.dataset_meta = self.dataset.metainfo
        for metric in self.evaluator.metrics:
            # Results travel through the process group. The default needs a folder shared by nodes.
            metric.collect_device = 'gpu'

    def inferencer(self) -> Inferencer:
        raise NotImplementedError

    def run(self) -> dict[str, Any]:
        runner, stage = self.runner, self.stage
        runner.call_hook(f'before_{stage}')
        runner.call_hook(f'before_{stage}_epoch')
        batches = list(self.dataloader.batch_sampler)
        predictions = self._predict([index for batch in batches for index in batch])
        for number, batch in enumerate(batches):
            runner.call_hook(f'before_{stage}_iter', batch_idx=number, data_batch=None)
            outputs = list(islice(predictions, len(batch)))
            self.evaluator.process(outputs)
            runner.call_hook(
                f'after_{stage}_iter', batch_idx=number, data_batch=None, outputs=outputs
            )
        predictions.close()
        metrics = self.evaluator.evaluate(len(self.dataset))
        runner.call_hook(f'after_{stage}_epoch', metrics=metrics)
        runner.call_hook(f'after_{stage}')
        return metrics

    def _predict(self, indices: Sequence[int]) -> Any:
        infos = [self.dataset.get_data_info(index) for index in indices]
        samples, model = [info['sample'] for info in infos], self.inferencer()
        classes = len(self.dataset.protocol.classes)
        if self.dataset.task == 'classification':
            chips = model.classify([(sample.path, sample.window) for sample in samples])
            for info, chip in zip(infos, readable(chips), strict=True):
                yield chip_sample(info, classes, chip.probabilities)
        else:
            scenes = model.detect_for_scoring([sample.path for sample in samples])
            boxes = (box for sample in self.dataset.samples for box in sample.boxes)
            rotated = model.detector.rotated and any(box.corners for box in boxes)
            for info, found in zip(infos, readable(scenes), strict=True):
                yield scene_sample(info, found, rotated)

    def score_names(self) -> list[str]:
        """The scores that the metrics give, found by scoring one sample's own labels."""
        infos = map(self.dataset.get_data_info, range(len(self.dataset)))
        classes = self.dataset.protocol.classes
        if self.dataset.task == 'classification':
            outputs = [chip_sample(next(infos), len(classes))]
        else:
            outputs = [
                scene_sample(info) for info in islice((i for i in infos if i['instances']), 1)
            ]
        # CocoMetric keeps the first labels that it is given, so a copy does this.
        trial = deepcopy(self.evaluator)
        with blame_config(f'{self.stage}_evaluator cannot score this data', *MISTAKES):
            trial.process(outputs)
            names = list(scalars(trial.evaluate(len(outputs))))
        by_class = [f'{metric}/{name}' for metric in ('mAP50', 'top-1') for name in classes]
        return names + [name for name in by_class if name.partition('/')[0] in names]


@LOOPS.register_module()
class ValLoop(ScoringLoop):
    """Scores the model that the phase would give if training stopped now.

    Args:
        steps: The names of the phase's steps to run on a copy of the model first. By default, all.
    """

    stage = 'val'

    def __init__(self, steps: Sequence[str] | None = None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.steps = list(self.runner.steps if steps is None else steps)
        if unknown := set(self.steps) - self.runner.steps.keys():
            raise ValueError(f'the config has no step named {min(unknown)}')
        #: The scores of each validation so far, with its ``epoch`` and ``iter``.
        self.history: list[dict[str, float]] = []

    def inferencer(self) -> Inferencer:
        return self.runner.open_model(self.runner.preview(self.steps), self.dataset)

    def run(self) -> dict[str, Any]:
        metrics = super().run()
        self.history.append(dict(scalars(metrics), epoch=self.runner.epoch, iter=self.runner.iter))
        return metrics


@LOOPS.register_module()
class TestLoop(ScoringLoop):
    """Scores the phase's model file."""

    stage = 'test'

    def inferencer(self) -> Inferencer:
        return self.runner.open_model(self.runner.saved, self.dataset)

    def run(self) -> dict[str, Any]:
        metrics = super().run()
        # mmengine sends only validation scores to TensorBoard and the other backends.
        named = {f'test/{name}': value for name, value in scalars(metrics).items()}
        self.runner.visualizer.add_scalars(named, step=self.runner.phase.number)
        return metrics
