"""For mypy, in `make lint`. It reports an `ignore` that no error needs, so each is a check."""

from pathlib import Path

import faro

records: int = faro.sort(["a", Path("b")], by=["x", 2], memory=1 << 30, output="c")["records_out"]
parts: faro.Dataset = faro.partition("a", partitions=4, output="c", progress=print)
stream: faro.Stream = faro.shuf(parts, split={"train": 9, "test": 1})
faro.join(stream, "b", by="x", how="left", sorted=True)

faro.sort("a", bye="x")  # type: ignore[call-overload]
faro.uniq("a", last="yes")  # type: ignore[call-overload]
faro.partition("a", partitions=4)  # type: ignore[call-arg]
