"""The uncompressed size that a Parquet file declares, which polars does not report before decompressing."""

import io

type _Value = int | list[_Value] | dict[int, _Value]

# Type codes of Thrift's compact protocol, and field numbers of parquet.thrift.
_INTEGERS, _BINARY, _LISTS, _STRUCT = (4, 5, 6), 8, (9, 10), 12
_FIXED_SIZES = {1: 0, 2: 0, 3: 1, 7: 8}  # true, false, byte and double
_ROW_GROUPS, _COLUMNS, _METADATA, _UNCOMPRESSED_SIZE = 4, 1, 3, 6


def read_uncompressed_size(content: bytes) -> int:
    """Return the bytes of all pages of the Parquet file `content`. Raises `OSError` for an invalid footer."""
    footer_size = int.from_bytes(content[-8:-4], "little")
    try:
        footer = _read_value(io.BytesIO(content[-8 - footer_size : -8]), _STRUCT)
    except (LookupError, RecursionError) as error:
        raise OSError from error
    return _sum_field(footer, [_ROW_GROUPS, _COLUMNS, _METADATA, _UNCOMPRESSED_SIZE])


def _sum_field(value: _Value, path: list[int]) -> int:
    if isinstance(value, list):
        return sum(_sum_field(item, path) for item in value)
    if isinstance(value, dict):
        return _sum_field(value.get(path[0], 0), path[1:]) if path else 0
    return value


def _read_value(stream: io.BytesIO, kind: int) -> _Value:
    """Read one value. Integers are returned without their sign, and other scalars as 0."""
    if kind in _INTEGERS:
        return _read_varint(stream) >> 1
    if kind in _LISTS:
        size, item_kind = divmod(stream.read(1)[0], 16)
        size = _read_varint(stream) if size == 15 else size
        return [_read_value(stream, max(item_kind, 3)) for _ in range(size)]  # A boolean item is a byte.
    if kind == _STRUCT:
        fields, number = {}, 0
        while header := stream.read(1)[0]:
            number = number + (header >> 4) if header >> 4 else _read_varint(stream) >> 1
            fields[number] = _read_value(stream, header & 15)
        return fields
    size = _read_varint(stream) if kind == _BINARY else _FIXED_SIZES[kind]
    if len(stream.read(min(size, 2**31))) < size:
        raise IndexError
    return 0


def _read_varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value
