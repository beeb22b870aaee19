"""Reads a Parquet file's Thrift structures that pyarrow does not show, as dicts by field id."""

import struct


class Thrift:
    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def varint(self) -> int:
        number = shift = 0
        while True:
            (byte,) = self.take(1)
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number

    def value(self, kind: int) -> object:
        if kind in (1, 2):
            return self.take(1) == b"\1"
        if kind == 3:
            return self.take(1)[0]
        if kind in (4, 5, 6):
            number = self.varint()
            return number >> 1 ^ -(number & 1)
        if kind == 8:
            return self.take(self.varint())
        if kind == 9:
            count, kind = divmod(self.take(1)[0], 16)
            return [self.value(kind) for _ in range(self.varint() if count == 15 else count)]
        assert kind == 12, kind
        return self.struct()

    def struct(self) -> dict:
        fields, number = {}, 0
        while head := self.take(1)[0]:
            step, kind = divmod(head, 16)
            number = number + step if step else self.value(4)
            fields[number] = kind == 1 if kind in (1, 2) else self.value(kind)
        return fields


def read_exactly(data: bytes, offset: int, size: int) -> dict:
    reader = Thrift(data, offset)
    fields = reader.struct()
    assert reader.at == offset + size
    return fields


def footer(data: bytes) -> dict:
    (size,) = struct.unpack("<I", data[-8:-4])
    return read_exactly(data, len(data) - 8 - size, size)


def indexed_pages(data: bytes, chunk: dict, row_count: int) -> list[tuple[int, int]]:
    """The rows of each page, once the offset index has been checked against the pages."""
    places = read_exactly(data, chunk[4], chunk[5])[1]
    metadata = chunk[3]
    at, level_count = metadata[9], 0
    for place in places:
        reader = Thrift(data, at)
        header = reader.struct()
        assert 4 in header, "a page has no CRC"
        assert (place[1], place[2]) == (at, reader.at + header[3] - at)
        at += place[2]
        level_count += header[5][1]
    assert at == metadata.get(11, metadata[9]) + metadata[7]
    assert level_count == metadata[5]
    starts = [place[3] for place in places]
    return list(zip(starts, [*starts[1:], row_count], strict=True))


def column_index(data: bytes, chunk: dict) -> dict | None:
    return read_exactly(data, chunk[6], chunk[7]) if 6 in chunk else None
