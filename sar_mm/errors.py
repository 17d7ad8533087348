"""The errors that a user can cause and put right."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any

#: What a constructor raises when it refuses its arguments.
MISTAKES = (KeyError, TypeError, ValueError, AssertionError)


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


def is_user_module(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a plug-in, and not of sar-mm, a library or a config."""
    package, path = namespace.get('__name__', '').partition('.')[0], namespace.get('__file__')
    is_known = package in ('', 'sar_mm') or package in sys.stdlib_module_names
    return bool(path) and not is_known and '-packages' not in str(path)


def comes_from_user_code(error: BaseException | None) -> bool:
    """Whether the error, or its cause, arose in a plug-in that sar-mm called."""
    if error is None:
        return False
    frames = [frame.f_globals for frame, _ in walk_tb(error.__traceback__)]
    called = [scope for scope in frames if scope.get('__name__') != '__main__']
    return any(map(is_user_module, called)) or comes_from_user_code(error.__context__)


@contextmanager
def blame_config(problem: str, *errors: type[Exception]) -> Iterator[None]:
    """Report these errors as a ``ConfigError``. One in a user's own code keeps its traceback."""
    try:
        yield
    except errors as error:
        if comes_from_user_code(error):
            raise
        raise ConfigError(f'{problem}: {error}') from error


def building(part: str) -> Any:
    """Blame the config when a constructor refuses what it gives. Also works as a decorator."""
    return blame_config(f'The {part} cannot be built from its config', *MISTAKES)
