"""Unpacks gzip, zstd, xz and bz2 in bounded memory."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import zstandard

from cdc_assets.replay.reading.files.stretch import BLOCK_SIZE, Damaged

# Only zstd cannot be told how much to give out at once. A piece this small unpacks to 16 MiB at most.
_ZSTD_PIECE = 512
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


class Allowance:
    """How much more a file may unpack to."""

    def __init__(self, limit: int) -> None:
        self._left = limit

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise Damaged


class Codec:
    """Unpacks one member. Afterwards `decompressor.eof` tells whether it was whole."""

    def __init__(self, decompressor: Any) -> None:
        self.decompressor = decompressor
        self.rest = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        while not self.decompressor.eof:
            unpacked = self.decompressor.decompress(data, BLOCK_SIZE)
            data = getattr(self.decompressor, "unconsumed_tail", b"")
            if not unpacked:
                break
            yield unpacked
        self.rest = self.decompressor.unused_data


class _Zstd(Codec):
    def __init__(self) -> None:
        super().__init__(zstandard.ZstdDecompressor().decompressobj())

    def feed(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _ZSTD_PIECE):
            yield self.decompressor.decompress(data[start : start + _ZSTD_PIECE])
            if self.decompressor.eof:
                self.rest = self.decompressor.unused_data + data[start + _ZSTD_PIECE :]
                return


CODECS: dict[str, Callable[[], Codec]] = {
    "gzip": lambda: Codec(zlib.decompressobj(wbits=31)),
    "deflate": lambda: Codec(zlib.decompressobj(wbits=-15)),
    "zstandard": _Zstd,
    "xz": lambda: Codec(lzma.LZMADecompressor(lzma.FORMAT_XZ)),
    "bzip2": lambda: Codec(bz2.BZ2Decompressor()),
}
_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstandard>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
)


def compression_of(start: bytes) -> str | None:
    if start.startswith(_ZIP):
        raise Damaged
    found = _SIGNATURE.match(start)
    return found.lastgroup if found else None


def feed(codec: Codec, data: bytes, allowance: Allowance) -> Iterator[bytes]:
    pieces = codec.feed(data)
    while True:
        try:
            piece = next(pieces, None)
        except (zlib.error, lzma.LZMAError, zstandard.ZstdError, OSError):  # bz2 raises the last
            raise Damaged from None
        if piece is None:
            return
        allowance.spend(len(piece))
        yield piece


def unpack(blocks: Iterable[bytes], compression: str, allowance: Allowance) -> Iterator[bytes]:
    """Every member in turn. Zero bytes may follow each."""
    codec = None
    for block in blocks:
        while block := block if codec else block.lstrip(b"\0"):
            codec = codec or CODECS[compression]()
            yield from feed(codec, block, allowance)
            block, codec = (codec.rest, None) if codec.decompressor.eof else (b"", codec)
    if codec:
        raise Damaged
