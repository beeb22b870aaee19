"""Parquet files put together byte by byte: what only old or faulty writers make."""

import struct
import zlib

from read_expected import varint

INT32, BYTE_ARRAY = 1, 6
REQUIRED, OPTIONAL, REPEATED = range(3)
PLAIN, PLAIN_DICTIONARY, RLE, BIT_PACKED = 0, 2, 3, 4

# Its count of entries, and its bytes.
Page = tuple[int, bytes]


class Long(int):
    """Thrift's i64, where a plain int is its i32."""


def thrift(value: object) -> tuple[int, bytes]:
    """The type and the bytes of a value in the compact protocol. A dict is a struct."""
    if isinstance(value, int):
        return 6 if isinstance(value, Long) else 5, varint(value << 1 ^ value >> 63)
    if isinstance(value, float):
        return 7, struct.pack("<d", value)
    if isinstance(value, str):
        return 8, varint(len(value)) + value.encode()
    if isinstance(value, list):
        items = [thrift(item) for item in value]
        head = bytes([0xF0 | (items[0][0] if items else 12)]) + varint(len(items))
        return 9, head + b"".join(data for _, data in items)
    fields = [(number, *thrift(item)) for number, item in value.items() if item is not None]
    return 12, b"".join(bytes([kind]) + varint(2 * n) + data for n, kind, data in fields) + b"\0"


def leaf(
    name: str, repetition: int = OPTIONAL, kind: int = INT32, converted: int | None = None
) -> dict:
    return {1: kind, 3: repetition, 4: name, 6: converted}


def group(
    name: str, repetition: int | None, child_count: int, converted: int | None = None
) -> dict:
    return {3: repetition, 4: name, 5: child_count, 6: converted}


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def levels(*values: int) -> bytes:
    runs = b"".join(bytes([2, value]) for value in values)
    return integers(len(runs)) + runs


def page(
    count: int,
    body: bytes,
    encoding: int = PLAIN,
    level_encoding: int = RLE,
    kind: int = 0,
    size: int | None = None,
    crc: int | None = None,
) -> Page:
    details = {0: {5: {1: count, 2: encoding, 3: level_encoding, 4: level_encoding}}, 1: {6: {}}}
    header = {1: kind, 2: size or len(body), 3: len(body), 4: crc, 99: [{1: 0.5, 2: "unknown"}]}
    header |= details.get(kind, {7: {1: count, 2: PLAIN_DICTIONARY}})
    return 0 if kind else count, thrift(header)[1] + body


def file(
    schema: list[dict],
    rows: int,
    *columns: list[Page],
    chunk: dict | None = None,
    footer: dict | None = None,
) -> bytes:
    """One row group. A column is a list of pages. `chunk` and `footer` replace fields."""
    data, chunks = b"PAR1", []
    for element, pages in zip([e for e in schema if 1 in e], columns, strict=True):
        stored = b"".join(body for _, body in pages)
        count, size = Long(sum(count for count, _ in pages)), Long(len(stored))
        about = {1: element[1], 2: [PLAIN], 3: [element[4]], 4: 0, 5: count, 6: size, 7: size}
        chunks.append({2: Long(0), 3: about | {9: Long(len(data))} | (chunk or {})})
        data += stored
    row_groups = [{1: chunks, 2: Long(0), 3: Long(rows)}]
    elements = [group("schema", None, 1), *schema]
    metadata = thrift({1: 1, 2: elements, 3: Long(rows), 4: row_groups} | (footer or {}))[1]
    return data + metadata + integers(len(metadata)) + b"PAR1"


def signed_crc(body: bytes) -> int:
    return struct.unpack("<i", struct.pack("<I", zlib.crc32(body)))[0]


X = [leaf("x")]
BODY = levels(1, 0, 1) + integers(7, 8)
PAGE = page(3, BODY)
DICTIONARY = page(2, integers(7, 8), kind=2)
LIST = [group("x", OPTIONAL, 1, converted=3), leaf("array", REPEATED)]
PAIRS = [group("x", REPEATED, 2), leaf("a", REQUIRED), leaf("b", REQUIRED)]


def indices(first: int, second: int) -> Page:
    return page(3, levels(1, 0, 1) + bytes([8, 2, first, 2, second]), PLAIN_DICTIONARY)


