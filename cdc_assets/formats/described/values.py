"""How a described format spells its values, and what that leaves in doubt."""

from collections.abc import Iterator
from typing import Any

from cdc_assets.contract.caveats import Doubt, Limit
from cdc_assets.contract.column_types import ColumnType, parse_type
from cdc_assets.contract.export_rules import ExportRules
from cdc_assets.contract.layouts import Layout
from cdc_assets.contract.rules import TableRules
from cdc_assets.formats.reading import Image, ImageLayout
from cdc_assets.formats.respelling import WHITE_SPACE, Ambiguous, respeller
from cdc_assets.formats.types import encodings
from cdc_assets.formats.types.encodings import Decode, decoder
from cdc_assets.formats.types.plain import plain_text
from cdc_assets.formats.types.spelling import Spelling

_BASE64_ENCODINGS = {"base64": encodings.BYTES, "base64-url-safe": encodings.URL_SAFE_BYTES}
_LIKE_NULL = ("", "NULL", "\\N")


class DescribedSpelling(Spelling):
    def __init__(self, layout: Layout, export: ExportRules) -> None:
        self._export = export
        self._binary = layout.binary or export.binary
        self.placeholder_texts = frozenset(() if layout.unavailable is None else (layout.unavailable,))

    def is_unavailable(self, value: Any) -> bool:
        return type(value) is str and value in self.placeholder_texts

    def implied_decoder(self, declared: ColumnType, is_described: bool) -> Decode:
        if is_described or declared.is_array:
            return plain_text
        if declared.name == "BLOB" and self._binary == "hex":
            return lambda value: plain_text(value).removeprefix("0x")
        if declared.name == "BLOB":
            return decoder(_BASE64_ENCODINGS[self._binary])
        if respell := respeller(declared, self._export.decimal_mark, self._export.date_order):
            return lambda value: respell(value.strip(WHITE_SPACE)) if type(value) is str else plain_text(value)
        return plain_text


class TextColumns:
    """The columns of one table in scope whose values may come as text that people spelled."""

    def __init__(self, table: TableRules, export: ExportRules) -> None:
        declared = {name: parse_type(type_name) for name, type_name in table.columns.items()}
        self._not_text = {name for name, column in declared.items() if column.is_array or column.name != "VARCHAR"}
        self._respellers = [
            (name, respell)
            for name, column in declared.items()
            if (respell := respeller(column, export.decimal_mark, export.date_order))
        ]
        self._like_null = (*_LIKE_NULL, None) if "" in export.csv.null_text else _LIKE_NULL

    def clear_blanks(self, image: Image, layout: ImageLayout) -> None:
        for name, _ in self._respellers:
            value = image.get(name)
            is_blank = type(value) is str and not value.strip(WHITE_SPACE)
            if is_blank and not _is_typed(name, layout) and not layout.spelling.is_unavailable(value):
                image[name] = None

    def caveats(self, image: Image, layout: ImageLayout, is_csv: bool) -> Iterator[str]:
        for name, respell in self._respellers:
            value = image.get(name)
            if type(value) is str and _may_be_ambiguous(value) and not _is_typed(name, layout):
                try:
                    respell(value.strip(WHITE_SPACE))
                except Ambiguous:
                    yield f"{Doubt.AMBIGUOUS_SPELLING}:{name}"
        if is_csv:
            for name, value in image.items():
                if value in self._like_null and name not in self._not_text:
                    yield f"{Limit.AMBIGUOUS_NULL}:{name}"


def _may_be_ambiguous(text: str) -> bool:
    start = text.lstrip(WHITE_SPACE)[1:3]
    return "," in text or "/" in start or "-" in start


def _is_typed(name: str, layout: ImageLayout) -> bool:
    return name in layout.fields and layout.fields[name].type is not None
