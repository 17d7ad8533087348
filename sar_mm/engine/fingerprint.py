"""Digests of everything that decides a phase's weights, and of what decides its scores."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import sar_mm
from sar_mm.engine.data import PhaseData
from sar_mm.engine.phases import Phase
from sar_mm.engine.settings import SETTINGS, Role, Settings, named_types, select
from sar_mm.errors import is_user_module
from sar_mm.files import data_digest, file_digest
from sar_mm.registry import find_type

PACKAGE = Path(sar_mm.__file__).parent
_TRAINING_CODE = ('compat.py', 'datasets', 'engine', 'imagery', 'models')
_SCORING_CODE = ('evaluation', 'inference', 'polygons.py')
_UPSTREAM = {'sar_mm', 'mmengine', 'mmcv', 'mmdet', 'mmpretrain', 'torch'}


def training_fingerprint(phase: Phase, data: PhaseData, previous: str | None) -> dict[str, str]:
    """A digest for each thing whose change trains the phase again, by a name to show the user.

    Args:
        previous: The digest of the model file that the phase starts from.
    """
    roles = {Role.MODEL, Role.SCHEDULE, *([Role.VALIDATION] if phase.needs_scores else [])}
    parts = select(phase.config, lambda setting: setting.role in roles)
    parts.pop('increment', None)
    if any((phase.config.get('steps') or {}).values()):
        parts['the test pipeline'] = phase.config['test_dataloader']['dataset']['pipeline']
    if plug_ins := _plug_in_code(parts):
        # A plug-in may read any variable of the config.
        variables = {key: value for key, value in phase.config.items() if key not in SETTINGS}
        parts.update({'plug-in code': plug_ins, "the config's variables": variables})
    parts = {
        key: [value, *_implied({key: value}, phase.number == 1)] for key, value in parts.items()
    }
    parts['the data'] = [data.train.digest(), data.whole.digest()]
    parts['the previous model'] = previous
    parts["sar-mm's code"] = _own_code(_TRAINING_CODE + _SCORING_CODE * phase.needs_scores)
    if phase.needs_scores and data.val is not None:
        parts['the validation data'] = data.val.digest()
    return {key: data_digest(value) for key, value in parts.items()}


def scoring_fingerprint(phase: Phase, data: PhaseData) -> str:
    settings = select(phase.config, lambda setting: setting.role is Role.EVALUATION)
    code = _own_code(_SCORING_CODE), _plug_in_code(settings)
    return data_digest([settings, data.test.digest(), code])


def _implied(settings: Any, reads_weights: bool) -> Iterator[Any]:
    """What shapes the weights besides the settings' values: order, and local files' contents."""
    if isinstance(settings, (list, tuple)):
        settings = dict(enumerate(settings))
    for key in sorted(settings, key=str) if isinstance(settings, dict) else ():
        value = settings[key]
        if key in ('steps', 'augments') and isinstance(value, dict):
            yield [name for name in value if value[name]]
        elif key in ('pretrained', 'load_from', 'checkpoint') and isinstance(value, str):
            if reads_weights and (path := Path(value).expanduser()).is_file():
                yield file_digest(path)
        else:
            yield from _implied(value, reads_weights)


@cache
def _own_code(parts: tuple[str, ...]) -> list[str]:
    paths = (path for part in parts for path in (PACKAGE / part, *(PACKAGE / part).rglob('*.py')))
    return sorted(file_digest(path) for path in paths if path.is_file())


def _plug_in_code(settings: Settings) -> list[str]:
    """Digests of the plug-ins that these settings use, and of the user's modules they import."""
    imports = (settings.get('custom_imports') or {}).get('imports') or []
    pending = [imports] if isinstance(imports, str) else list(imports)
    for key in settings.keys() & SETTINGS.keys():
        found = (find_type(name, SETTINGS[key].kinds) for name in named_types(settings[key]))
        pending += [part.__module__ for part in found if part]
    packages = {name.partition('.')[0] for name in pending} - _UPSTREAM
    files: dict[str, Path] = {}
    while pending:
        module = sys.modules.get(name := pending.pop())
        if name in files or not (path := Path(getattr(module, '__file__', None) or '')).is_file():
            continue
        if name.partition('.')[0] in packages or is_user_module(vars(module)):
            files[name] = path
            if path.suffix == '.py':
                pending += _imported_names(path, vars(module)['__package__'])
    return sorted(map(file_digest, files.values()))


def _imported_names(path: Path, package: str | None) -> Iterable[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            home = resolve_name('.' * node.level + (node.module or ''), package)
            yield from (home, *(f'{home}.{alias.name}' for alias in node.names))
