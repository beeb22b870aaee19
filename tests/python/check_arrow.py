"""Arrow streams to and from pyarrow, Polars, pandas and DuckDB, and the manual's examples."""

import doctest
import os
import random
import re
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb
import faro
import pandas
import polars
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
from common import Case, eventually, python, scratch_files

SPILLING = {"memory": "4M", "temporary_directory": "scratch"}


def table_of(count: int, padding: int = 0) -> pa.Table:
    numbers = random.Random(1).sample(range(count), count)
    texts = [f"{n % 7}{'.' * padding}" for n in numbers]
    return pa.table({"n": numbers, "text": texts})


SMALL = table_of(1000)
SORTED = SMALL.sort_by("n")


def reader_of(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader:
    return pa.RecordBatchReader.from_batches(SMALL.schema, batches)


class Arrow(Case):
    def test_the_manual(self) -> None:
        text = (Path(__file__).parents[2] / "docs/python.md").read_text()
        examples = "\n".join(re.findall(r"(?s)```python\n(.*?)```", text))
        test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
        report: list[str] = []
        failed, attempted = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
        self.assertEqual((failed, attempted), (0, text.count("\n>>> ")), "".join(report))

    def test_each_library_feeds_and_reads_a_job(self) -> None:
        pq.write_table(SMALL, "in.parquet")
        sources = [
            lambda: "in.parquet",
            lambda: SMALL,
            lambda: [SMALL[:300], SMALL[300:]],
            lambda: reader_of(batch for batch in SMALL.to_batches(64)),
            lambda: polars.DataFrame(SMALL),
            lambda: SMALL.to_pandas(),
            lambda: duckdb.connect().from_arrow(SMALL),
            lambda: faro.shuf(SMALL),
        ]
        consumers = [
            lambda stream: pa.table(stream).to_pylist(),
            lambda stream: polars.DataFrame(stream).to_dicts(),
            lambda stream: pandas.DataFrame.from_arrow(stream).to_dict("records"),
            lambda stream: duckdb.sql("FROM stream").to_arrow_table().to_pylist(),
        ]
        for i, source in enumerate(sources):
            for k, consumer in enumerate(consumers):
                with self.subTest(source=i, consumer=k):
                    self.assertTrue(consumer(faro.sort(source(), by="n")) == SORTED.to_pylist())

    def test_every_job(self) -> None:
        stream = faro.sort(SMALL, by="n")
        self.assertEqual(pa.schema(stream), SMALL.schema)
        self.assertEqual(pa.table(stream), SORTED)
        self.assertEqual(stream.statistics["records_out"], 1000)
        self.assertEqual(pa.table(faro.sort(SMALL[:0], by="n")), SMALL[:0])
        mixed = pa.table(faro.shuf(SORTED, seed=1))
        self.assertTrue(mixed != SORTED and mixed.sort_by("n") == SORTED)
        self.assertEqual(pa.table(faro.uniq(SORTED, by="text")), SORTED[:7])
        counts = pa.table(faro.reduce(SMALL, by="text", count=True, sorted=True))
        self.assertEqual(counts[1].to_pylist(), [143] * 6 + [142])
        self.assertEqual(
            pa.table(faro.join(SMALL, SORTED[:5], by="n", how="semi", sorted=True)), SORTED[:5]
        )
        self.assertEqual(next(faro.sort(SMALL, by="n:r", output_format="csv")), b"999,5\n")
        faro.sort(SMALL, by="n", output="out.parquet")
        self.assertEqual(pq.read_table("out.parquet"), SORTED)

    def test_partitions(self) -> None:
        dataset = faro.partition(SMALL, by="text", partitions=3, output="out")
        parts = [pa.table(faro.Dataset("out").read(n)) for n in range(3)]
        self.assertEqual(sum(len(part["text"].unique()) for part in parts), 7)
        self.assertEqual(pa.concat_tables(parts).sort_by("n"), SORTED)
        self.assertEqual(pa.table(dataset.read(range(1, 3))), pa.concat_tables(parts[1:]))

    def test_pandas_row_labels_never_go_to_other_rows(self) -> None:
        frame = pandas.DataFrame({"n": [9, 9, 3, 1, 2]})[2:]
        dataset = faro.partition(frame, by="n", sort_by="n", partitions=1, output="out")
        frame.to_parquet("in.parquet")
        for stream in faro.sort(frame, by="n"), faro.sort("in.parquet", by="n"), dataset.read():
            self.assertEqual(pandas.DataFrame.from_arrow(stream)["n"].to_dict(), {0: 1, 1: 2, 2: 3})
        labelled = faro.sort(frame.set_axis(list("abc")), by="n")
        self.assertEqual(list(pandas.DataFrame.from_arrow(labelled).index), list("bca"))

    def test_polars_enums_lose_no_values(self) -> None:
        a, b = (polars.DataFrame({"k": [k]}, {"k": polars.Enum([k])}) for k in "ab")
        self.assertRaisesRegex(faro.Error, r"\(input 2\) differ", faro.sort, a, b, by="k")
        for right in b, pa.table({"k": ["b"]}):
            joined = polars.DataFrame(faro.join(a, right, by="k", how="right"))
            self.assertEqual(joined.rows(), [(None, "b")])
        self.assertTrue(polars.DataFrame(faro.join(a, a, by="k", how="full")).equals(a))

    def test_a_lazy_input_is_told_how_to_stream(self) -> None:
        lazy, dataset = polars.DataFrame(SMALL).lazy(), pyarrow.dataset.dataset(SMALL)
        self.assertRaisesRegex(faro.Error, r"its collect_batches\(\)", faro.sort, lazy)
        self.assertRaisesRegex(faro.Error, r"its scanner\(\).to_reader", faro.sort, dataset)
        connection = duckdb.connect()
        query = connection.cursor().sql("FROM range(1000) t(n)").to_arrow_reader()
        connection.sql("SELECT 1").fetchall()
        for source in lazy.collect_batches(), dataset.scanner().to_reader(), query:
            self.assertEqual(pa.table(faro.sort(source, by="n"))["n"], SORTED["n"])

    def test_a_second_read_is_refused(self) -> None:
        stream = faro.sort(SMALL, by="n")
        early = pa.RecordBatchReader.from_stream(stream)
        self.assertEqual(duckdb.sql("SELECT count(*) FROM stream").fetchone(), (1000,))
        self.assertRaisesRegex(faro.Error, "read already", pa.table, stream)
        self.assertRaisesRegex(OSError, "read already", early.read_all)
        with self.assertRaisesRegex((duckdb.Error, faro.Error), "read already"):
            duckdb.connect().sql("FROM stream").fetchall()

    def test_a_producers_error_reaches_the_caller(self) -> None:
        def batches() -> Iterator[pa.RecordBatch]:
            yield from SMALL.to_batches()
            raise ValueError("the source ran dry")

        stream = faro.sort(reader_of(batches()), by="n")
        self.assertRaisesRegex(faro.Error, "ran dry", pa.table, stream)
        self.assertRaisesRegex(
            faro.Error, "ran dry", faro.sort, reader_of(batches()), by="n", output="o"
        )
        self.assertFalse(os.path.exists("o"))

    def test_a_reader_dropped_half_read_frees_the_scratch(self) -> None:
        stream = faro.sort(table_of(20000, 1000), by="n", **SPILLING)
        reader = pa.RecordBatchReader.from_stream(stream)
        batch = reader.read_next_batch()
        self.assertTrue(scratch_files())
        del reader
        eventually(lambda: not scratch_files())
        self.assertEqual(batch["n"].to_pylist(), list(range(len(batch))))

    def test_ctrl_c_does_not_wait_for_a_producer(self) -> None:
        program = """
            import faro, pyarrow as pa, threading
            batch = pa.record_batch({"n": [1]})
            def batches():
                yield batch
                print("waiting")
                threading.Event().wait()
            try:
                source = pa.RecordBatchReader.from_batches(batch.schema, batches())
                pa.table(faro.sort(source, by="n"))
            except KeyboardInterrupt:
                print("stopped")
        """
        self.assertEqual(self.interrupt(program), (0, "stopped\n", ""))

    def test_ctrl_c_reaches_a_job_that_duckdb_reads(self) -> None:
        program = """
            import duckdb, faro, pyarrow as pa, threading
            batch = pa.record_batch({"n": [1]})
            def batches():
                print("waiting")
                while not threading.Event().wait(0.01):
                    yield batch
            stream = faro.sort(pa.RecordBatchReader.from_batches(batch.schema, batches()), by="n")
            duckdb.sql("FROM stream").fetchall()
        """
        self.assertRegex(self.interrupt(program)[2], "(?i)interrupt")

    def test_exit_lets_a_consumers_thread_leave_python(self) -> None:
        program = """
            import _thread, atexit, sys, threading, time
            atexit.register(lambda: print(reader in sys._current_frames()))
            import faro, pyarrow as pa
            batch = pa.record_batch({"n": [1]})
            def batches():
                yield batch
                print("waiting")
                threading.Event().wait()
            stream = faro.sort(pa.RecordBatchReader.from_batches(batch.schema, batches()), by="n")
            try:
                reader = _thread.start_new_thread(stream.__arrow_c_stream__, ())
                threading.Event().wait()
            except KeyboardInterrupt:
                time.sleep(0.25)  # the reader is now closing the job
        """
        self.assertEqual(self.interrupt(program)[:2], (0, "False\n"))

    def test_ctrl_c_in_a_later_batch_is_not_swallowed(self) -> None:
        program = """
            import faro, pyarrow as pa, threading, time
            batch = pa.record_batch({"n": [1] * 1000, "text": ["." * 1000] * 1000})
            started = threading.Event()
            def batches():
                while not started.is_set():
                    yield batch
                threading.Event().wait()
            source = pa.RecordBatchReader.from_batches(batch.schema, batches())
            tell = lambda _: started.is_set() and print("reading")
            # Unlike a sort, this gives rows before its input ends.
            stream = faro.join(
                source, batch[:1], by="n", how="semi", strategy="broadcast", progress=tell
            )
            reader = pa.RecordBatchReader.from_stream(stream)
            started.set()
            try:
                reader.read_all()
            except Exception:
                time.sleep(0)
        """
        status, _, err = self.interrupt(program)
        self.assertEqual((status, err.split()[-1:]), (-signal.SIGINT, ["KeyboardInterrupt"]), err)

    def test_fork_and_exit_with_a_reader_half_read(self) -> None:
        pq.write_table(table_of(20000, 1000), "in.parquet", row_group_size=500)
        program = """
            import faro, os, pyarrow as pa, sys, warnings
            warnings.simplefilter("ignore", DeprecationWarning)
            def started():
                reader = pa.RecordBatchReader.from_stream(faro.sort("in.parquet", by="n"))
                return reader, len(reader.read_next_batch())
            (reader, taken), left = started(), started()
            if os.fork() == 0:
                try:
                    reader.read_all()
                except OSError as error:
                    print("fork" in str(error))
                sys.exit()
            print(os.wait()[1], reader.read_all()["n"].to_pylist() == list(range(taken, 20000)))
        """
        self.assertEqual(self.finish(python(program)), (0, "True\n0 True\n", ""))
