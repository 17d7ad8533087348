"""Child registries of mmengine's. Upstream parts keep their prefix, as in ``mmdet.FPN``."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry

SCOPE = 'sar_mm'


class _LazyRegistry(Registry):
    """Imports its modules one at a time, so that a model that needs no mmdet starts quickly."""

    def own_type(self, name: str) -> Any:
        """The type that sar-mm or a plug-in has registered here under a name, or ``None``."""
        for location in self._locations:
            if name not in self.module_dict:
                import_module(location)
        return self.module_dict.get(name)

    def get(self, key: str) -> Any:
        name = key.removeprefix(f'{SCOPE}.') if isinstance(key, str) else '.'
        return (None if '.' in name else self.own_type(name)) or super().get(key)


def _child(parent: Registry, *modules: str) -> Registry:
    locations = [f'{SCOPE}.{module}' for module in modules]
    return _LazyRegistry(parent.name, parent=parent, scope=SCOPE, locations=locations)


# Those that are quick to import come first.
_MODEL_PARTS: tuple[str, ...] = ('kernel_ensemble', 'regrouping', 'two_stage')
_MODEL_PARTS += ('backbones', 'readouts', 'distillers', 'classification', 'detection')
MODELS = _child(root.MODELS, *(f'models.{part}' for part in _MODEL_PARTS))
DATASETS = _child(root.DATASETS, 'datasets.chips', 'datasets.scenes', 'datasets.scene_crops')
TRANSFORMS = _child(root.TRANSFORMS, 'datasets.transforms')
METRICS = _child(root.METRICS, 'evaluation.metrics', 'evaluation.proposals')
HOOKS = _child(root.HOOKS, 'engine.hooks', 'engine.checkpoints')
LOOPS = _child(root.LOOPS, 'engine.loops', 'engine.scoring')
OPTIMIZERS = _child(root.OPTIMIZERS, 'engine.muon')

# mmengine warns whenever it builds from a registry that the default scope lacks.
for _name in (
    *('DATA_SAMPLERS', 'EVALUATOR', 'FUNCTIONS', 'LOG_PROCESSORS', 'MODEL_WRAPPERS'),
    *('OPTIM_WRAPPERS', 'OPTIM_WRAPPER_CONSTRUCTORS', 'PARAM_SCHEDULERS', 'TASK_UTILS'),
    *('VISBACKENDS', 'VISUALIZERS', 'WEIGHT_INITIALIZERS'),
):
    _child(getattr(root, _name), 'registry')

# How a data set lies on disk.
LAYOUTS = Registry('layout', scope=SCOPE, locations=['sar_mm.datasets.layouts'])
# Work that runs before or after a phase's gradient steps.
STEPS = _LazyRegistry(
    'step', scope=SCOPE, locations=['sar_mm.models.steps', 'sar_mm.models.two_stage.teaching']
)


def find_type(name: str, kinds: Sequence[str], package: str | None = None) -> Any:
    """What a package has registered under a name, in a registry of one of these kinds.

    Args:
        package: By default the name's prefix, or else any package that is already imported.
    """
    prefix, _, name = name.rpartition('.')
    known = (SCOPE, 'mmengine', 'mmdet', 'mmpretrain')
    imported = [home for home in known if f'{home}.registry' in sys.modules]
    for home in [package or prefix] if (package or prefix) in known else imported:
        for kind in kinds:
            registry = getattr(import_module(f'{home}.registry'), kind, None)
            if isinstance(registry, _LazyRegistry):
                registry.own_type(name)
            elif registry is not None and package and home != 'mmengine':
                registry.import_from_location()
            if registry is not None and name in registry.module_dict:
                return registry.module_dict[name]
    return None
