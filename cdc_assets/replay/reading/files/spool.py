"""Holds what a file unpacks to, on disk once it is large, so that it can be checked whole before it is believed."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from cdc_assets.replay.reading.files.stretch import BLOCK_SIZE

Text = bytes | mmap.mmap

_IN_MEMORY = 16 * 2**20


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_SIZE), b"")


@contextmanager
def spooled(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        for block in blocks:
            file.write(block)
        file.seek(0)
        yield file


@contextmanager
def searchable(blocks: Iterable[bytes]) -> Iterator[Text]:
    """All of the text as one object, for splitters whose records span lines."""
    with spooled(blocks) as file:
        size = file.seek(0, 2)
        file.seek(0)
        # The map is not closed here: a match that points into it may still be alive. It goes with the last of them.
        yield file.read() if size <= _IN_MEMORY else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def release_pages(text: Text) -> None:
    """Keep what was read of a mapped file from adding up in memory."""
    if isinstance(text, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        text.madvise(mmap.MADV_DONTNEED)
