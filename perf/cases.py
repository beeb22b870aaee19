"""Every measure that faro has a target for, and the commands that it is measured against."""

from dataclasses import replace

from commands import IN_LINE_ORDER, INTERVAL_KEYS, Commands
from model import SAME, Case, Check, Group, Run, Target, Workload

LINE_COLUMNS = {"line": "VARCHAR"}
INTERVAL_COLUMNS = {
    "chrom": "VARCHAR",
    "start": "INTEGER",
    "stop": "INTEGER",
    "name": "VARCHAR",
    "score": "INTEGER",
    "strand": "VARCHAR",
}
ORDER_COLUMNS = {
    "order_id": "INTEGER",
    "customer_id": "INTEGER",
    "amount": "DECIMAL(5,2)",
    "quantity": "INTEGER",
}
CUSTOMER_COLUMNS = {
    "customer_id": "INTEGER",
    "name": "VARCHAR",
    "city": "VARCHAR",
    "country": "VARCHAR",
}
TABS = "delimiter '\t', header false, quote '', escape ''"
POLARS_TYPES = {
    "DOUBLE": "pl.Float64",
    "VARCHAR": "pl.String",
    "INTEGER": "pl.Int32",
    "DECIMAL(5,2)": "pl.Decimal(5, 2)",
}
POLARS_TABS = "separator='\\t', include_header=False"
POLARS_OUT = f"'out', {POLARS_TABS}"
ANSWER = Check(answer=True)


def faster(bound: float | None, rival: Run) -> Target:
    return Target("faster", bound, (rival,))


def headline(bound: float, *peers: Run) -> Target:
    return Target("faster", bound, peers, headline=True)


def within(bound: float, *rivals: Run, allowance: Run | None = None) -> Target:
    return Target("within", bound, rivals, allowance)


def table(workload: Workload, columns: dict[str, str]) -> str:
    dialect = (
        "header=true"
        if workload.extension == "csv"
        else "header=false, delim='\t', quote='', escape=''"
    )
    return f"read_csv('{workload.path}', auto_detect=false, {dialect}, columns={columns})"


def scan(workload: Workload, columns: dict[str, str]) -> str:
    """As table(), for Polars. No workload has quotes, so it need not look for them."""
    schema = ", ".join(f"'{name}': {POLARS_TYPES[kind]}" for name, kind in columns.items())
    dialect = (
        "has_header=True" if workload.extension == "csv" else "has_header=False, separator='\\t'"
    )
    return f"pl.scan_csv('{workload.path}', {dialect}, quote_char=None, schema={{{schema}}})"


def scan_lines(workload: Workload) -> str:
    return f"pl.scan_lines('{workload.path}', name='line')"


