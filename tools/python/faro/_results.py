"""The results of a job that has no output: typed rows as a Stream, and text as Records."""

import threading
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from . import _native
from ._errors import Error
from ._job import Job, Statistics

Self = TypeVar("Self", bound="_Result")
# A Stream or Records. The input's format decides, which a type checker cannot know.
Result: TypeAlias = Any


class _Result:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._lock = threading.RLock()

    @property
    def statistics(self) -> Statistics | None:
        """What the job did, once all of the result has been read."""
        return self._job.statistics

    def close(self) -> None:
        """Stops the job, and frees its memory and scratch files. So does dropping the object."""
        self._job.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _locked(self) -> threading.RLock:
        self._job.check_process()  # a forked child may have inherited the lock held
        return self._lock


class Records(_Result):
    """An iterator over a job's records, each as bytes with its line end."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._records: Iterator[bytes] = iter(())
        self._header: bytes | None = None

    @property
    def header(self) -> bytes:
        """The comments and column names that go above the records. Asking starts the job."""
        with self._locked():
            if self._header is None:
                self._job.call(self._fetch)
            return self._header or b""

    def __iter__(self) -> "Records":
        return self

    def __next__(self) -> bytes:
        for record in self._records:
            return record
        with self._locked():
            while True:
                for record in self._records:
                    return record
                if self.statistics:
                    raise StopIteration
                self._job.call(self._fetch)

    def _fetch(self) -> None:
        job = self._job
        records = job.wait(job.native.next_records)
        job.reporter.stop_drawing()
        if self._header is None:
            self._header = job.native.header()
        self._records = iter(records)
        if not records:
            job.finish()


class Stream(_Result):
    """A job's rows, for anything that reads Arrow streams. They can be read once.

    pyarrow.table(stream), polars.DataFrame(stream), pandas.DataFrame.from_arrow(stream) and
    duckdb.sql("FROM stream") take all rows. pyarrow.RecordBatchReader.from_stream(stream) takes a
    batch at a time.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._first: list[object | None] = []  # a batch that no consumer has taken yet
        self._claimed = False

    def __arrow_c_schema__(self) -> object:
        with self._locked():
            if not self._job.close.alive:
                self._check_unclaimed()
            return self._job.call(self._job.native.schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Most of the work comes before the first batch. Waiting for it here lets a failure or
        # Ctrl-C reach the program as it is, rather than as an error of the consumer's.
        with self._locked():
            self._check_unclaimed()
            if not self._first:
                self._first.append(self._job.wait(self._job.native.next_batch))
                self._job.reporter.stop_drawing()
        return _native.export_stream(_Export(self))

    def close(self) -> None:
        """Stops the job, and frees its memory and scratch files. So does dropping the object."""
        super().close()
        self._first.clear()

    def _check_unclaimed(self) -> None:
        if self._claimed:
            raise Error("this stream has been read already; keep its rows, or run the job again")

    def _claim(self) -> None:
        with self._locked():
            self._check_unclaimed()
            self._claimed = True

    def _next_batch(self) -> object | None:
        with self._locked():
            job = self._job
            if job.statistics:
                return None
            batch = self._first.pop() if self._first else job.wait(job.native.next_batch)
            if batch is None:
                job.finish()
            return batch


class _Export:
    """One consumer's view of a Stream. DuckDB takes several, and reads rows from only one."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._reads = False

    def schema(self) -> object:
        return self._stream.__arrow_c_schema__()

    def next_batch(self) -> object | None:
        if not self._reads:
            self._stream._claim()
            self._reads = True
        return self._stream._next_batch()

    def close(self) -> None:
        if self._reads:
            self._stream.close()


def result_of(job: Job, keywords: Mapping[str, object]) -> Stream | Records:
    if keywords.get("resume"):
        raise Error("resume= needs output=")
    if keywords.get("output_format") not in (None, "parquet"):
        job.wait(job.native.plan)
        return Records(job)
    return Stream(job) if job.wait(job.native.open_stream) else Records(job)
