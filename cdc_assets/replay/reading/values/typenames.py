"""Which type and encoding a column has, from its declared name and from what its record carries."""

import re
from typing import NamedTuple

from cdc_assets.contract.export_rules import ExportRules
from cdc_assets.replay.reading.values.casts import INTEGER_RANGES, PLAIN_TYPES, decimal_digits, decimal_type


class Typing(NamedTuple):
    """How the values of one column are read."""

    type: str | None = None
    """Of the elements, in an array. None if the column is untyped."""
    encoding: str | None = None
    size: int | None = None
    is_array: bool = False
    holds_anything: bool = False

    @property
    def published(self) -> str | None:
        if self.type is None:
            return None
        return ("VARCHAR" if self.type == "NUMERIC" else self.type) + ("[]" if self.is_array else "")

    @property
    def is_fractional(self) -> bool:
        return not self.is_array and (self.type or "").startswith(("DECIMAL", "NUMERIC", "FLOAT", "DOUBLE"))


UNTYPED = Typing()

_ENCODED = {
    "DATE": ["Date", "IsoDate"],
    "TIMESTAMP": ["Timestamp", "MicroTimestamp", "IsoTimestamp"],
    "TIMESTAMP_NS": ["NanoTimestamp"],
    "TIME": ["Time", "MicroTime", "IsoTime"],
    "NUMERIC": ["VariableScaleDecimal"],
    "VARCHAR": ["NanoTime", "Bits"],
}
_NOT_ENCODED = {
    "TIMESTAMPTZ": ["ZonedTimestamp"],
    "BIGINT": ["MicroDuration", "NanoDuration"],
    "INTEGER": ["Year"],
    "VARCHAR": ["ZonedTime", "Interval", "Json", "Uuid", "Enum", "EnumSet", "Xml", "Ltree"],
}
DEBEZIUM_NAMES = {name: Typing(kind, name) for kind, names in _ENCODED.items() for name in names} | {
    name: Typing(kind) for kind, names in _NOT_ENCODED.items() for name in names
}
_OTHER_NAMES = dict.fromkeys(["TEXT", "STRING", "CHAR", "JSON", "UUID", "INTERVAL", "TIMETZ", "BIT"], "VARCHAR") | {
    "BOOL": "BOOLEAN",
    "INT": "INTEGER",
    "HUGEINT": "DECIMAL(38,0)",
    "DECIMAL": "NUMERIC",
    "REAL": "FLOAT",
    "DATETIME": "TIMESTAMP",
    "BYTEA": "BLOB",
}


def declared_typing(name: str) -> Typing:
    """A name that is no type reads as text. Refusing it is the engine's part."""
    name = "".join(name.split())
    if name.endswith("[]"):
        return declared_typing(name[:-2])._replace(is_array=True, holds_anything=False)
    word = name.rpartition(".")[2]
    if word in DEBEZIUM_NAMES:
        return DEBEZIUM_NAMES[word]
    if bits := re.fullmatch(r"Bits\(([0-9]{1,9})\)", word):
        return Typing("VARCHAR", "Bits", int(bits[1]))
    if digits := re.fullmatch(r"(?:DECIMAL|NUMERIC)\(([0-9]{1,9})(?:,([0-9]{1,9}))?\)", name.upper()):
        return Typing(decimal_type(int(digits[1]), int(digits[2] or 0)))
    kind = _OTHER_NAMES.get(name.upper(), name.upper())
    if kind != "VARCHAR" and (kind in PLAIN_TYPES or kind in INTEGER_RANGES or decimal_digits(kind)):
        return Typing(kind)
    return Typing("VARCHAR", holds_anything=True)


def column_typing(declared: Typing | None, carried: Typing, export: ExportRules) -> Typing:
    if declared is None:
        return carried
    if carried.encoding:
        return declared._replace(encoding=carried.encoding, size=carried.size)
    if declared.encoding or export.format != "debezium":
        return declared
    if declared.type == "DATE":
        return declared._replace(encoding="Date")
    if declared.type == "BLOB":
        return declared._replace(encoding=export.binary)
    digits = decimal_digits(declared.type or "")
    if not digits and declared.type != "NUMERIC":
        return declared
    if carried.type or export.decimals in ("string", "double"):
        return declared._replace(encoding="VariableScaleDecimal")
    if export.decimals == "base64":
        return declared._replace(encoding="decimal_base64", size=digits[1] if digits else None)
    return declared._replace(encoding="decimal_unstated")