class Catalogue(Commands):
    def groups(self) -> list[Group]:
        return [
            self.partition(),
            self.cat(),
            self.memory(),
            self.sort_records(),
            self.sort_intervals(),
            self.sort_urls(),
            self.shuf_urls(),
            self.shuf_documents(),
            self.sort_shapes(),
            self.sort_prefix(),
            self.sort_tiny(),
            self.count_words(),
            self.count_distinct(),
            self.join(),
            self.join_strategies("small", 7_500),
            self.join_strategies("medium", 750_000),
            self.join_strategies("large", 7_500_000),
            self.join_skew(),
            *self.cliffs(),
        ]

    # Partitioning.

    def partition(self) -> Group:
        data = self.intervals()
        query = f"SELECT *, hash(name) % 200 AS part FROM {table(data, INTERVAL_COLUMNS)}"
        options = f"{TABS}, partition_by (part)"
        check = Check(output="find out -type f -exec cat {} +")
        duckdb = self.duckdb(query, options, check, data)
        ample = self.duckdb(query, options, check, data, ample=True)
        polars = self.polars(
            f"{scan(data, INTERVAL_COLUMNS)}.with_columns(part=pl.col('name').hash() % 200)",
            f"pl.PartitionBy('out', key='part', include_key=False), {POLARS_TABS}",
            check,
            data,
        )
        files = self.faro(
            "faro, 200 files",
            "partition -n 200 --by 4 --files -o out",
            Check("partition 200", output="cat out/part-*"),
            data,
        )
        few, many = self.faro_partition(200), self.faro_partition(20_000)
        return [
            Case("partition-200", few, (faster(8, duckdb),), has_floor=True),
            Case(
                "partition-files",
                files,
                (headline(10, ample, polars), faster(5, duckdb)),
                has_floor=True,
            ),
            Case("partition-20000", many, (within(1.5, few),), has_floor=True),
        ]

    def cat(self) -> Group:
        data = self.intervals()
        plain = f"cat {data.path}"
        cat = Run("cat", f"{plain} | cat >/dev/null", (data,), Check(output=plain), self.setting)

        def case(name: str, flags: str, bound: float) -> Case:
            command = f"faro cat {flags} {self.resources()} out"
            run = Run(
                f"faro {name}",
                f"{command} | cat >/dev/null",
                (data,),
                Check("partition 200", output=command),
                self.setting,
                self.setting.memory_mib,
                prepare=self.faro_partition(200).command,
            )
            return Case(name, run, (within(bound, cat),))

        return [case("cat-unverified", "--no-verify", SAME), case("cat-verified", "", 1.5)]

    def memory(self) -> Group:
        return [
            Case(
                f"memory-{mib}-{source}",
                self.but(memory_mib=mib).faro_partition(200, source == "pipe"),
            )
            for mib in (64, 512)
            for source in ("file", "pipe")
        ]

    # Sorting and shuffling.

    def sort_lines(self, data: Workload, duckdb_bound: float, gnu_bound: float) -> Case:
        query = f"SELECT line FROM {table(data, LINE_COLUMNS)} ORDER BY line"
        targets = (
            headline(
                6,
                self.duckdb(query, TABS, IN_LINE_ORDER, data, ample=True),
                self.polars(f"{scan_lines(data)}.sort('line')", POLARS_OUT, IN_LINE_ORDER, data),
            ),
            faster(duckdb_bound, self.duckdb(query, TABS, IN_LINE_ORDER, data)),
            faster(gnu_bound, self.gnu_sort("", IN_LINE_ORDER, data)),
        )
        return Case(f"sort-{data.name}", self.faro_sort(data), targets, has_floor=True)

    def sort_records(self) -> Group:
        data = self.records()
        files = self.sort_lines(data, 6, 8)
        piped = self.faro("faro, pipe to pipe", "sort", IN_LINE_ORDER, data, piped=True)
        piped = replace(piped, command=f"{piped.command} | cat >out")
        cats = Run("cat | cat", f"cat {data.path} | cat >out", (data,), Check(), self.setting)
        return [files, Case("sort-pipes", piped, (within(1.5, files.run, allowance=cats),))]

    def sort_intervals(self) -> Group:
        data = self.intervals()
        run = self.faro_sort_intervals("faro", data)
        # DuckDB and Polars are spared GNU's last resort of comparing whole lines.
        check = Check("interval")
        query = f"SELECT * FROM {table(data, INTERVAL_COLUMNS)} ORDER BY chrom, start"
        frame = f"{scan(data, INTERVAL_COLUMNS)}.sort('chrom', 'start')"
        targets = (
            headline(
                8,
                self.duckdb(query, TABS, check, data, ample=True),
                self.polars(frame, POLARS_OUT, check, data),
            ),
            faster(6, self.duckdb(query, TABS, check, data)),
            faster(12, self.gnu_sort(INTERVAL_KEYS, run.check, data)),
        )
        return [Case("sort-intervals", run, targets, has_floor=True)]

    def sort_urls(self) -> Group:
        return [self.sort_lines(self.urls(), 4, 5)]

    def shuf_urls(self) -> Group:
        data, check = self.urls(), Check(shuffled=True)
        gnu = Run("GNU shuf", f"shuf -o out {data.path}", (data,), check, self.setting)
        run = self.faro("faro", "shuf --seed 1 -o out", check, data)
        return [Case("shuf-urls", run, (headline(5, gnu),), has_floor=True)]

    def shuf_documents(self) -> Group:
        """The peers too take each document as a line, which spares them parsing it."""
        data, check = self.documents(), Check(shuffled=True)
        query = f"SELECT line FROM {table(data, LINE_COLUMNS)} ORDER BY random()"
        frame = f"{scan_lines(data)}.select(pl.col('line').shuffle(seed=1))"
        target = headline(
            3,
            self.duckdb(query, TABS, check, data, ample=True),
            self.polars(frame, POLARS_OUT, check, data),
        )
        run = self.faro("faro", "shuf --seed 1 -o out", check, data)
        return [Case("shuf-documents", run, (target,), has_floor=True)]

    def shapes_against(self, random: Workload, shapes: dict[str, Workload]) -> Group:
        def run(name: str, data: Workload) -> Run:
            return self.faro(f"faro, {name} keys", "sort -o out", IN_LINE_ORDER, data)

        target = within(1.5, run("random", random))
        return [Case(f"shape-{name}", run(name, data), (target,)) for name, data in shapes.items()]

    def sort_shapes(self) -> Group:
        rows = self.scaled(10_000_000)
        shapes = {
            "sorted": Workload("sorted", rows),
            "reversed": Workload("reversed", rows),
            "equal": Workload("repeated", rows, 1),
            "few": Workload("repeated", rows, 16),
        }
        return self.shapes_against(Workload("records", rows), shapes)

    def sort_prefix(self) -> Group:
        rows = self.scaled(4_000_000)
        return self.shapes_against(Workload("wide", rows), {"prefix": Workload("prefixed", rows)})

    def sort_tiny(self) -> Group:
        data = Workload("records", 100)
        command = f"sort {data.path} >>out"
        # Appending spares both the flush that ext4 adds when a file is truncated and rewritten.
        gnu = Run(
            "GNU sort",
            command,
            (data,),
            Check("line", output="tail -100 out"),
            self.setting,
            repeats=200,
        )
        run = replace(
            gnu, name="faro", command=f"faro {command}", budget_mib=self.setting.memory_mib
        )
        return [Case("sort-100-lines", run, (Target("extra_ms", 3, (gnu,)),))]

    # Inputs that are hard for faro's design, and easy for GNU sort's.

    def cliff(self, name: str, data: Workload, flags: str = "", bound: float = 1 / SAME) -> Group:
        check = Check("folded-line") if flags == "-f" else IN_LINE_ORDER
        run = self.faro("faro", f"sort {flags} -o out", check, data)
        target = Target("faster", bound, (self.gnu_sort(flags, check, data),), cpu=True)
        return [Case(f"cliff-{name}", run, (target,))]

    def cliffs(self) -> list[Group]:
        small = self.but(memory_mib=64)
        long = Workload("long", self.scaled(75))
        nested = Workload("nested", self.scaled(100_000), 4000)
        files, lines = 20_000, self.scaled(100)
        return [
            small.cliff("long", long),
            small.cliff("long-folded", long, "-f"),
            small.cliff(
                "mixed", Workload("mixed", self.scaled(4_200_000), self.scaled(20)), bound=3
            ),
            small.cliff("nested-spilled", nested),
            self.cliff("nested", nested),
            self.cliff("merge", Workload("runs", files * lines, lines, files=files), "-m"),
        ]

    # Reducing and joining.

    def count_words(self) -> Group:
        data = self.words()
        query = f"SELECT line, count(*) FROM {table(data, LINE_COLUMNS)} GROUP BY line"
        gnu = Run(
            "sort | uniq -c",
            f"sort {self.resources()} {data.path} | uniq -c >out",
            (data,),
            Check(answer=True, output="""awk '{ print $2 "\\t" $1 }' out"""),
            self.setting,
        )
        # Within the standard budget, DuckDB mostly runs out of memory.
        roomier = self.but(memory_mib=self.setting.memory_mib * 5 // 4)
        frame = f"{scan_lines(data)}.group_by('line').len()"
        targets = (
            headline(
                5,
                self.duckdb(query, TABS, ANSWER, data, ample=True),
                self.polars(frame, POLARS_OUT, ANSWER, data),
            ),
            faster(3, roomier.duckdb(query, TABS, ANSWER, data)),
            faster(15, gnu),
        )
        run = self.faro("faro", "reduce --by 1 --count -o out", ANSWER, data)
        return [Case("count-words", run, targets, has_floor=True)]

    def count_distinct(self) -> Group:
        data = self.intervals()
        query = f"SELECT name, count(*) FROM {table(data, INTERVAL_COLUMNS)} GROUP BY name"
        target = faster(2, self.duckdb(query, TABS, ANSWER, data))
        run = self.faro("faro", "reduce --by 4 --count -o out", ANSWER, data)
        return [Case("count-distinct", run, (target,), has_floor=True)]

    def faro_join(self, name: str, sides: tuple[Workload, Workload], strategy: str = "auto") -> Run:
        arguments = f"join --by customer_id --strategy {strategy} -o out"
        run = self.faro(f"faro, {name}", arguments, ANSWER, *sides)
        return replace(run, refusal="broadcast") if strategy == "broadcast" else run

    def join(self) -> Group:
        orders, customers = sides = self.orders_and_customers()
        query = (
            f"SELECT * FROM {table(orders, ORDER_COLUMNS)} AS orders "
            f"JOIN {table(customers, CUSTOMER_COLUMNS)} AS customers USING (customer_id)"
        )
        frame = (
            f"{scan(orders, ORDER_COLUMNS)}"
            f".join({scan(customers, CUSTOMER_COLUMNS)}, on='customer_id', maintain_order='none')"
        )
        targets = (
            headline(
                7,
                self.duckdb(query, "header true", ANSWER, *sides, ample=True),
                self.polars(frame, "'out'", ANSWER, *sides),
            ),
            faster(5, self.duckdb(query, "header true", ANSWER, *sides)),
        )
        return [Case("join-orders", self.faro_join("auto", sides), targets, has_floor=True)]

    def join_strategies(self, size: str, customers: int) -> Group:
        sides = self.orders_and_customers(customers=customers)
        forced = [self.faro_join(name, sides, name) for name in ("broadcast", "hash", "merge")]
        return [Case(f"join-auto-{size}", self.faro_join("auto", sides), (within(1.2, *forced),))]

    def join_skew(self) -> Group:
        uniform = self.faro_join("uniform keys", self.orders_and_customers("uniform-orders"))
        skewed = self.faro_join("half on one key", self.orders_and_customers("skewed-orders"))
        return [Case("join-skew", skewed, (within(1.3, uniform),))]
