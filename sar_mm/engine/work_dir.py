"""What a run keeps on disk, and whether a finished phase can be used again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine.dist import barrier, is_main_process

from sar_mm.checkpoint import ModelFile
from sar_mm.engine.runner import RESUME_FILE
from sar_mm.errors import TrainingError
from sar_mm.files import PARTIAL_FILES, copy_file, file_digest, write_json

MODEL_FILE = 'model.pth'
RESULTS_FILE = 'results.json'
#: Rises whenever fingerprints are taken in another way.
RECORD_VERSION = 2


class WorkDir:
    """Every rank may read it; only the first writes."""

    def __init__(self, path: Path, borrow_from: Path | None = None) -> None:
        self.path, self.borrow_from = path, borrow_from

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / '.lock').acquire(0) if is_main_process() else nullcontext()
        except Timeout:
            raise TrainingError(f'Another run is using {self.path}.') from None
        with lock:
            if is_main_process():
                # Only a killed run leaves these.
                for pattern in (PARTIAL_FILES, f'phase-*/{PARTIAL_FILES}'):
                    for partial in self.path.glob(pattern):
                        partial.unlink()
            barrier()
            yield

    def folder(self, phase: int) -> Path:
        return self.path / f'phase-{phase}'

    def model(self, phase: int) -> Path:
        return self.folder(phase) / MODEL_FILE

    def finished(self, phase: int, fingerprint: str) -> dict[str, Any] | None:
        """The record of a phase, if it was trained as this one would be and is still whole."""
        record = self._record(phase)
        whole = (
            record.get('fingerprint') == fingerprint
            and self.model(phase).is_file()
            and record['model'] == file_digest(self.model(phase))
        )
        # No rank may start to rewrite the phase while another is still judging it.
        barrier()
        if whole:
            return record
        lender = self.borrow_from and WorkDir(self.borrow_from)
        borrowed = lender.finished(phase, fingerprint) if lender else None
        if lender and borrowed:
            if is_main_process():
                self._keep_if_outdated(phase)
                copy_file(lender.model(phase), self.model(phase))
            barrier()
        return borrowed

    def save_model(self, saved: ModelFile, record: Mapping[str, Any]) -> dict[str, Any]:
        """Finish a phase, and give its record."""
        phase = len(saved.phases)
        if is_main_process():
            self._keep_if_outdated(phase)
            saved.save(self.model(phase))
        barrier()
        record = dict(record, version=RECORD_VERSION, model=file_digest(self.model(phase)))
        self.save_record(phase, record)
        if is_main_process():
            (self.folder(phase) / RESUME_FILE).unlink(missing_ok=True)
        return record

    def save_record(self, phase: int, record: Mapping[str, Any]) -> None:
        if is_main_process():
            write_json(self.folder(phase) / 'record.json', record)

    def protect(self, previous: Path | None) -> None:
        """Keep a copy of the model that this run will replace, if it is the input or no run's."""
        own = self.path / MODEL_FILE
        if is_main_process() and own.exists():
            is_input = previous is not None and own.samefile(previous)
            if is_input or not any(self.path.glob('phase-*')):
                self._keep(own)

    def _record(self, phase: int) -> dict[str, Any]:
        path = self.folder(phase) / 'record.json'
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def _keep_if_outdated(self, phase: int) -> None:
        """An older record's model may be replaced although its owner has changed nothing."""
        record = self._record(phase)
        if record and record.get('version') != RECORD_VERSION and self.model(phase).is_file():
            self._keep(self.model(phase))

    def _keep(self, model: Path) -> None:
        copy_file(model, self.path / f'previous-{file_digest(model)[:8]}.pth')

    def publish(self, phase: int, results: Mapping[str, Any], restated: ModelFile | None) -> None:
        """The phase's own file is never restated, since later phases know it by its digest."""
        if is_main_process():
            if restated is None:
                copy_file(self.model(phase), self.path / MODEL_FILE)
            else:
                restated.save(self.path / MODEL_FILE)
            write_json(self.path / RESULTS_FILE, results)
        barrier()
