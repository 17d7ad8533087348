"""Class-incremental recognition in SAR images. The command line's verbs are functions here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sar_mm import compat

if TYPE_CHECKING:
    from sar_mm.apis.demonstration import demo
    from sar_mm.apis.describing import check, info
    from sar_mm.apis.exporting import export
    from sar_mm.apis.learning import extend, fit
    from sar_mm.apis.predicting import predict
    from sar_mm.apis.predictor import Predictor
    from sar_mm.apis.reporting import report
    from sar_mm.apis.scoring import evaluate

__all__ = [
    'Predictor',
    'check',
    'demo',
    'evaluate',
    'export',
    'extend',
    'fit',
    'info',
    'predict',
    'report',
]

# Each is imported on first use, because torch takes seconds to load.
_MODULES = dict(
    Predictor='predictor',
    check='describing',
    demo='demonstration',
    evaluate='scoring',
    export='exporting',
    extend='learning',
    fit='learning',
    info='describing',
    predict='predicting',
    report='reporting',
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'sar_mm.apis.{_MODULES[name]}'), name)


compat.install()
