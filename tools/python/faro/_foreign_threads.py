"""Ctrl-C and exit, for a job that a consumer such as DuckDB waits for on a thread of its own."""

import atexit
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

from . import _native

_EXIT_SECONDS = 3
_PAUSE_SECONDS = 0.02

_exiting = threading.Event()
_threads: set[int] = set()


@contextlib.contextmanager
def unseen_interrupts(is_foreign_thread: bool) -> Iterator[Callable[[], bool]]:
    """Gives a test for Ctrl-C or exit on a consumer's thread, where Python would raise nothing."""
    if not is_foreign_thread:
        yield lambda: False
        return
    _threads.add(threading.get_ident())
    before = _native.count_interrupts()
    watches = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if watches:
        _native.watch_interrupts(True)
    try:
        yield lambda: _exiting.is_set() or (watches and _native.count_interrupts() != before)
    finally:
        if watches:
            _native.watch_interrupts(False)


@atexit.register
def _let_threads_leave() -> None:
    """A consumer's thread that stays in Python past exit never wakes, and the consumer hangs."""
    _exiting.set()
    deadline = time.monotonic() + _EXIT_SECONDS
    while _threads and time.monotonic() < deadline:
        _threads.intersection_update(sys._current_frames())
        time.sleep(_PAUSE_SECONDS)  # even after the last: its owner needs the GIL for our error
    _native.end_exports()
