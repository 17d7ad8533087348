"""The errors that a user can cause and put right."""

from collections.abc import Iterator
from contextlib import contextmanager


class SarMMError(Exception):
    """A user's mistake. Commands print its message and no traceback."""


class DataError(SarMMError):
    """Images or annotations are missing, broken or ambiguous."""


class UnreadableInputs(DataError):
    """Some files could not be read. The others' ``predictions`` were made, and written."""

    def __init__(self, message: str, predictions: list[dict[str, object]]) -> None:
        super().__init__(message)
        self.predictions = predictions


class ForgettingError(SarMMError):
    """An extended model lost more on an old class than the user allows."""


class ConfigError(SarMMError):
    """A config or an option asks for something that cannot be done."""


class ModelFileError(SarMMError):
    """A model file cannot be opened, or does not fit the job."""


class TrainingError(SarMMError):
    """A run cannot go on."""


@contextmanager
def building(part: str) -> Iterator[None]:
    """Blame the config when a constructor refuses what the config gives it."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise ConfigError(f'The {part} cannot be built from its config: {error}') from error
