"""The `export` and `limits` sections of the rules file: where the files are and how they are spelled."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ByteSize, Field, ValidationInfo, field_validator

from cdc_assets.contract.section import Section, beside_rules

Format = Literal["debezium", "wal2json"]
Begins = Literal["snapshot", "empty", "overlapping_snapshot"]


class ExportRules(Section):
    location: str = Field(description="A folder (searched recursively), a glob or an fsspec URL.")
    format: Format = Field("debezium", description="The producer that wrote the export.")
    begins: Begins = Field(
        description="How the export starts: with a `snapshot`, from `empty` tables, or with an "
        "`overlapping_snapshot` (a load that carries no position)."
    )
    boundary: str | None = Field(None, description="The position of a snapshot whose rows do not carry one.")
    log_starts: list[datetime] = Field(
        [], description="The source times at which a new log began, as after a failover. UTC unless an offset is given."
    )
    include: list[str] = Field([], description="Read only files that match one of these globs.")
    exclude: list[str] = Field([], description="Leave out files that match one of these globs.")
    decimals: Literal["string", "base64", "double"] | None = Field(
        None, description="How an export without schemas spells decimals (Debezium's `decimal.handling.mode`)."
    )
    binary: Literal["base64", "base64-url-safe", "hex"] = Field(
        "base64", description="How a column declared as `BLOB` is spelled (Debezium's `binary.handling.mode`)."
    )
    unavailable_value: str = Field(
        "__debezium_unavailable_value", min_length=1, description="Debezium's `unavailable.value.placeholder`."
    )

    @field_validator("location")
    @classmethod
    def _resolve_location(cls, location: str, info: ValidationInfo) -> str:
        if "://" not in location:
            return str(beside_rules(Path(location), info))
        if re.search(r"://[^/]*:[^/]*@|\?[^/]*=", location):
            raise ValueError("the URL holds credentials or options. Put them in the environment instead")
        return location

    @field_validator("log_starts")
    @classmethod
    def _in_time_order(cls, starts: list[datetime]) -> list[datetime]:
        return sorted(start if start.tzinfo else start.replace(tzinfo=UTC) for start in starts)


class Limits(Section):
    record_size: ByteSize = Field(ByteSize(64 * 2**20), gt=0, description="A longer record is unreadable.")
    nesting: int = Field(200, ge=8, le=400, description="A record that nests deeper is unreadable.")
    decompression_ratio: int = Field(
        2000, gt=0, description="A file that unpacks to more than this many times its size is unreadable."
    )
