"""Which classes arrive in which phase."""

from __future__ import annotations

import random
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from sar_mm.errors import ConfigError

MAX_CLASSES = 1000
_DASHES = re.compile('[\u2010-\u2015\u2212]')
#: Punctuation that is no separator: a decimal point, a minus sign, a prime, and # % * ?.
_SIGNS = re.compile(r"(?:^|(?<=\d))\.(?=\d)|(?:^|(?<=\())-(?=\d)|(?<!['′-])['′-]+(?=\)?$)|[#%*?]")


@lru_cache(maxsize=1 << 14)
def class_key(name: str) -> str:
    """What identifies a class: its name without case, spaces or separating punctuation.

    ``BRDM_2`` and ``brdm-2`` are one class. Signs that carry meaning are kept, so ``A+``, ``A-``
    and ``A`` are three classes, and ``1.5t`` and ``15t`` are two.
    """
    folded = unicodedata.normalize('NFKC', name).casefold().strip()
    if not any(map(_is_alphanumeric, folded)):
        return folded
    text = _DASHES.sub('-', folded).replace(',', '.')
    signs = {index for match in _SIGNS.finditer(text) for index in range(*match.span())}
    return ''.join(
        character
        for index, character in enumerate(text)
        if index in signs
        or _is_alphanumeric(character)
        or unicodedata.category(character) in ('Sm', 'Sc', 'So')
    )


def _is_alphanumeric(character: str) -> bool:
    # Marks count because many scripts write their vowels with them.
    return unicodedata.category(character)[0] in 'LNM'


class Protocol:
    """An ordered list of phases, each a list of names. It alone decides output indices."""

    def __init__(self, phases: Iterable[Sequence[str]]) -> None:
        self.phases: list[list[str]] = []
        self._indices: dict[str, int] = {}
        for names in phases:
            if not isinstance(names, (list, tuple)):
                raise ConfigError(f'A phase is a list of class names, not {names!r}.')
            for name in names:
                self._add(name)
            self.phases.append(list(names))
        if not self.phases or not self.phases[0]:
            raise ConfigError('The first phase must name at least one class.')

    def _add(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ConfigError(f'A class name is text that is not empty, not {name!r}.')
        if name in self:
            raise ConfigError(f'The class {name!r} appears twice in the phases.')
        if len(self._indices) == MAX_CLASSES:
            raise ConfigError(f'A model holds at most {MAX_CLASSES} classes.')
        self._indices[class_key(name)] = len(self._indices)

    def __len__(self) -> int:
        return len(self.phases)

    def __contains__(self, name: str) -> bool:
        return class_key(name) in self._indices

    def __repr__(self) -> str:
        return ' | '.join(', '.join(names) for names in self.phases)

    @property
    def classes(self) -> list[str]:
        """Every class, in output order."""
        return [name for names in self.phases for name in names]

    @property
    def new(self) -> list[str]:
        """The last phase's classes: none, if it only brings more examples of known ones."""
        return self.phases[-1]

    @property
    def old(self) -> list[str]:
        return [name for names in self.phases[:-1] for name in names]

    @property
    def sizes(self) -> list[int]:
        return [len(names) for names in self.phases]

    def index(self, name: str) -> int:
        """The output index of a class, however it is spelled."""
        return self._indices[class_key(name)]

    def first(self, count: int) -> Protocol:
        return Protocol(self.phases[:count])

    def starts_with(self, other: Protocol) -> bool:
        def keys(protocol: Protocol) -> list[list[str]]:
            return [[class_key(name) for name in names] for names in protocol.phases]

        return keys(self)[: len(other)] == keys(other)

    def shuffled(self, seed: int) -> Protocol:
        """Another class order with the same phase sizes."""
        names = iter(random.Random(seed).sample(self.classes, len(self._indices)))
        return Protocol([list(islice(names, size)) for size in self.sizes])
