"""The cases of deduplicating, ranking, collating, MapReduce and Parquet."""

import shlex
from dataclasses import replace

from cases import (
    ANSWER,
    INTERVAL_COLUMNS,
    LINE_COLUMNS,
    ORDER_COLUMNS,
    POLARS_OUT,
    TABS,
    headline,
    scan,
    scan_lines,
    table,
)
from commands import INTERVAL_KEYS, Commands
from model import Case, Check, Group, Run, Workload

LOCALE = "en_US.UTF-8"
MAPPER = """awk '{ for (i = 1; i <= NF; i++) print $i "\\t1" }'"""
REDUCER = (
    """awk -F'\\t' '{ key = $1 "" } key != last { if (NR > 1) print last "\\t" sum; """
    """last = key; sum = 0 } { sum += $2 } END { if (NR) print last "\\t" sum }'"""
)
PARQUET = "format parquet, compression snappy"


def duckdb_prints(query: str, options: str) -> str:
    script = f"COPY ({query}) TO '/dev/stdout' (format csv, {options})"
    return f'"$DUCKDB" -init /dev/null -c {shlex.quote(script)}'


class Queries(Commands):
    def groups(self) -> list[Group]:
        return [
            self.uniq_documents(),
            self.uniq_words(),
            self.latest_orders(),
            self.median_orders(),
            self.top_intervals(),
            self.collate_urls(),
            self.mapreduce_words(),
            self.parquet_sort(),
            self.parquet_partition(),
            self.parquet_shuf(),
        ]

    def uniq_documents(self) -> Group:
        data = self.documents()
        check = Check("input", oracle=f"zstdcat {data.path} | awk 'NR % 5'")
        columns = {"id": "INTEGER", "url": "VARCHAR", "text": "VARCHAR"}
        rows = f"read_json('{data.path}', format='newline_delimited', columns={columns})"
        query = f"SELECT DISTINCT ON (text) * FROM {rows} ORDER BY id"
        schema = "{'id': pl.Int32, 'url': pl.String, 'text': pl.String}"
        frame = (
            f"pl.scan_ndjson('{data.path}', schema={schema})"
            ".unique('text', keep='first', maintain_order=True)"
        )
        target = headline(
            1.5,
            self.duckdb(query, "format json", check, data, ample=True),
            self.polars(frame, "'out'", check, data, writes="ndjson"),
        )
        run = self.faro("faro", "uniq --by text -o out", check, data)
        return [Case("uniq-documents", run, (target,), has_floor=True)]

    def uniq_words(self) -> Group:
        data = self.words()
        numbered = f"SELECT line, row_number() OVER () AS n FROM {table(data, LINE_COLUMNS)}"
        query = f"SELECT line FROM ({numbered}) GROUP BY line ORDER BY min(n)"
        check = Check("input", oracle=duckdb_prints(query, TABS))
        frame = f"{scan_lines(data)}.unique(keep='first', maintain_order=True)"
        target = headline(
            3,
            self.duckdb(query, TABS, check, data, ample=True),
            self.polars(frame, POLARS_OUT, check, data),
        )
        return [Case("uniq-words", self.faro("faro", "uniq -o out", check, data), (target,))]

    def latest_orders(self) -> Group:
        """The peers are spared putting the rows back in input order."""
        data, _ = self.orders_and_customers()
        query = (
            "SELECT max(order_id) AS order_id, customer_id, arg_max(amount, order_id) AS amount, "
            f"arg_max(quantity, order_id) AS quantity FROM {table(data, ORDER_COLUMNS)} "
            "GROUP BY customer_id"
        )
        check = Check(oracle=duckdb_prints(query, "header true"))
        frame = (
            f"{scan(data, ORDER_COLUMNS)}.group_by('customer_id')"
            f".agg(pl.all().max_by('order_id')).select({list(ORDER_COLUMNS)})"
        )
        target = headline(
            3,
            self.duckdb(query, "header true", check, data, ample=True),
            self.polars(frame, "'out'", check, data),
        )
        run = self.faro("faro", "uniq --by customer_id --sort-by order_id:nr -o out", check, data)
        return [Case("uniq-latest", run, (target,))]

    def median_orders(self) -> Group:
        """The peers take the amounts as doubles, and all results are rounded to compare them."""
        data, _ = self.orders_and_customers()
        columns = ORDER_COLUMNS | {"amount": "DOUBLE"}
        query = f"SELECT customer_id, median(amount) FROM {table(data, columns)} GROUP BY 1"
        rounded = """awk -F, 'NR > 1 { print $1, int($2 * 1000 + 0.5) }'"""
        check = Check(
            output=f"{rounded} out", oracle=f"{duckdb_prints(query, 'header true')} | {rounded}"
        )
        frame = f"{scan(data, columns)}.group_by('customer_id').agg(pl.col('amount').median())"
        target = headline(
            3,
            self.duckdb(query, "header true", check, data, ample=True),
            self.polars(frame, "'out'", check, data),
        )
        run = self.faro("faro", "reduce --by customer_id --median amount -o out", check, data)
        return [Case("median-orders", run, (target,))]

    def top_intervals(self) -> Group:
        data = self.intervals()
        query = f"SELECT * FROM {table(data, INTERVAL_COLUMNS)} ORDER BY chrom, start LIMIT 100"
        check = Check("interval", oracle=duckdb_prints(query, TABS))
        frame = f"{scan(data, INTERVAL_COLUMNS)}.sort('chrom', 'start').head(100)"
        target = headline(
            4,
            self.duckdb(query, TABS, check, data, ample=True),
            self.polars(frame, POLARS_OUT, check, data),
        )
        run = self.faro("faro", f"sort {INTERVAL_KEYS} --limit 100 -o out", check, data)
        return [Case("top-intervals", run, (target,), has_floor=True)]

    def collate_urls(self) -> Group:
        data = self.urls()
        gnu = self.gnu_sort("", Check(), data)
        gnu = replace(gnu, command=f"LC_ALL={LOCALE} {gnu.command}")
        check = Check(output=f"LC_ALL={LOCALE} sort -c out && cat out")
        run = self.faro("faro", f"sort --locale {LOCALE} -o out", check, data)
        return [Case("locale-urls", run, (headline(5, gnu),))]

    def mapreduce_words(self) -> Group:
        data = self.words()
        pipeline = f"{MAPPER} {data.path} | sort {self.resources()} | {REDUCER} >out"
        gnu = Run("around GNU sort", pipeline, (data,), ANSWER, self.setting)
        scripts = f"--mapper {shlex.quote(MAPPER)} --reducer {shlex.quote(REDUCER)}"
        check = replace(ANSWER, output="cat out/part-*")
        run = self.faro("faro", f"mapreduce -n {self.setting.cores} {scripts} -o out", check, data)
        return [Case("mapreduce-words", run, (headline(3, gnu),))]

    # Parquet in and out, with snappy.

    def items(self) -> Workload:
        return Workload("items", self.scaled(12_000_000), extension="parquet")

    def parquet_case(
        self, name: str, bound: float, check: Check, data: Workload, **ways: str
    ) -> Group:
        """`ways` has faro's arguments, and each peer's query and output."""
        target = headline(
            bound,
            self.duckdb(ways["query"], PARQUET + ways.get("copy", ""), check, data, ample=True),
            self.polars(
                f"pl.scan_parquet('{data.path}').{ways['frame']}",
                ways.get("sink", "'out'") + ", compression='snappy'",
                check,
                data,
                writes="parquet",
            ),
        )
        run = self.faro("faro", f"{ways['faro']} -o out", check, data)
        return [Case(f"parquet-{name}", run, (target,))]

    def parquet_sort(self) -> Group:
        data = self.items()
        return self.parquet_case(
            "sort",
            2,
            Check("shipdate orderkey"),
            data,
            faro="sort --by shipdate,orderkey",
            query=f"FROM '{data.path}' ORDER BY shipdate, orderkey",
            frame="sort('shipdate', 'orderkey')",
        )

    def parquet_partition(self) -> Group:
        data = self.items()
        return self.parquet_case(
            "partition",
            2,
            Check(),
            data,
            faro="partition -n 200 --by orderkey",
            query=f"SELECT *, hash(orderkey) % 200 AS part FROM '{data.path}'",
            copy=", partition_by (part)",
            frame="with_columns(part=pl.col('orderkey').hash() % 200)",
            sink="pl.PartitionBy('out', key='part', include_key=False)",
        )

    def parquet_shuf(self) -> Group:
        data = replace(self.documents(), extension="parquet", files=1)
        return self.parquet_case(
            "shuf",
            1.5,
            Check(shuffled=True),
            data,
            faro="shuf --seed 1",
            query=f"FROM '{data.path}' ORDER BY random()",
            frame="select(pl.all().shuffle(seed=1))",
        )
