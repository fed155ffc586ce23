"""Reads the rows of an Avro container file. Blocks are unpacked here, so that their size and checksums are checked."""

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import fastavro
import pyarrow as pa

from cdc_assets.replay.reading.files.avro_schema import Translator, without_logical_types
from cdc_assets.replay.reading.files.compression import CODECS, Allowance, feed
from cdc_assets.replay.reading.files.payloads import Schema
from cdc_assets.replay.reading.files.stretch import Damaged
from cdc_assets.replay.reading.jsontext import compact

_LARGEST_BLOCK = 256 * 2**20
_SYNC_SIZE = 16


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # fastavro has no class of its own for bad input
        raise Damaged from error


def avro_rows(file: IO[bytes], allowance: Allowance) -> tuple[Schema, Iterator[Any]]:
    size = file.seek(0, io.SEEK_END)
    file.seek(4)
    with _decoding():
        header = _read(file, {"type": "map", "values": "bytes"})
        written = json.loads(header["avro.schema"])
        stored = fastavro.parse_schema(without_logical_types(written))
        schema, spelling = Translator().translate(written)
        compact(schema)  # refuses a name that is no text
        codec = header.get("avro.codec", b"null").decode()
    sync = file.read(_SYNC_SIZE)
    if len(sync) < _SYNC_SIZE or codec not in ("null", "snappy", *CODECS.keys() - {"gzip"}):
        raise Damaged

    def rows() -> Iterator[Any]:
        while file.tell() < size:
            with _decoding():
                count, length = _read(file, "long"), _read(file, "long")
                if count < 0 or not 0 <= length <= min(size, _LARGEST_BLOCK):
                    raise Damaged
                allowance.spend(count)
                data = _unpacked(file.read(length), codec)
                allowance.spend(len(data))
                block = io.BytesIO(data)
                yield from (spelling(_read(block, stored)) for _ in range(count))
            if file.read(_SYNC_SIZE) != sync or block.tell() != len(data):
                raise Damaged

    return schema, rows()


def _read(file: IO[bytes], schema: Any) -> Any:
    return fastavro.schemaless_reader(file, schema)


def _unpacked(data: bytes, codec: str) -> bytes:
    if codec == "null":
        return data
    if codec == "snappy":
        return _from_snappy(data[:-4], checksum=int.from_bytes(data[-4:]))
    member = CODECS[codec]()
    unpacked = b"".join(feed(member, data, Allowance(_LARGEST_BLOCK)))
    if not member.decompressor.eof:
        raise Damaged
    return unpacked


def _from_snappy(data: bytes, checksum: int) -> bytes:
    size = 0
    for index, byte in enumerate(data[:5]):  # it starts with its unpacked size, seven bits a byte
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    if size > _LARGEST_BLOCK:
        raise Damaged
    unpacked: bytes = pa.decompress(data, size, codec="snappy", asbytes=True)
    if zlib.crc32(unpacked) != checksum:
        raise Damaged
    return unpacked
