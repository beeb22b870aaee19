"""read_files.py KIND [NUMBER]...: writes files for read_test.c into the working directory.

NAME.rows is what faro must make of NAME.parquet, or NAME.error is what it must say.
"""

import os
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import read_handmade
from random_tables import random_table, write_randomly
from read_expected import rows_of


def expect(name: str, table: pa.Table | None = None) -> None:
    Path(f"{name}.rows").write_bytes(rows_of(f"{name}.parquet", table))


def random_files(count: int, first_seed: int = 0) -> None:
    for seed in range(first_seed, first_seed + count):
        rng = random.Random(seed)
        table = random_table(rng, rng.choice([0, 1, 300, 1500, 1500]))
        write_randomly(rng, table, f"seed{seed}.parquet")
        expect(f"seed{seed}")


def peers() -> None:
    import duckdb
    import polars

    table = random_table(random.Random(1), 1500, columns=16, depth=2)
    names = [field.name for field in table.schema if "decimal256" not in str(field.type)]
    table = table.select(names).append_column("nothing", pa.nulls(len(table)))
    for version in ["V1", "V2"]:
        duckdb.from_arrow(table).query(
            "t", f"COPY t TO 'duckdb{version}.parquet' (PARQUET_VERSION {version})"
        )
        expect(f"duckdb{version}")
    polars.from_arrow(table).write_parquet("polars.parquet", data_page_size=999, row_group_size=900)
    expect("polars")


def odd() -> None:
    for name, data in read_handmade.ODD_FILES.items():
        Path(f"{name}.parquet").write_bytes(data)
        expect(name, pa.table({"x": [7, None, 8]}))
    Path("spanning.parquet").write_bytes(read_handmade.SPANNING_ROWS)
    expect("spanning")
    pq.ParquetWriter("no_groups.parquet", pa.schema({"x": pa.int32()})).close()
    expect("no_groups")
    # Far longer than the footer suggests, and some longer than a chunk.
    texts = pa.array(["a"] * 400 + ["b" * 300_000] * 8 + ["c"] * 3000 + ["d" * 3000] * 300)
    lists = pa.array([[text] * 2 for text in texts.to_pylist()])
    pq.write_table(pa.table({"text": texts, "list": lists}), "long.parquet", row_group_size=1000)
    expect("long")


def bad() -> None:
    for number, (message, data) in enumerate(read_handmade.BAD_FILES):
        Path(f"bad{number}.parquet").write_bytes(data)
        Path(f"bad{number}.error").write_text(f"bad{number}.parquet: {message}")


def wide() -> None:
    """Its dictionaries take over 40 MB, though only 400 of their entries are used."""
    rng = random.Random(1)
    entries = pa.array([f"{i:01000}" for i in range(400)] + [str(i) for i in range(400)])
    columns = {"list": pa.array([[i] * (i % 3) for i in range(700)])}
    for i in range(110):
        codes = pa.array([rng.randrange(400, 800) for _ in range(700)], pa.int32())
        columns[f"c{i}"] = pa.DictionaryArray.from_arrays(codes, entries)
    pq.write_table(pa.table(columns), "wide.parquet", store_schema=False, row_group_size=500)
    expect("wide")


def write(path: str, **columns: object) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    pq.write_table(pa.table(columns), path)


def folders() -> None:
    write("lake/year=-1/city=a%2Fb%3D/zip=7/0.parquet", x=[1, 2])
    write("lake/year=2024/city=__HIVE_DEFAULT_PARTITION__/more/zip=007/0.parquet", x=[3])
    write("lake/year=2024/city=z/zip=1/empty.parquet", x=pa.array([], pa.int64()))
    write("lake/year=__HIVE_DEFAULT_PARTITION__/city=100%/zip=/no_suffix", x=[4])
    Path("lake/_SUCCESS").touch()
    cities, zips = ["a/b=", "a/b=", None, "100%"], ["7", "7", "007", ""]
    write("lake.parquet", x=[1, 2, 3, 4], year=[-1, -1, 2024, None], city=cities, zip=zips)
    expect("lake")
    write("narrow.parquet", year=[-1, -1, 2024, None], zip=zips)
    expect("narrow")
    write("own/x=9/0.parquet", x=[1])
    write("own.parquet", x=[1])
    expect("own")
    write("uneven/a=1/0.parquet", x=[1])
    write("uneven/b=1/0.parquet", x=[1])
    write("int32.parquet", x=pa.array([1], pa.int32()))
    write("renamed.parquet", y=[1])
    write("more.parquet", x=[1], y=[1])

    table = random_table(random.Random(2), 2000, columns=3, depth=1)
    os.mkdir("many")
    for i in range(40):
        part = table.slice(i * 50, 50)
        pq.write_table(part, f"many/{i:02}.parquet", use_compliant_nested_type=i % 2 == 0)
    pq.write_table(table, "many.parquet", row_group_size=700)
    expect("many")


KINDS = {"random": random_files, "peers": peers, "odd": odd, "bad": bad}
KINDS |= {"wide": wide, "folders": folders}

if __name__ == "__main__":
    KINDS[sys.argv[1]](*map(int, sys.argv[2:]))
