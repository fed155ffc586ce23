"""How the stored values of Avro and Parquet are spelled in a Kafka Connect payload."""

import base64
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Raw

from cdc_assets.contract.export_rules import Limits
from cdc_assets.replay.reading.files.spool import spooled
from cdc_assets.replay.reading.files.stretch import BLOCK_SIZE, Stretch
from cdc_assets.replay.reading.jsontext import compact, nests_deeper
from cdc_assets.replay.reading.values import moments

Schema = dict[str, Any]
Spelling = Callable[[Any], Any]

ZONED_TIMESTAMP = {"type": "string", "name": "io.debezium.time.ZonedTimestamp"}


def time_schema(name: str, kind: str = "int64") -> Schema:
    return {"type": kind, "name": f"io.debezium.time.{name}"}


def decimal_schema(precision: Any, scale: Any) -> Schema:
    parameters = {"scale": str(scale), "connect.decimal.precision": str(precision)}
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters}


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def as_number(value: float) -> Raw | str:
    if math.isfinite(value):
        return Raw(repr(value))
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def as_zoned(decimals: int, count: int) -> str:
    try:
        return moments.zoned_text(decimals, count)
    except ValueError:
        return str(count)


def stretches_of_rows(schema: Schema, payloads: Iterable[Any], limits: Limits) -> Iterator[Stretch]:
    """Every row is decoded before the first is given out, since a later one may show that the file is damaged."""
    schema_text = compact(schema)
    with spooled(compact(payload) + b"\n" for payload in payloads) as file:
        while lines := file.readlines(BLOCK_SIZE):
            records: list[bytes] = []
            stretch = Stretch(records, schema=schema_text)
            for line in lines:
                if len(line) - 1 > limits.record_size or nests_deeper(line, limits.nesting):
                    stretch.refused.append(stretch.digest(line))
                else:
                    records.append(line[:-1])
            yield stretch
