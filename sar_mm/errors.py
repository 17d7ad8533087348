"""The errors that a user can cause and put right."""


class SarMMError(Exception):
    """A user's mistake. Commands print its message and no traceback."""


class DataError(SarMMError):
    """Images or annotations are missing, broken or ambiguous."""


class ConfigError(SarMMError):
    """A config or an option asks for something that cannot be done."""


class ModelFileError(SarMMError):
    """A model file cannot be opened, or does not fit the job."""


class TrainingError(SarMMError):
    """A run cannot go on."""
