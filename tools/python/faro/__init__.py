"""Sorts, shuffles, partitions, groups and joins more data than fits in memory.

    faro.sort("events/", by="country,ts", output="sorted.parquet", memory="4G")
    table = pyarrow.table(faro.sort(reader, by=["country", "ts:r"]))

An input is a path, a list of paths, or anything with __arrow_c_stream__, such as a table or a data
frame. Keywords are the faro command's long options, with _ for -. With `output`, a job runs to its
end and returns its statistics. Without, it returns a Stream of typed rows, or the Records of text.
"""

from ._dataset import Dataset
from ._errors import Error, Warning
from ._jobs import join, mapreduce, partition, reduce, shuf, sort, uniq
from ._native import version as __version__
from ._progress import Progress
from ._results import Records, Stream

__all__ = [
    "Dataset",
    "Error",
    "Progress",
    "Records",
    "Stream",
    "Warning",
    "__version__",
    "join",
    "mapreduce",
    "partition",
    "reduce",
    "shuf",
    "sort",
    "uniq",
]

# Tracebacks, help() and pickles then use the public names.
for _public in Dataset, Error, Progress, Records, Stream, Warning:
    _public.__module__ = __name__
