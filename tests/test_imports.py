import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / 'sar_mm'
#: A module may import from its own part, and from lower layers.
LAYERS = [
    {
        'allocator',
        'errors',
        'migration',
        'compat',
        'files',
        'polygons',
        'progress',
        'registry',
        'protocol',
    },
    {'imagery', 'checkpoint'},
    {'models', 'datasets', 'evaluation'},
    {'inference', 'lessons'},
    {'engine'},
    {'apis'},
    {'__init__', '__main__'},
]
LAYER = {part: number for number, parts in enumerate(LAYERS) for part in parts}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            names = [f'{node.module}.{alias.name}' for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split('.')[1] for name in names if name.startswith('sar_mm.'))


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob('*.py'):
        own = path.relative_to(PACKAGE).with_suffix('').parts[0]
        for other in imported_parts(path):
            if other != own and LAYER[other] and LAYER[other] >= LAYER[own]:
                wrong.append(f'{path.relative_to(PACKAGE)} imports {other}')
    assert not wrong


def test_help_loads_nothing_heavy():
    code = (
        'import sys; from sar_mm.apis.cli import build_parser; build_parser().format_help(); '
        'print([name for name in ("torch", "numpy", "mmengine") if name in sys.modules])'
    )
    result = subprocess.run(
        [sys.executable, '-c', code], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == '[]'


def test_constants_ignore_the_device_that_is_current_at_import():
    code = """
import sys, torch
from sar_mm.registry import MODELS
with torch.device('meta'):
    MODELS.get('RidgeHead')
modules = [module for name, module in sys.modules.items() if name.startswith('sar_mm')]
print({x.device.type for m in modules for x in vars(m).values() if isinstance(x, torch.Tensor)})
"""
    assert subprocess.check_output([sys.executable, '-c', code], text=True).strip() == "{'cpu'}"
