"""Class-incremental recognition in SAR images. The command line's verbs are functions here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sar_mm import compat

if TYPE_CHECKING:
    from sar_mm.apis.demonstration import demo as demo
    from sar_mm.apis.describing import check as check
    from sar_mm.apis.describing import info as info
    from sar_mm.apis.editing import edit as edit
    from sar_mm.apis.exporting import export as export
    from sar_mm.apis.forgetting import forget as forget
    from sar_mm.apis.learning import extend as extend
    from sar_mm.apis.learning import fit as fit
    from sar_mm.apis.merging import merge as merge
    from sar_mm.apis.predicting import predict as predict
    from sar_mm.apis.predictor import Predictor as Predictor
    from sar_mm.apis.reporting import report as report
    from sar_mm.apis.reviewing import review as review
    from sar_mm.apis.scoring import evaluate as evaluate

# Each is imported on first use, because torch takes seconds to load.
_MODULES = dict(
    Predictor='predictor',
    check='describing',
    demo='demonstration',
    edit='editing',
    evaluate='scoring',
    export='exporting',
    extend='learning',
    fit='learning',
    forget='forgetting',
    info='describing',
    merge='merging',
    predict='predicting',
    report='reporting',
    review='reviewing',
)
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'sar_mm.apis.{_MODULES[name]}'), name)


compat.install()
