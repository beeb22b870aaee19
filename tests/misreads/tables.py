"""Writes random tables in each line end and encoding, and asks faro for Python's own answers.

Usage: tables.py SEED SEPARATOR SETTING...    where each SETTING is a string of resource options.
"""

import csv
import io
import itertools
import random
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

Rows = list[list[str]]

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "declared": ",;|\t"}
LINE_ENDS = ["\n", "\r\n", "\r"]
# The quoting mode, and the escape. With less quoting, Python would escape outside quotes too.
QUOTINGS = [
    (csv.QUOTE_MINIMAL, None),
    (csv.QUOTE_ALL, None),
    (csv.QUOTE_NONNUMERIC, None),
    (csv.QUOTE_NONE, None),
    (csv.QUOTE_ALL, "\\"),
    (csv.QUOTE_NONNUMERIC, "\\"),
]
MARK = "\ufeff"
# Python's name, the mark, iconv's name if faro must be told, and some letters. In UTF-16 and CP932,
# these have the bytes of a newline, a quote, a comma or a backslash.
UNICODE = "éĊ∢Ĭ表😀"
ENCODINGS = [
    ("utf-8", "", None, UNICODE),
    ("utf-8", MARK, None, UNICODE),
    ("utf-16-le", MARK, None, UNICODE),
    ("utf-16-be", MARK, None, UNICODE),
    ("utf-32-le", MARK, None, UNICODE),
    ("utf-16-be", "", "UTF-16BE", UNICODE),
    ("cp1252", "", "WINDOWS-1252", "é€ß"),
    ("cp932", "", "CP932", "表ポあ"),
]
HEADER = ["note", "key", "amount"]


@dataclass
class Dialect:
    separator: str
    declared: bool  # by a first line of sep=
    line_end: str
    quoting: int
    escape: str | None
    codec: str
    mark: str
    encoding: str | None
    letters: str

    def options(self) -> list[str]:
        escape = ["--escape", self.escape] if self.escape else []
        return escape + (["--encoding", self.encoding] if self.encoding else [])

    def csv_options(self) -> dict:
        return dict(delimiter=self.separator, escapechar=self.escape, doublequote=not self.escape)

    def pieces(self) -> list[str]:
        """What cells are made of."""
        plain = [*self.letters, "a", "b c", "7", "'"]
        if self.quoting == csv.QUOTE_NONE:
            return plain
        # Some versions of Python quote only the line end that they write.
        breaks = [self.line_end] if self.quoting == csv.QUOTE_MINIMAL else LINE_ENDS
        # Each backslash comes with a quote: outside quotes, Python would take it for an escape.
        return [*plain, *breaks, *",;\t", '"', '\\"', '"\\']

    def write(self, path: str, rows: Rows) -> None:
        with open(path, "w", encoding=self.codec, newline="") as file:
            file.write(self.mark + (f"sep={self.separator}{self.line_end}" * self.declared))
            csv.writer(
                file, lineterminator=self.line_end, quoting=self.quoting, **self.csv_options()
            ).writerows([HEADER, *([note, key, Decimal(amount)] for note, key, amount in rows)])

    def read(self, output: bytes) -> Rows:
        text = io.StringIO(output.decode("utf-8-sig"), newline="")
        return list(csv.reader(text, strict=True, **self.csv_options()))


def random_rows(rng: random.Random, dialect: Dialect, large: bool) -> Rows:
    """A large table is about a megabyte, so that it has many chunks and may spill."""
    pieces = dialect.pieces()

    def text(most: int) -> str:
        return "".join(rng.choices(pieces, k=rng.randint(0, most)))

    count = 2000 if large else rng.randint(1, 30)
    keys = ["k" + text(5) for _ in range(count // 3 + 1)]
    notes = [text(500 if large else 6) for _ in range(50)]
    return [
        [rng.choice(notes), rng.choice(keys), str(Decimal(rng.randint(-99999, 99999)).scaleb(-2))]
        for _ in range(count)
    ]


def try_table(rng: random.Random, dialect: Dialect, setting: str, large: bool) -> None:
    rows = random_rows(rng, dialect, large)
    few = rng.sample(rows, min(len(rows), 10))
    dialect.write("table.csv", rows)
    dialect.write("few.csv", few)

    def faro(command: str, *after: str) -> Rows:
        piped = rng.random() < 0.5
        table = ["--format", "csv", "-"] if piped else ["table.csv"]
        words = ["faro", *command.split(), *setting.split(), *dialect.options(), *table, *after]
        data = Path("table.csv").read_bytes() if piped else b""
        done = subprocess.run(words, input=data, capture_output=True)
        assert done.returncode == 0 and not done.stderr, f"{words}: {done.stderr!r}"
        return dialect.read(done.stdout)

    def expect(got: Rows, header: list[str], body: Rows, ordered: bool = False) -> None:
        arrange = list if ordered else sorted
        for pair in itertools.zip_longest(got[:1] + arrange(got[1:]), [header, *arrange(body)]):
            assert pair[0] == pair[1], "got {!r:.300}, not {!r:.300}".format(*pair)

    groups = defaultdict(list)
    for _, key, amount in rows:
        groups[key].append(Decimal(amount))
    totals = [[key, str(len(terms)), str(sum(terms))] for key, terms in groups.items()]
    expect(faro("reduce --by key --count --sum amount"), ["key", "count", "sum_amount"], totals)

    in_order = sorted(rows, key=lambda row: (row[1].encode(), Decimal(row[2])))
    expect(faro("sort --by key,amount:n"), HEADER, in_order, ordered=True)
    expect(faro("shuf --seed 7"), HEADER, rows)

    joined = [[*row, other[0], other[2]] for row in rows for other in few if row[1] == other[1]]
    expect(faro("join --by key", "few.csv"), [*HEADER, "note_right", "amount_right"], joined)

    faro("partition -n 3 --by key --files --force -o out")
    parts = [dialect.read(path.read_bytes()) for path in Path("out").glob("part-*")]
    for part in parts:
        keys = {row[1] for row in part[1:]}
        expect(part, HEADER, [row for row in rows if row[1] in keys], ordered=True)
    assert sum(len(part) - 1 for part in parts) == len(rows)


def main() -> None:
    seed, separator, *settings = sys.argv[1:]
    rng = random.Random(seed + separator)
    cases = list(itertools.product(LINE_ENDS, ENCODINGS))
    rng.shuffle(cases)
    for number, (line_end, encoding) in enumerate(cases):
        quoting = QUOTINGS[number % len(QUOTINGS)]
        character = rng.choice(SEPARATORS[separator])
        dialect = Dialect(character, separator == "declared", line_end, *quoting, *encoding)
        try:
            try_table(rng, dialect, rng.choice(settings), large=number % 7 == 0)
        except Exception:
            print(f"seed {seed}, table {number}: {dialect}", file=sys.stderr)
            raise


main()
