"""Numbers and dates as people spell them, turned into the text that a type reads (docs/csv.md)."""

import re
from collections.abc import Callable
from functools import partial

from cdc_assets.contract.column_types import ColumnType
from cdc_assets.formats.types.plain import NUMERAL, Misfit

WHITE_SPACE = " \t\r\n"
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, None)}
_WORDS = {"yes": "true", "y": "true", "no": "false", "n": "false"}
_FLAGS = re.ASCII | re.IGNORECASE
_NUMBERS = {
    mark: re.compile(
        rf"([+-]?)(\d+|[1-9]\d{{0,2}}([{other}' \u00a0\u202f])\d{{3}}(?:\3\d{{3}})*)(?:[{mark}](\d+))?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_CLOCK = r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)(?: *(?P<half>[AP])M)?"
_TIME = re.compile(_CLOCK, _FLAGS)
_AND_TIME = rf"(?:(?:(?-i:T)|:|, | +){_CLOCK}(?: *(?P<offset>(?-i:Z|UTC)|[+-][\d:]+))?)?"
_MOMENTS = [
    re.compile(date + _AND_TIME, _FLAGS)
    for date in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)(?: +|-)(?P<month>[a-z]+)(?: +|-)(?P<year>\d{4})",
        r"(?P<month>[a-z]+)(?: +|-)(?P<day>\d\d?),?(?: +|-)(?P<year>\d{4})",
        r"(?P<first>\d\d?)(?P<between>[-/.])(?P<second>\d\d?)(?P=between)(?P<year>\d{4})",
    )
]


class Ambiguous(Misfit):
    """The text has two readings. The argument is the setting that would choose one."""


def respeller(column: ColumnType, decimal_mark: str | None, date_order: str | None) -> Callable[[str], str] | None:
    """A function of trimmed text, or None for a type whose text is taken as it is."""
    if column.is_array or column.encoding or column.name in ("VARCHAR", "BLOB"):
        return None
    if column.name == "BOOLEAN":
        return lambda text: _WORDS.get(text.lower(), text)
    if column.name == "TIME":
        return _respell_time
    if column.name.startswith(("DATE", "TIMESTAMP")):
        return partial(respell_moment, order=date_order)
    return partial(respell_number, mark=decimal_mark)


def respell_number(text: str, mark: str | None) -> str:
    if mark is None and NUMERAL.fullmatch(text):
        return text
    readings = {number for tried in mark or ".," if (number := number_under(text, tried))}
    if len(readings) > 1:
        raise Ambiguous("decimal_mark")
    return readings.pop() if readings else text


def number_under(text: str, mark: str) -> str | None:
    if not (found := _NUMBERS[mark].fullmatch(text)):
        return None
    sign, whole, grouping, fraction = found.groups()
    return sign + (whole.replace(grouping, "") if grouping else whole) + (f".{fraction}" if fraction else "")


def respell_moment(text: str, order: str | None) -> str:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _MOMENTS)), None)
    if found is None:
        return text
    if "first" in found.re.groupindex:
        day, month = _day_and_month(found, order)
    else:
        day = int(found["day"])
        month = int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"].lower(), 0)
    date = f"{found['year']}-{month:02}-{day:02}"
    if found["hour"] is None:
        return date
    offset = "Z" if found["offset"] == "UTC" else found["offset"] or ""
    return f"{date} {clock}{offset}" if (clock := _clock(found)) else text


def order_shown_by(text: str) -> str | None:
    """The only order in which `text` can be a date, if just one fits."""
    found = _MOMENTS[-1].fullmatch(text)
    if found is None or (int(found["first"]) > 12) == (int(found["second"]) > 12):
        return None
    return "dmy" if int(found["first"]) > 12 else "mdy"


def _day_and_month(found: re.Match[str], order: str | None) -> tuple[int, int]:
    first, second = int(found["first"]), int(found["second"])
    order = order or ("dmy" if found["between"] == "." else order_shown_by(found[0]))
    if order is None and first != second and first <= 12:
        raise Ambiguous("date_order")
    return (second, first) if order == "mdy" else (first, second)


def _respell_time(text: str) -> str:
    found = _TIME.fullmatch(text)
    return (found and _clock(found)) or text


def _clock(found: re.Match[str]) -> str | None:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found["half"] in "Pp" else 0)
    return f"{hour:02}{found['rest']}"
