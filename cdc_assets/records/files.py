"""Read a kept file as records, whatever holds them. Its kind is told from its first bytes, never from its name."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import zstandard

from cdc_assets.contract.errors import StoreError
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.records import avro, parquet
from cdc_assets.records.batch import DIGEST_DIGITS, Batch, DamagedFile, Unreadable
from cdc_assets.records.closure import Closure
from cdc_assets.records.compression import MAGIC_BYTES, codec_of, unpack
from cdc_assets.records.console_dumps import is_console_dump, only_values
from cdc_assets.records.csv_file import CsvFile
from cdc_assets.records.csv_shared import shared_batches
from cdc_assets.records.json_text import is_json, split_json, split_json_lines, without_leading_comment
from cdc_assets.records.limits import Allowance
from cdc_assets.records.streams import chunks_of, peek, spooled
from cdc_assets.records.table_paths import is_shared_file
from cdc_assets.records.text import as_utf8

TYPED_MAGIC = (avro.MAGIC, parquet.MAGIC)
_ZIP_MAGIC = b"PK\3\4"


def read_records(file: KeptFile, rules: Rules) -> Iterator[Batch]:
    """In bounded memory. No batch is empty, and a damaged file is one unreadable record."""
    closure = Closure()
    try:
        yield from filter(len, _batches(file, rules, closure))
    except DamagedFile as damage:
        yield Batch.of_unreadable([Unreadable(1, file.sha256[:DIGEST_DIGITS], str(damage))])
    else:
        closure.check(file.path)


def delivered_bytes(file: KeptFile) -> Generator[bytes, None, None]:
    try:
        with file.blob.open("rb") as blob, zstandard.ZstdDecompressor().stream_reader(blob) as stream:
            yield from chunks_of(stream)
    except (OSError, zstandard.ZstdError) as error:
        remedy = "Restore the store from a backup, or run again with a new store."
        raise StoreError(f"Cannot read the kept copy of {file.path} at {file.blob}: {error}.", remedy) from None


def csv_header(file: KeptFile, rules: Rules) -> tuple[str, tuple[str, ...]] | None:
    """The file's table and the names in its header, if it is CSV and has both."""
    layout = rules.source.layout
    if not layout or not (csv_file := CsvFile(file.path, layout, rules)).table:
        return None
    header = (head := csv_head(file, rules)) and csv_file.header(head)
    return (csv_file.table, tuple(header.names)) if header else None


def csv_head(file: KeptFile, rules: Rules) -> bytes | None:
    """The start of its text, if it is read as CSV."""
    if not rules.source.layout or not rules.source.layout.reads_csv:
        return None
    with suppress(DamagedFile), _unpacked(file, Allowance(file.size, rules.limits)) as (magic, chunks):
        if not magic.startswith(TYPED_MAGIC):
            head, _ = without_leading_comment(*as_utf8(chunks))
            return None if is_json(head) else head
    return None


@contextmanager
def _unpacked(file: KeptFile, allowance: Allowance) -> Iterator[tuple[bytes, Iterator[bytes]]]:
    """The first bytes of what the file holds, and all of them."""
    with ExitStack() as held:
        magic, chunks = peek(held.enter_context(closing(delivered_bytes(file))), MAGIC_BYTES)
        if codec := codec_of(magic):
            magic, chunks = peek(chunks_of(held.enter_context(spooled(unpack(chunks, codec, allowance)))), MAGIC_BYTES)
        if magic.startswith(_ZIP_MAGIC) or codec_of(magic):
            raise DamagedFile("it is a zip archive, or is compressed twice; deliver its contents instead")
        yield magic, chunks


def _batches(file: KeptFile, rules: Rules, closure: Closure) -> Iterator[Batch]:
    limits, layout = rules.limits, rules.source.layout
    allowance = Allowance(file.size, limits)
    with _unpacked(file, allowance) as (magic, chunks):
        if magic.startswith(TYPED_MAGIC):
            split = avro.split_avro if magic.startswith(avro.MAGIC) else parquet.split_parquet
            with spooled(chunks) as stream:
                yield from split(stream, allowance, limits, closure)
            return
        head, text = without_leading_comment(*as_utf8(chunks))
        if layout and layout.reads_csv and not is_json(head):
            if is_shared_file(file.path, rules):
                yield from shared_batches(head, text, rules, closure)
            else:
                yield from CsvFile(file.path, layout, rules).batches(head, text, closure)
        elif not (layout and layout.reads_csv) and is_console_dump(head):
            yield from split_json_lines(only_values(text, limits.record_size), limits, closure)
        else:
            yield from split_json(head, text, limits, closure)
