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
from sar_mm.engine.checkpoints import RESUME_FILE
from sar_mm.engine.data import DATA_FILE
from sar_mm.errors import TrainingError
from sar_mm.files import PARTIAL_FILES, copy_file, file_digest, write_json

MODEL_FILE = 'model.pth'
RESULTS_FILE = 'results.json'
#: The digest of the model file, with that of the phase's file that it was made from.
PUBLISHED_FILE = '.published.json'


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

    def finished(self, phase: int, fingerprint: dict[str, str]) -> dict[str, Any] | None:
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
                self._keep(self.model(phase))
                copy_file(lender.model(phase), self.model(phase))
            barrier()
        return borrowed

    def changes(self, phase: int, fingerprint: dict[str, str]) -> list[str]:
        """What differs from the last time that the phase was trained here."""
        if not isinstance(old := self._record(phase).get('fingerprint'), dict):
            return []
        return sorted(key for key in {*old, *fingerprint} if old.get(key) != fingerprint.get(key))

    def save_model(self, saved: ModelFile, record: Mapping[str, Any]) -> dict[str, Any]:
        """Finish a phase, and give its record."""
        phase = len(saved.phases)
        if is_main_process():
            self._keep(self.model(phase))
            saved.save(self.model(phase))
        barrier()
        record = dict(record, model=file_digest(self.model(phase)))
        self.save_record(phase, record)
        if is_main_process():
            (self.folder(phase) / RESUME_FILE).unlink(missing_ok=True)
        return record

    def save_record(self, phase: int, record: Mapping[str, Any]) -> None:
        if is_main_process():
            write_json(self.folder(phase) / 'record.json', record)

    def protect(self, previous: Path | None) -> None:
        """Keep a copy of the model that this run starts from, if the run will replace it."""
        own = self.path / MODEL_FILE
        if is_main_process() and previous and own.exists() and own.samefile(previous):
            self._keep(own)

    def _record(self, phase: int) -> dict[str, Any]:
        path = self.folder(phase) / 'record.json'
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def _keep(self, model: Path) -> None:
        if model.is_file():
            copy_file(model, self.path / f'previous-{file_digest(model)[:8]}.pth')

    def publish(
        self, phase: int, results: Mapping[str, Any], restated: ModelFile | None, data: Any
    ) -> None:
        """Write the run's model and results, and where its test data is.

        Args:
            restated: The model under new evaluation settings. The phase's own file never changes,
                since later phases know it by its digest.
        """
        if is_main_process():
            own, record = self.path / MODEL_FILE, self.path / PUBLISHED_FILE
            # What an earlier run published is still in a phase's folder, or was kept from there.
            published = json.loads(record.read_bytes()) if record.is_file() else {}
            copies = [*self.path.glob(f'phase-*/{MODEL_FILE}'), *self.path.glob('previous-*.pth')]
            origin = published.get(file_digest(own)) if own.is_file() else None
            if not (origin and any(file_digest(copy) == origin for copy in copies)):
                self._keep(own)
            if restated is None:
                copy_file(self.model(phase), own)
            else:
                restated.save(own)
            write_json(record, {file_digest(own): file_digest(self.model(phase))})
            write_json(self.path / DATA_FILE, data)
            write_json(self.path / RESULTS_FILE, results)
        barrier()
