"""Read and write the record of runs: a ``metafile.yml`` for each method, in model-index form."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

ROOT = Path(__file__).parent.parent
CLASSIFICATION, DETECTION = 'Image Classification', 'Object Detection'
#: The help of a benchmark's ``--record`` option.
RECORD_HELP = "write the runs into the methods' metafiles, for the docs' tables"
#: The commit whose code a run used.
MEASURED_AT = 'Measured At Commit'
#: Where that is not known: the commit that first gave the scores, soon after the run.
RECORDED_IN = 'Recorded In Commit'


class Run(NamedTuple):
    """One run of a shipped config.

    Attributes:
        name: Unique among all methods. The docs' tables refer to the run by it.
        config: The config's path under ``configs/``, whose folder holds the record.
        metrics: Scores in percent. Those that are None are left out.
        details: Further metadata, such as ``Options``, ``Draws`` and ``Seconds``.
    """

    name: str
    config: str
    task: str
    dataset: str
    metrics: Mapping[str, float | None]
    details: Mapping[str, Any]


def read_metafiles(root: Path = ROOT) -> list[dict[str, Any]]:
    """The content of each metafile that ``model-index.yml`` lists, in its order."""
    return [_read(root / path) for path in _read(root / 'model-index.yml')['Import']]


def record(run: Run, provenance: Mapping[str, str], root: Path = ROOT) -> None:
    """Add a run to its method's metafile, or replace the run that has its name.

    Args:
        provenance: The hardware and the commit, as metadata.

    Raises:
        FileNotFoundError: The config's folder has no metafile.
    """
    path = (root / 'configs' / run.config).with_name('metafile.yml')
    metafile = _read(path)
    metrics = {name: round(score, 2) for name, score in run.metrics.items() if score is not None}
    entry = {
        'Name': run.name,
        'In Collection': metafile['Collections'][0]['Name'],
        'Config': f'configs/{run.config}',
        'Metadata': {**{key: value for key, value in run.details.items() if value}, **provenance},
        'Results': [{'Task': run.task, 'Dataset': run.dataset, 'Metrics': metrics}],
    }
    models = {model['Name']: model for model in metafile['Models']}
    # JSON turns tuples and NumPy's floats into plain data.
    models[run.name] = json.loads(json.dumps(entry))
    metafile['Models'] = list(models.values())
    path.write_text(
        yaml.safe_dump(
            metafile, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
        ),
        'utf-8',
    )


class Recorder:
    """Records the runs of one benchmark command, with its hardware and the current commit.

    Raises:
        SystemExit: The Python files differ from the commit, which would then not describe the runs.
    """

    def __init__(self, hardware: str, root: Path = ROOT) -> None:
        def git(*arguments: str) -> str:
            return subprocess.check_output(['git', '-C', root, *arguments], text=True).rstrip()

        if changed := git('status', '--porcelain', '--untracked-files=no', '--', '*.py'):
            raise SystemExit(f'--record stores the commit. Commit these changes first:\n{changed}')
        self.commit = git('rev-parse', '--short', 'HEAD')
        self.hardware, self.root = hardware, root

    def folder(self, out: Path) -> Path:
        """Where to train. Finished runs are reused, and those of other commits must not be."""
        return out / self.commit

    def __call__(self, run: Run) -> None:
        record(run, {'Training Resources': self.hardware, MEASURED_AT: self.commit}, self.root)


def _read(path: Path) -> dict[str, Any]:
    return yaml.safe_load(path.read_text('utf-8'))
