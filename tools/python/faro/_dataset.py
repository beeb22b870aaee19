"""Reads what partition() wrote."""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error, error_of
from ._job import Job, Statistics
from ._options import CatOptions
from ._results import Result, result_of
from ._values import Path, path_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Dataset:
    """A directory of partitions, from partition() or the faro command.

    It is also a path, so it can be a job's input, and it can be pickled for another process.
    """

    path: str
    partitions: int
    records: int
    bytes: int
    statistics: Statistics | None = None  # of the job, if partition() returned this object

    def __init__(self, path: Path) -> None:
        self.path = os.path.join(os.getcwd(), os.fsdecode(path))
        try:
            found = _native.describe_dataset(path_bytes(path))
        except _native.Failure as failure:
            status, message = failure.args
            raise error_of(status, message.decode(errors="backslashreplace")) from None
        self.partitions, self.records, self.bytes = found

    def read(
        self, partition: int | range | None = None, /, **options: Unpack[CatOptions]
    ) -> Result:
        """Returns one partition, a range of them, or all: a Stream of rows, or Records of text.

        The keywords are select, output_format, memory, parallel, temporary_directory, io, direct
        and progress, as for any job.
        """
        keywords: dict[str, object] = dict(options)
        if "partitions" in keywords:
            raise Error("give read() the partition, or a range, without a keyword")
        if isinstance(partition, range):
            if not partition or partition.step != 1:
                raise Error(f"{partition} is empty, or has a step")
            keywords["partitions"] = f"{partition[0]}-{partition[-1]}"
        elif partition is not None:
            keywords["partitions"] = operator.index(partition)
        return result_of(Job("cat", [self.path], keywords), keywords)

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"<faro.Dataset {self.path!r}: {self.partitions} partitions, {self.records} records>"
