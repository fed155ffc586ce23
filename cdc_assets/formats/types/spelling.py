"""What a Debezium export's settings say about its values: the placeholder, and the encodings that no schema names."""

import base64
import hashlib
import uuid
from collections.abc import Sequence
from typing import Any

from cdc_assets.contract.column_types import ColumnType, decimal_digits
from cdc_assets.contract.export_rules import ExportRules
from cdc_assets.formats.types import encodings
from cdc_assets.formats.types.encodings import Decode, Encoding, decoder
from cdc_assets.formats.types.plain import plain_text

_BINARY_ENCODINGS = {"base64": encodings.BYTES, "base64-url-safe": encodings.URL_SAFE_BYTES, "hex": None}


class Spelling:
    """Plain values: there is no placeholder, bytes are hex, and a declared type implies no encoding."""

    placeholders: Sequence[Any] = ()
    """The values that mean "unavailable"."""
    placeholder_texts: frozenset[str] = frozenset()

    def is_unavailable(self, value: Any) -> bool:
        return False

    def implied_encoding(self, declared: ColumnType, is_described: bool) -> Encoding:
        return Encoding()

    def implied_decoder(self, declared: ColumnType, is_described: bool) -> Decode:
        return decoder(*self.implied_encoding(declared, is_described))


PLAIN_SPELLING = Spelling()


class DebeziumSpelling(Spelling):
    def __init__(self, export: ExportRules) -> None:
        self._export = export
        text = export.unavailable_value
        data = text.encode()
        as_bytes = (base64.b64encode(data).decode(), base64.urlsafe_b64encode(data).decode(), data.hex())
        as_uuid = str(uuid.UUID(bytes=hashlib.md5(data, usedforsecurity=False).digest(), version=3))
        self.placeholder_texts = frozenset((text, *as_bytes, plain_text({text: text})))
        lists = ([item] for item in (*self.placeholder_texts, as_uuid))
        self.placeholders = [*self.placeholder_texts, *lists, list(data), {text: text}]

    def is_unavailable(self, value: Any) -> bool:
        if type(value) is str:
            return value in self.placeholder_texts
        return type(value) in (list, dict) and value in self.placeholders

    def implied_encoding(self, declared: ColumnType, is_described: bool) -> Encoding:
        if declared.name == "DATE":
            return Encoding("Date")
        if declared.name == "BLOB":
            return Encoding(_BINARY_ENCODINGS[self._export.binary])
        if not _is_decimal(declared) or is_described or self._export.decimals in ("string", "double"):
            return Encoding()
        if self._export.decimals is None:
            return Encoding(encodings.UNLESS_BASE64)
        digits = decimal_digits(declared.name)
        return Encoding(encodings.DECIMAL, digits[1]) if digits else Encoding(encodings.FAILING)

    def implied_decoder(self, declared: ColumnType, is_described: bool) -> Decode:
        otherwise = decoder("VariableScaleDecimal") if _is_decimal(declared) else plain_text
        return decoder(*self.implied_encoding(declared, is_described), otherwise)


def _is_decimal(declared: ColumnType) -> bool:
    return declared.name.startswith(("DECIMAL", "NUMERIC"))
