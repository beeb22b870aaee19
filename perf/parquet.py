"""Writes and checks the benchmarks' Parquet files. It needs DuckDB, pyarrow and NumPy.

parquet.py items ROWS SEED FILE      a table in the shape of TPC-H's lineitem
parquet.py documents FILE            the JSON Lines on standard input
parquet.py digest PATH [COLUMN]...   as perf/digest.c, for a file or a folder in that order
"""

import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.json
import pyarrow.parquet as pq

# Rows in a row group: pyarrow's default for items, and about 128 MB of documents.
ITEM_GROUP_ROWS = 1 << 20
DOCUMENT_GROUP_ROWS = 1 << 16

WORDS = """furiously slyly carefully blithely quickly fluffily evenly boldly final regular ironic
special pending express unusual silent even bold packages requests accounts deposits foxes ideas
theodolites instructions dependencies excuses platelets asymptotes courts dolphins sleep wake are
cajole haggle nag use boost affix detect integrate about above according across after against
along the"""


def write_items(rows: int, seed: int, path: str) -> None:
    def draw(salt: str, bound: int, of: str = "i") -> str:
        return f"(hash(hash({of}, {seed}), '{salt}') % {bound})::BIGINT"

    def one_of(salt: str, values: list[str]) -> str:
        return f"{values}[1 + {draw(salt, len(values))}]"

    ordered = f"DATE '1992-01-01' + {draw('order', 2406, 'i // 4')}::INTEGER"
    shipped = f"{ordered} + 1 + {draw('ship', 121)}::INTEGER"
    quantity, part = f"(1 + {draw('quantity', 50)})", f"(1 + {draw('part', rows // 30 + 1)})"
    words = WORDS.split()
    comment = f"concat_ws(' ', {', '.join(one_of(f'word{n}', words) for n in range(7))})"
    instructions = ["DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"]
    modes = ["REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"]
    query = f"""SELECT
        1 + i // 4 * 4 AS orderkey, {part} AS partkey,
        1 + {draw("supplier", rows // 600 + 1)} AS suppkey, (1 + i % 4)::INTEGER AS linenumber,
        {quantity}::DECIMAL(15, 2) AS quantity,
        ({quantity} * (90000 + {part} % 120000) * 0.01)::DECIMAL(15, 2) AS extendedprice,
        ({draw("discount", 11)} * 0.01)::DECIMAL(15, 2) AS discount,
        ({draw("tax", 9)} * 0.01)::DECIMAL(15, 2) AS tax,
        {one_of("flag", ["A", "N", "R"])} AS returnflag,
        {one_of("status", ["F", "O"])} AS linestatus,
        {shipped} AS shipdate, {ordered} + 30 + {draw("commit", 61)}::INTEGER AS commitdate,
        {shipped} + 1 + {draw("receipt", 30)}::INTEGER AS receiptdate,
        {one_of("instruction", instructions)} AS shipinstruct, {one_of("mode", modes)} AS shipmode,
        left({comment}, 10 + {draw("length", 34)}) AS comment
        FROM range({rows}) AS numbers(i)"""
    table = duckdb.sql(query).to_arrow_table()
    pq.write_table(table, path, row_group_size=ITEM_GROUP_ROWS, store_decimal_as_integer=True)


def write_documents(path: str) -> None:
    table = pyarrow.json.read_json(sys.stdin.buffer)
    pq.write_table(table, path, row_group_size=DOCUMENT_GROUP_ROWS)


def digest(path: Path, order: list[str]) -> None:
    files = sorted(str(each) for each in path.rglob("*.parquet")) if path.is_dir() else [str(path)]
    columns = ", ".join(["hash(*COLUMNS(*)) AS hash", *order])
    table = duckdb.read_parquet(files, hive_partitioning=False).select(columns).fetchnumpy()
    hashes = table["hash"]
    ordered = (hashes * np.arange(1, len(hashes) + 1, dtype=np.uint64)).sum()
    descends = np.zeros(max(len(hashes) - 1, 0), dtype=bool)
    for name in reversed(order):
        before, after = table[name][:-1], table[name][1:]
        descends = (before > after) | ((before == after) & descends)
    print(len(hashes), 0, hashes.sum(), ordered, descends.sum())


def main() -> None:
    match sys.argv[1:]:
        case ["items", rows, seed, path]:
            write_items(int(rows), int(seed), path)
        case ["documents", path]:
            write_documents(path)
        case ["digest", path, *order]:
            digest(Path(path), order)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
