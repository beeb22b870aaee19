"""One job of the library, and the waiting for it.

A call that may take long runs on a thread of its own. The caller's thread stays in Python, where
it can take a signal, report progress and issue warnings.
"""

import _thread
import difflib
import json
import os
import re
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from . import _native
from ._errors import Error, caller_level, error_of, warn
from ._foreign_threads import unseen_interrupts
from ._options import OPTIONS
from ._progress import Progress, Reporter
from ._values import PATH_TYPES, arguments, path_bytes

Statistics: TypeAlias = dict[str, Any]
T = TypeVar("T")

_TICK_SECONDS = 0.1
# How long to wait for a cancelled job before leaving it to end in the background. The shorter time
# is for one that may be blocked, in the caller's Arrow stream or in opening a pipe.
_CLEAN_UP_SECONDS = 30
_BLOCKED_SECONDS = 0.5


class _Call(Generic[T]):
    """Runs a function on a new thread. Unlike threading.Thread, it is safe in a finalizer."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._running = _thread.allocate_lock()
        self._running.acquire()
        try:
            _thread.start_new_thread(self._run, (function,))
        except RuntimeError:  # there are no more threads, or the interpreter is exiting
            self._run(function)

    def _run(self, function: Callable[[], T]) -> None:
        try:
            self._result = function()
        except BaseException as error:
            self._error = error
        self._running.release()

    def wait(self, seconds: float) -> bool:
        ended = self._running.acquire(timeout=seconds)
        if ended:
            self._running.release()
        return ended

    def result(self) -> T:
        if self._error:
            raise self._error
        return self._result


class _Closer:
    """All that closing a job takes, apart from the Job so that it can outlast it."""

    def __init__(self, native: _native.Job) -> None:
        self._native = native
        self.owner = os.getpid()
        self.has_producer = False
        self.running: _Call[Any] | None = None

    def __call__(self) -> None:
        if self.owner != os.getpid():
            return
        has_begun = Progress(*self._native.progress()).phase is not None
        seconds = _CLEAN_UP_SECONDS if has_begun and not self.has_producer else _BLOCKED_SECONDS
        deadline = time.monotonic() + seconds
        for call in filter(None, [_Call(self._native.close), self.running]):
            call.wait(max(deadline - time.monotonic(), 0))


def _flattened(inputs: object) -> list[object]:
    if isinstance(inputs, (list, tuple)):
        return [source for item in inputs for source in _flattened(item)]
    return [inputs]


def _remedy(source: object) -> str:
    """For Polars' lazy frames, and pyarrow's datasets and scanners."""
    for calls in "collect_batches()", "to_reader()", "scanner().to_reader()":
        if hasattr(source, calls.partition("(")[0]):
            return f"; give its {calls}"
    return ""


class Job:
    """Any failure or interruption closes it, as do the loss of the last reference and exit."""

    def __init__(self, type: str, inputs: Sequence[object], keywords: Mapping[str, object]) -> None:
        self.native = _native.Job(type)
        self.statistics: Statistics | None = None
        self.reporter = Reporter(keywords.get("progress"))
        self._type = type
        self._failure = ("the stream has been closed", "cancelled")
        self._tick_due = time.monotonic() + _TICK_SECONDS
        self._closer = _Closer(self.native)
        self.close = weakref.finalize(self, self._closer)
        try:
            for keyword, value in keywords.items():
                if keyword != "progress":
                    self._set(keyword, value)
            sources = _flattened(inputs)
            for number, source in enumerate(sources, 1):
                self._add(source, f" (input {number})" if len(sources) > 1 else "")
        except BaseException:
            self.close()
            raise

    def _set(self, keyword: str, value: object) -> None:
        options = OPTIONS[self._type]
        if keyword not in options:
            near = difflib.get_close_matches(keyword, options, 1, 0.7)
            remedy = f"try {near[0]}=" if near else "help() lists them"
            function = "read()" if self._type == "cat" else self._type
            raise Error(f"{function} has no keyword {keyword}=; {remedy}")
        if keyword == "header" and value is False:
            self.native.set("no-header")
        name = keyword.replace("_", "-")
        try:
            for text in [] if value is None else arguments(keyword, options[keyword], value):
                self.native.set(name, *([] if text is None else [text]))
        except _native.Failure as failure:
            status, message = failure.args
            cause = self._worded(message).removeprefix(f'"{name}": ')
            raise error_of(status, f"{keyword}={value!r}: {cause}") from None

    def _add(self, source: object, place: str) -> None:
        if isinstance(source, PATH_TYPES):
            self.call(self.native.add_path, path_bytes(source))
        elif hasattr(source, "__arrow_c_stream__"):
            self._closer.has_producer = True
            name = f"the {type(source).__name__}{place}"
            self.call(self.native.add_stream, source.__arrow_c_stream__(), name)
        else:
            raise Error(
                "an input is a path, an object with __arrow_c_stream__ or a list of those, "
                f"not {type(source).__name__}{_remedy(source)}"
            )

    def _worded(self, message: bytes) -> str:
        """The library does not know which keywords are flags, and quotes as for a shell."""
        flags = "|".join(key for key, row in OPTIONS[self._type].items() if row.type == "Flag")
        text = message.decode(errors="backslashreplace")
        text = re.sub(r"(?<![^ (])no_header=(?![^ ,;:.)])", "header=False", text)
        text = re.sub(rf"(?<![^ (])({flags})=(?![^ ,;:.)])", r"\1=True", text)
        return re.sub(r"""(?<=\w=)"\$?('[^']*'|"[^"]*")"(?=[ ,;]|$)""", r"\1", text)

    def check_process(self) -> None:
        if self._closer.owner != os.getpid():
            raise Error("a stream cannot be read after a fork; start the job in this process")

    def call(self, function: Callable[..., T], *values: object) -> T:
        """Makes a call that does not take long."""
        self.check_process()
        if not self.close.alive:
            raise Error(*self._failure)
        try:
            return function(*values)
        except _native.Failure as failure:
            error = error_of(failure.args[0], self._worded(failure.args[1]))
            self._fail(str(error), error.kind)
            raise error from None
        except BaseException:
            self._fail("the job was interrupted", "cancelled")
            raise

    def _fail(self, message: str, kind: str) -> None:
        if self.close.alive:
            self._failure = (message, kind)
            self.close()

    def wait(self, function: Callable[[], T]) -> T:
        """Makes a call that may take long."""
        return self.call(lambda: self._watch(function))

    def _watch(self, function: Callable[[], T]) -> T:
        try:
            with unseen_interrupts(caller_level() is None) as interrupted:
                call = _Call(function)
                self._closer.running = call
                while not call.wait(_TICK_SECONDS):
                    if interrupted():
                        raise Error("the job was interrupted", "cancelled")
                    self._tick()
            if time.monotonic() >= self._tick_due:
                self._tick()
        finally:
            self.reporter.erase()
        self._closer.running = None
        self._issue_warnings()
        return call.result()

    def _tick(self) -> None:
        self._tick_due = time.monotonic() + _TICK_SECONDS
        self._issue_warnings()
        self.reporter.show(Progress(*self.native.progress()))

    def _issue_warnings(self) -> None:
        for message in self.native.take_warnings():
            self.reporter.erase()
            warn(self._worded(message))

    def finish(self) -> Statistics:
        """For a job that has come to its end."""
        self.reporter.stop_drawing()
        self.call(self._tick)
        statistics: Statistics = json.loads(self.call(self.native.statistics))
        self.statistics = statistics
        self.close()
        return statistics

    def run(self) -> Statistics:
        self.wait(self.native.run)
        return self.finish()
