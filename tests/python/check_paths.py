"""Jobs on files, against the command, with no other package."""

import os
import pickle
import re
import shlex
import subprocess
import warnings
from pathlib import Path

import faro
from common import Case

ORDERS = 'id,city,"a,b",n\n1,Oslo,x,5\n2,Faro,"two\nlines",7\n3,Oslo,z,-9\n4,Bern,x,7\n'


def command(line: str) -> bytes:
    return subprocess.run(["faro", *shlex.split(line)], check=True, stdout=subprocess.PIPE).stdout


class Paths(Case):
    def setUp(self) -> None:
        super().setUp()
        Path("a.csv").write_text(ORDERS)
        Path("b.csv").write_text("city,country\nOslo,NO\nFaro,PT\n")

    def test_results_are_the_commands(self) -> None:
        for line, inputs, keywords in [
            ("sort --by n:nr,city a.csv", ["a.csv"], {"by": ["n:nr", "city"], "limit": None}),
            ("""sort --by '"a,b":r' a.csv""", [b"a.csv"], {"by": ["a,b:r"], "unique": False}),
            ("sort --no-header --by 2 b.csv", [Path("b.csv")], {"by": 2, "header": False}),
            (
                "sort -t, -k2,2 -k1,1r b.csv",
                ["b.csv"],
                {"field_separator": ",", "key": ["2,2", "1,1r"]},
            ),
            ("shuf --seed 7 -n 3 a.csv a.csv", [["a.csv", "a.csv"]], {"seed": 7, "head_count": 3}),
            ("uniq --by city --last a.csv a.csv", ["a.csv", "a.csv"], {"by": "city", "last": True}),
            (
                "reduce --max n --count --sum n --sum id a.csv",
                ["a.csv"],
                {"max": "n", "count": True, "sum": ["n", "id"]},
            ),
            (
                "join --by city --how left --sorted a.csv b.csv",
                ["a.csv", "b.csv"],
                {"by": "city", "how": "left", "sorted": True},
            ),
        ]:
            with self.subTest(line):
                job, expected = getattr(faro, line.split()[0]), command(line)
                records = job(*inputs, **keywords)
                self.assertEqual(records.header + b"".join(records), expected)
                self.assertEqual(list(records), [])
                statistics = job(*inputs, **keywords, output=Path("out"))
                self.assertEqual(Path("out").read_bytes(), expected)
                self.assertEqual(statistics["records_out"], records.statistics["records_out"])

    def test_a_record_may_have_several_lines(self) -> None:
        self.assertEqual(next(faro.sort("a.csv", by="city", limit=2, select=["a,b"])), b"x\n")
        self.assertIn(b'2,Faro,"two\nlines",7\n', list(faro.sort("a.csv", by="city")))

    def test_datasets(self) -> None:
        parts = faro.partition("a.csv", by="city", partitions=5, output=["out", "more"])
        self.assertEqual(
            (parts.partitions, parts.records, parts.statistics["records_in"]), (5, 4, 4)
        )
        for which, flag in [
            (None, ""),
            (range(1, 4), "-p 1-3"),
            *((n, f"-p {n}") for n in range(5)),
        ]:
            records = pickle.loads(pickle.dumps(parts)).read(which)
            self.assertEqual(records.header + b"".join(records), command(f"cat out {flag}"))
        self.assertEqual(list(faro.reduce(parts, count=True)), [b"4\n"])
        for which in 5, -1, range(0), range(0, 4, 2):
            self.assertRaises(faro.Error, parts.read, which)
        self.assertRaisesRegex(faro.Error, "scratch", faro.Dataset, "scratch")
        files = faro.partition("a.csv", by="city", partitioner="value", output="files")
        self.assertEqual((files.partitions, len(list(files.read()))), (3, 4))

    def test_splits_and_scripts(self) -> None:
        faro.shuf("a.csv", split={"train": 3, "test": 1}, output="split")
        self.assertEqual(faro.Dataset("split/train").records, 3)
        faro.mapreduce("b.csv", mapper="tr , '\\n'", reducer="head -n 1", output="out")
        self.assertEqual(Path("out/part-00000").read_text().strip(), "Faro")

    def test_a_number_of_memory_is_bytes(self) -> None:
        self.assertEqual(faro.sort("b.csv", memory=80 << 20, output="o")["memory_bytes"], 80 << 20)

    def test_a_name_need_not_be_utf8(self) -> None:
        os.rename("b.csv", b"\xff.csv")
        self.assertEqual(len(list(faro.sort(os.fsdecode(b"\xff.csv"), by="city"))), 2)
        self.assertRaisesRegex(faro.Error, r"\\xfe", faro.sort, b"\xfe.csv")

    def test_refusals_spell_keywords(self) -> None:
        for words, keywords in [
            ("no keyword bye=; try by=", {"bye": "n"}),
            ("memory='x': 'x' is not a size", {"memory": "x"}),
            ("memory= cannot be [1, 2]", {"memory": [1, 2]}),
            ("unique= takes True or False", {"unique": "no"}),
            ("by= is empty", {"by": []}),
            ("by= cannot be True", {"by": True}),
            ("has a NUL", {"by": "a\0b"}),
            ("progress= takes", {"progress": 1}),
            ("shard_size=", {"shards": 2, "shard_size": "1M", "output": "o"}),
            ("all_comments=True", {"all_comments": True}),
            ("no keyword no_header=; try header=", {"no_header": True}),
            ("no keyword batch_size=", {"batch_size": 2}),
        ]:
            with self.subTest(words), self.assertRaisesRegex(faro.Error, re.escape(words)):
                faro.sort("a.csv", **keywords)
        self.assertRaisesRegex(faro.Error, "no input", faro.sort, [])
        self.assertRaisesRegex(faro.Error, "not int", faro.sort, 3)
        self.assertRaisesRegex(faro.Error, "one input", faro.join, ["a.csv", "b.csv"], [])

    def test_header_false_reads_the_first_row_as_data(self) -> None:
        with open("bare.csv", "w") as file:
            file.write("2,b\n1,a\n")
        self.assertEqual(list(faro.sort("bare.csv", by=1, header=False)), [b"1,a\n", b"2,b\n"])
        with self.assertWarnsRegex(faro.Warning, "say header=False"):
            self.assertEqual(list(faro.sort("bare.csv", by=1)), [b"1,a\n"])

    def test_read_takes_only_the_keywords_that_mean_something(self) -> None:
        parts = faro.partition("a.csv", by="city", partitions=1, output="parts")
        self.assertEqual(parts.read(0, select="city", memory="64M").header, b"city\n")
        for keyword in "by", "format", "output", "partitions":
            with self.subTest(keyword), self.assertRaisesRegex(faro.Error, re.escape("read()")):
                parts.read(**{keyword: "1"})

    def test_a_failure_has_a_kind_and_stays(self) -> None:
        with self.assertRaises(faro.Error) as caught:
            faro.sort("a.csv", check=True)
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).kind, "disorder")
        records = faro.reduce("a.csv", sum="city")
        for _ in range(2):
            self.assertRaisesRegex(faro.Error, "Oslo", list, records)

    def test_a_warning_points_at_the_caller_and_its_remedy_works(self) -> None:
        Path("wide.csv").write_text("a,b\n1,2\n3,4,5\n")
        with self.assertWarns(faro.Warning) as caught:
            faro.sort("wide.csv", by="a", output="o.csv")
        self.assertEqual(caught.filename, __file__)
        Path("notes.bed").write_text("# note\nb\t2\na\t1\n")
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            with self.assertRaises((faro.Warning, faro.Error)) as raised:
                faro.sort("notes.bed", by="2:n", output="o.bed")
            remedy = re.search(r"comment='#'", str(raised.exception))[0]
            faro.sort("notes.bed", by="2:n", output="o.bed", **eval(f"dict({remedy})"))

    def test_help_has_the_commands_options(self) -> None:
        for name in "sort", "shuf", "uniq", "reduce", "join", "partition", "mapreduce":
            flags = re.findall(
                r"(?m)^  (?:-., |    )--([a-z0-9-]+)", command(f"{name} --help").decode()
            )
            keywords = re.findall(r"(?m)^  (\w+)=", getattr(faro, name).__doc__)
            missing = {flag.replace("-", "_") for flag in flags} - set(keywords)
            missing -= {"no_header", "batch_size", "compress_program"}
            self.assertEqual(missing, {"quiet", "stats", "trace", "explain", "help", "version"})
