"""Writes a random table, and what faro reduce should print for it, by exact arithmetic.

reduce_statistics.py SEED ROWS GROUPS writes in.csv and in.jsonl, and for each an expected.* that
is sorted by `name` and a total.*. The aggregates are those of reduce_statistics_test.c.
"""

import csv
import decimal
import json
import random
import statistics
import sys
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

HEADINGS = [
    "median_amount",
    "count_distinct_note",
    "p0_amount",
    "p33.3_amount",
    "p100_amount",
    "first_note",
    "stddev_amount",
    "count",
    "p99.99999999999999_wide",
    "median_wide",
    "stddev_wide",
    "last_note",
    "count_distinct_amount",
]
EXACT = decimal.Context(prec=400)
SIXTEEN_DIGITS = decimal.Context(prec=16, rounding=decimal.ROUND_HALF_UP)


class Number(str):
    """Text that JSON does not quote."""


def plain(value: Decimal) -> Number:
    return Number(format(value.normalize(EXACT), "f") if value else "0")


def to_decimal(fraction: Fraction) -> Decimal:
    return EXACT.divide(fraction.numerator, fraction.denominator)


def quantile(values: list[Fraction], fraction: str) -> Number | None:
    if not values:
        return None
    rank, weight = divmod((len(values) - 1) * Fraction(fraction), 1)
    high = values[rank + 1] if weight else 0
    return plain(to_decimal(values[rank] * (1 - weight) + high * weight))


def median(values: list[Fraction]) -> Number | None:
    return plain(to_decimal(statistics.median(values))) if values else None


def deviation(values: list[Fraction]) -> Number | None:
    if len(values) < 2:
        return None
    return plain(SIXTEEN_DIGITS.plus(EXACT.sqrt(to_decimal(statistics.variance(values)))))


def numbers(rows: list[dict], column: str) -> list[Fraction]:
    return [Fraction(value) for value in sorted(Decimal(r[column]) for r in rows if r[column])]


def aggregates(rows: list[dict]) -> dict:
    amounts, wide = numbers(rows, "amount"), numbers(rows, "wide")
    notes = [row["note"] for row in rows if row["note"]]
    results = [
        median(amounts),
        len(set(notes)),
        *(quantile(amounts, fraction) for fraction in ("0", "0.333", "1")),
        notes[0] if notes else None,
        deviation(amounts),
        len(rows),
        quantile(wide, "0.9999999999999999"),
        median(wide),
        deviation(wide),
        notes[-1] if notes else None,
        len(set(amounts)),
    ]
    return dict(zip(HEADINGS, results, strict=True))


def random_number(rng: random.Random, most_digits: int, exponents: Sequence[int]) -> Number | None:
    if rng.random() < 0.2:
        return None
    digits = rng.randrange(10 ** rng.randint(1, most_digits)) * rng.choice((1, -1))
    return Number(Decimal(digits).scaleb(rng.choice(exponents), EXACT))


def random_row(rng: random.Random, groups: int) -> dict:
    """A third of the rows are in two groups, and some names are longer than 255 bytes."""
    group = rng.randrange(2 if rng.random() < 0.33 else groups)
    return {
        "note": rng.choice((None, "", 'a,"b', f"n{rng.randrange(3000)}")),
        "amount": random_number(rng, 7, (0, -1, -2, -2)),
        "name": f"{group * 7919 % 10007}{'x' * (0, 12, 300)[group % 7 // 3]}",
        "wide": random_number(rng, 38, range(-38, 1)),
    }


def write_csv(path: str, names: list[str], rows: list[dict]) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, names, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_jsonl(path: str, rows: list[dict]) -> None:
    def spelled(value: object) -> str:
        return value if isinstance(value, Number) else json.dumps(value)

    with open(path, "w") as file:
        for row in rows:
            file.write("{" + ",".join(f'"{k}":{spelled(v)}' for k, v in row.items()) + "}\n")


def write(stem: str, names: list[str], rows: list[dict]) -> None:
    write_csv(f"{stem}.csv", names, rows)
    write_jsonl(f"{stem}.jsonl", rows)


def main(seed: int, row_count: int, group_count: int) -> None:
    rng = random.Random(seed)
    rows = [random_row(rng, group_count) for _ in range(row_count)]
    groups = {}
    for row in rows:
        groups.setdefault(row["name"], []).append(row)
    write("in", ["note", "amount", "name", "wide"], rows)
    expected = [{"name": name, **aggregates(groups[name])} for name in sorted(groups)]
    write("expected", ["name", *HEADINGS], expected)
    write("total", HEADINGS, [aggregates(rows)])


main(*map(int, sys.argv[1:]))
