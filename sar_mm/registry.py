"""Child registries of mmengine's. Upstream parts keep their prefix, as in ``mmdet.FPN``."""

from mmengine import registry as root
from mmengine.registry import Registry

SCOPE = 'sar_mm'


def _child(parent: Registry, *modules: str) -> Registry:
    locations = [f'{SCOPE}.{module}' for module in modules]
    return Registry(parent.name, parent=parent, scope=SCOPE, locations=locations)


_MODEL_PARTS = ('backbones', 'readouts', 'distillers', 'classification', 'detection')
MODELS = _child(root.MODELS, *(f'models.{part}' for part in _MODEL_PARTS))
DATASETS = _child(root.DATASETS, 'datasets.chips', 'datasets.scenes')
TRANSFORMS = _child(root.TRANSFORMS, 'datasets.transforms')
METRICS = _child(root.METRICS, 'evaluation.metrics')
HOOKS = _child(root.HOOKS, 'engine.hooks')
LOOPS = _child(root.LOOPS, 'engine.loops')

# mmengine warns whenever it builds from a registry that the default scope lacks.
for _name in (
    *('DATA_SAMPLERS', 'EVALUATOR', 'FUNCTIONS', 'LOG_PROCESSORS', 'MODEL_WRAPPERS', 'OPTIMIZERS'),
    *('OPTIM_WRAPPERS', 'OPTIM_WRAPPER_CONSTRUCTORS', 'PARAM_SCHEDULERS', 'TASK_UTILS'),
    *('VISBACKENDS', 'VISUALIZERS', 'WEIGHT_INITIALIZERS'),
):
    _child(getattr(root, _name), 'registry')

# How a data set lies on disk.
LAYOUTS = Registry('layout', scope=SCOPE, locations=['sar_mm.datasets.layouts'])
# Work that runs before or after a phase's gradient steps.
STEPS = Registry('step', scope=SCOPE, locations=['sar_mm.models.steps'])
