"""The jobs, with their keywords' help."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from . import _options
from ._dataset import Dataset
from ._errors import Error
from ._job import Job, Statistics
from ._results import Result, result_of
from ._values import PATH_TYPES, Input, Path, Paths

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _start(
    type: str, inputs: Sequence[Input], output: Paths | None, options: Mapping[str, Any]
) -> Result:
    if isinstance(output, Sequence) and not output:
        raise Error("output= is empty")
    job = Job(type, inputs, {**options, "output": output})
    return result_of(job, options) if output is None and not options.get("check") else job.run()


@overload
def sort(*inputs: Input, output: Paths, **options: Unpack[_options.SortOptions]) -> Statistics: ...
@overload
def sort(
    *inputs: Input, output: None = None, **options: Unpack[_options.SortOptions]
) -> Result: ...
def sort(
    *inputs: Input, output: Paths | None = None, **options: Unpack[_options.SortOptions]
) -> Result:
    """Puts the records of all inputs in order. Equal keys of `by` keep their input order.

    faro.sort("events/", by=["country", "ts:r"], output="sorted.parquet", memory="4G")
    """
    return _start("sort", inputs, output, options)


@overload
def shuf(*inputs: Input, output: Paths, **options: Unpack[_options.ShufOptions]) -> Statistics: ...
@overload
def shuf(
    *inputs: Input, output: None = None, **options: Unpack[_options.ShufOptions]
) -> Result: ...
def shuf(
    *inputs: Input, output: Paths | None = None, **options: Unpack[_options.ShufOptions]
) -> Result:
    """Puts the records of all inputs in a uniformly random order.

    faro.shuf("crawl/", seed=7, split={"train": 98, "valid": 2}, output="corpus")
    """
    return _start("shuf", inputs, output, options)


@overload
def uniq(*inputs: Input, output: Paths, **options: Unpack[_options.UniqOptions]) -> Statistics: ...
@overload
def uniq(
    *inputs: Input, output: None = None, **options: Unpack[_options.UniqOptions]
) -> Result: ...
def uniq(
    *inputs: Input, output: Paths | None = None, **options: Unpack[_options.UniqOptions]
) -> Result:
    """Keeps the first record of each key, in input order. The input need not be sorted.

    faro.uniq("crawl/", by="text", output="clean.jsonl.zst")
    """
    return _start("uniq", inputs, output, options)


@overload
def reduce(
    *inputs: Input, output: Path, **options: Unpack[_options.ReduceOptions]
) -> Statistics: ...
@overload
def reduce(
    *inputs: Input, output: None = None, **options: Unpack[_options.ReduceOptions]
) -> Result: ...
def reduce(
    *inputs: Input, output: Path | None = None, **options: Unpack[_options.ReduceOptions]
) -> Result:
    """Makes one row for each key: its columns, then the aggregates in the keywords' order.

    faro.reduce("orders.csv", by="status", count=True, sum=["amount", "tax"])
    """
    return _start("reduce", inputs, output, options)


@overload
def join(
    left: Input, right: Input, /, *, output: Path, **options: Unpack[_options.JoinOptions]
) -> Statistics: ...
@overload
def join(
    left: Input, right: Input, /, *, output: None = None, **options: Unpack[_options.JoinOptions]
) -> Result: ...
def join(
    left: Input,
    right: Input,
    /,
    *,
    output: Path | None = None,
    **options: Unpack[_options.JoinOptions],
) -> Result:
    """Matches the rows of two inputs on a key. Neither need be sorted.

    faro.join("orders.csv", "customers.csv", by="customer_id", how="left")
    """
    if any(isinstance(side, (list, tuple)) and len(side) != 1 for side in (left, right)):
        raise Error("each side of a join is one input; for several files, name their directory")
    return _start("join", [left, right], output, options)


def partition(
    *inputs: Input, output: Paths, **options: Unpack[_options.PartitionOptions]
) -> Dataset:
    """Writes a dataset in which all records with one key are in one partition.

    faro.partition(reader, by="user_id", partitions=200, output="out").read(17)
    """
    statistics = Job("partition", inputs, {**options, "output": output}).run()
    dataset = Dataset(output if isinstance(output, PATH_TYPES) else output[0])
    dataset.statistics = statistics
    return dataset


def mapreduce(
    *inputs: Input, output: Paths, **options: Unpack[_options.MapreduceOptions]
) -> Statistics:
    """Runs shell commands around a shuffle, as Hadoop Streaming does.

    faro.mapreduce("logs/", mapper="./map.py", reducer="./reduce.py", partitions=16, output="out")
    """
    return Job("mapreduce", inputs, {**options, "output": output}).run()


def _keyword_help(keyword: str, argument: str, help: str) -> str:
    help = re.sub(r"--([a-z0-9-]+)", lambda flag: flag[1].replace("-", "_") + "=", help)
    help = help.replace(" -o ", " output= ").replace("the whole process", "the job")
    help = re.sub("may be repeated|repeat it|(?<=, )repeated", "give a list", help)
    return textwrap.fill(
        f"{keyword}={argument or True}: {help}", 88, initial_indent="  ", subsequent_indent="      "
    )


def _list_keywords(job: Callable[..., object]) -> None:
    rows = _options.OPTIONS[job.__name__].items()
    lines = [_keyword_help(keyword, row.argument, row.help) for keyword, row in rows]
    lines.append("  progress=True|False|FUNCTION: show it, or call FUNCTION with a Progress")
    job.__doc__ = "\n".join([inspect.getdoc(job) or "", "", "Keywords:", *lines])


for _job in sort, shuf, uniq, reduce, join, partition, mapreduce:
    _list_keywords(_job)
