"""glibc hands each large tensor back to the kernel, which zeroes it again for the next step.

Only a program that owns its process changes that, by calling ``keep_freed_memory``.
"""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# The options of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_tuned = False


def _call_glibc(function: str, *arguments: int) -> None:
    if platform.libc_ver()[0] == 'glibc':
        getattr(ctypes.CDLL(None), function)(*arguments)


def keep_freed_memory() -> None:
    """From now on, keep blocks of up to 32 MB, and 256 MB of them at the heap's end."""
    global _tuned
    _tuned = True
    _call_glibc('mallopt', _MMAP_THRESHOLD, 32 << 20)
    _call_glibc('mallopt', _MMAP_MAX, 65536)
    _call_glibc('mallopt', _TRIM_THRESHOLD, 256 << 20)


@contextmanager
def all_freed_memory_kept() -> Iterator[None]:
    """For training, whose every step frees gigabytes. They are handed back at the end.

    This does nothing unless the program has called ``keep_freed_memory``.
    """
    if not _tuned:
        yield
        return
    _call_glibc('mallopt', _MMAP_MAX, 0)
    _call_glibc('mallopt', _TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        keep_freed_memory()
        _call_glibc('malloc_trim', 0)