# Each holds column x with 7, null and 8.
ODD_FILES = {
    "bit_packed_levels": file(X, 3, [page(3, b"\xa0" + integers(7, 8), level_encoding=BIT_PACKED)]),
    "dictionary_offset_0": file(X, 3, [DICTIONARY, indices(0, 1)], chunk={11: Long(0)}),
    "wrong_total_sizes": file(X, 3, [PAGE], chunk={6: Long(-5), 7: Long(3)}, footer={3: Long(0)}),
    "empty_pages": file(X, 3, [page(0, b""), page(0, b"index", kind=1), PAGE, page(0, b"")]),
    "unknown_fields": file(X, 3, [PAGE], chunk={40: {1: [[1]]}}, footer={300: ["a"] * 20}),
    "unknown_type": file([leaf("x") | {10: {77: {1: "?"}}}], 3, [PAGE]),
    "checksum": file(X, 3, [page(3, BODY, crc=signed_crc(BODY))]),
    "short_bit_packed_run": file(
        X, 3, [DICTIONARY, page(3, levels(1, 0, 1) + bytes([8, 3, 0, 1]), PLAIN_DICTIONARY)]
    ),
}

# The lists [1, 2, 3, 4], null, [] and [5, 6], in the old form with two levels.
SPANNING_ROWS = file(
    LIST,
    4,
    [
        page(1, levels(0) + levels(2) + integers(1)),
        page(2, levels(1, 1) + levels(2, 2) + integers(2, 3)),
        page(4, levels(1, 0, 0, 0) + levels(2, 0, 1, 2) + integers(4, 5)),
        page(1, levels(1) + levels(2) + integers(6)),
    ],
)


def list_page(repetitions: list[int], definitions: list[int]) -> list[Page]:
    values = integers(*range(len(definitions)))
    return [page(len(definitions), levels(*repetitions) + levels(*definitions) + values)]


IN_X = "row group 1: column 'x': "
IN_LIST = "row group 1: column 'x.array': "
# By what the message must say after the file's name.
BAD_FILES = [
    ("it is empty", b""),
    ("it is not a Parquet file", b"a,b\n1,2\n" * 5),
    ("it lacks the footer", file(X, 3, [PAGE])[:-1]),
    ("it is encrypted", b"PARE" + bytes(20) + b"PARE"),
    ("it is encrypted", file(X, 3, [PAGE], footer={8: {1: {}}})),
    ("the footer is damaged", b"PAR1" + bytes(20) + integers(2**31 - 1) + b"PAR1"),
    ("the schema is damaged", file([group("x", OPTIONAL, 2), leaf("y")], 3, [PAGE])),
    (
        "field 'x' is nested more than 100 deep",
        file([group("x", OPTIONAL, 1)] * 101 + X, 3, [PAGE]),
    ),
    (IN_X + "the footer is damaged: it counts 3 values", file(X, 2**39, [PAGE])),
    (IN_X + "a page's header is damaged", file(X, 3, [PAGE], chunk={9: Long(2**50)})),
    (IN_X + "a page's header is damaged", file(X, 2, [PAGE], chunk={5: Long(2)})),
    (IN_X + "a page of 2.0 GiB: no room", file(X, 3, [page(3, BODY, size=2**31 - 1)])),
    (IN_X + "a page is damaged: it fails its checksum", file(X, 3, [page(3, BODY, crc=1)])),
    (IN_X + "a page does not decompress", file(X, 3, [PAGE], chunk={4: 1})),
    (IN_X + "faro cannot read the codec 'lzo'", file(X, 3, [PAGE], chunk={4: 3})),
    (IN_X + "faro cannot read encoding 50", file(X, 3, [page(3, BODY, encoding=50)])),
    (IN_X + "a page's values are damaged", file(X, 3, [page(3, BODY[:-1])])),
    (IN_X + "a page's values are damaged", file(X, 3, [DICTIONARY, indices(0, 2)])),
    (IN_X + "a page's values are damaged", file(X, 3, [indices(0, 0)])),
    (IN_X + "the dictionary is damaged", file(X, 3, [page(9, bytes(8), kind=2), indices(0, 1)])),
    (IN_X + "a page's levels are damaged", file(X, 3, [page(3, levels(1, 2, 1) + bytes(12))])),
    (IN_LIST + "a page's levels are damaged", file(LIST, 1, list_page([1, 0], [2, 2]))),
    (IN_LIST + "a page's levels are damaged", file(LIST, 1, list_page([0, 1], [0, 2]))),
    (IN_LIST + "its pages are damaged", file(LIST, 1, list_page([0, 0], [2, 2]))),
    (IN_LIST + "its pages are damaged", file(LIST, 2, list_page([0, 1], [2, 2]))),
    (
        IN_X + "its pages are damaged: its fields differ",
        file(PAIRS, 1, list_page([0, 1], [1, 1]), list_page([0], [1])),
    ),
]
