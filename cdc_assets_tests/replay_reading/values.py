"""Values at and past the edges of every type, and the ways in which a column can be typed."""

from msgspec import Raw

words = str.split

_NUMBERS = """
0 -0 1 -1 2 127 128 -128 -129 255 256 32767 32768 65536 20151 36902000 86399999 86400000 -5400000000 2147483647
2147483648 -2147472692 -2147472691 2932896 2932897 -719162 -719163 9007199254740992 9007199254740993 1741083302120
1741083302120000 1741083302120000001 9223372036825200000 -9223372036832400000 9223372036854775807 9223372036854775808
-9223372036854775808 18446744073709551615 18446744073709551616 100000000000000000000000
99999999999999999999999999999999999999 0.0 -0.0 1.0 1.5 1.50 1.005 0.1 1e3 1E+2 1.5e-7 0e5 1e22 3.14 1e38 3.5e38 1e308
1e309 1e-400 5e-324 1e9999 1e10000 12345678901234567.89 0.30000000000000004 999.995 -999.99 16777217.0
"""
_TEXTS = """|0|1|-1|+1|007|1.|.5|-.0|1.50|-0.00|1e3|1e|1_000| 1|1 |\u0661|0x10|NaN|nan|-nan|inf|+Inf|-Infinity
|INFINITY|infinity|true|T|f|yes|N|null|NULL|\\N|1234|B88=|/wY=|AIA=|AA==|AB==|A4A=|BQ==|====|AAAA====|B88|-_8=|+/8=
|B88=\n|deadBEEF|\\xdead|0xDEAD|0XDEAD|abc|\\x|2025-03-04|2025-03-04Z|2025-02-30|0000-00-00|0001-01-01|9999-12-31
|2025-03-04T00:00|20250304|2025-03-04 10:15:02.120|2025-03-04T10:15:02.123456789|2025-03-04T10:15:02.123456000
|2025-03-04T10:15:02.1234567891|2025-03-04T10:15:02Z|2025-03-04 10:15:02 +05:30|2025-03-04T10:15:02-0130
|2025-03-04T10:15:02+01:02:03|2025-03-04t10:15|2025-03-04 10:15+24|2025-03-04 10:15+05:60|0001-01-01T00:00:00+01
|9999-12-31T23:59:59.999999-01|2025-03-04T24:00:00|1677-12-31 23:59:59|1678-01-01|2261-12-31 23:59:59.999999999
|2262-01-01|2025-03-04T10:15:60|10:15|10:15:02.12|10:15:02Z|24:00:00|00:00:00|1:05|10:15:02.|10:15:02.1234567|{}
|{1,2}|{1,NULL,null}|{"a b","c\\"d",""}|{{1},{2}}|{1,}|{ 1}|{"NULL"}|{2025-03-04}|{"\\\\xdead"}|[1,2]
|\u00e9\U0001f600|a\x00b|\x7f\x1f\t|__debezium_unavailable_value|1,5|1,234|1.234|1.234,5|1,234.5|1 234|1'234'567.5
|1,234,567|0,123|1\u00a0234,50|-1,50|1,23,456|,5|  |\u00a01|2025-3-4|2025/03/04|2025.3.4 1:05 pm|2025-03/04
|4 Mar 2025|04-MAR-2025|March 4, 2025|Mar  4 2025 12:05AM|4 Sept 2025|4.3.2025|04/03/2025|13/03/2025|3/13/2025
|3/3/2025|0/3/2025|13/13/2025|4-3-2025, 10:15 UTC|2025-03-04:10:15:02|04/03/2025 13:15 PM|2025-03-04  1:15 +01
|1:05 PM|12:00 am|4 Mar, 2025|4 - Mar - 2025|2025-03-04 10:15 utc|04/03/2025 25:00|4.13.2025"""

VALUES = [
    *(Raw(number) for number in _NUMBERS.split()),
    *_TEXTS.replace("\n|", "|").split("|"),
    *(None, True, False, [], [None], [1, 2], [[1]], ["1", None, "x"], [True], [Raw("1.50")], ["B88="], [20151], {}),
    *({"b": 1, "a": [Raw("1.0")]}, {"scale": 3, "value": "B88="}, {"scale": -2, "value": "AQ=="}),
    *({"scale": 2, "value": ""}, {"scale": "2", "value": "AQ=="}, [{"scale": 1, "value": "AQ=="}]),
    *(["__debezium_unavailable_value"], list(b"__debezium_unavailable_value")),
]

DECLARED = words("""
VARCHAR Json BOOLEAN TINYINT SMALLINT INTEGER BIGINT UTINYINT UINTEGER UBIGINT HUGEINT DECIMAL(5,2)
DECIMAL(2,2) DECIMAL(38,10) NUMERIC DOUBLE FLOAT DATE TIMESTAMP TIMESTAMPTZ TIMESTAMP_NS TIME BLOB
Date Timestamp MicroTimestamp NanoTimestamp Time MicroTime NanoTime IsoDate IsoTime IsoTimestamp
VariableScaleDecimal Bits Bits(4) Bits(16) ZonedTimestamp Year INTEGER[] VARCHAR[] DATE[] BLOB[]
DOUBLE[] NUMERIC[] BOOLEAN[] DECIMAL(5,2)[] NanoTime[]
""")


def _decimal(**parameters):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters}


_TIMES = "Date Timestamp MicroTimestamp NanoTimestamp Time MicroTime NanoTime IsoDate ZonedTimestamp Year MicroDuration"
CONNECT_FIELDS = [
    *(
        {"type": kind}
        for kind in [
            "int8",
            "int16",
            "int32",
            "int64",
            "float",
            "double",
            "boolean",
            "bytes",
            "string",
            "struct",
            "map",
            "array",
        ]
    ),
    *({"type": "int64", "name": f"io.debezium.time.{name}"} for name in _TIMES.split()),
    *({"type": "array", "items": items} for items in ({"type": "int32"}, {"type": "bytes"}, {}, _decimal(scale="2"))),
    {"type": "array", "items": {"type": "array", "items": {"type": "int32"}}},
    {"type": "array", "items": {"type": "int64"}},
    {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
    {"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": "16"}},
    {"type": "int64", "parameters": {"__debezium.source.column.type": "BIGINT UNSIGNED ZEROFILL"}},
    {"type": "int64", "name": "com.example.Date"},
    {"type": "string", "optional": True, "default": "x"},
    {"type": 7},
    _decimal(),
    _decimal(scale="-2"),
    _decimal(scale="+2"),
    _decimal(**{"scale": 2, "connect.decimal.precision": "4"}),
    _decimal(**{"scale": "4", "connect.decimal.precision": "50"}),
]

POSTGRES_TYPES = [
    *words("""
smallint integer bigint oid numeric numeric(5,2) numeric(5) numeric(50,2) numeric(5,-2) real boolean
date
"""),
    *["bytea", "text", "jsonb", "integer[]", "text[]", "bytea[]", "numeric(5,2)[]", "date[]", "integer[][]", "INTEGER"],
    *("double precision", "time(3) without time zone", "time with time zone", "character varying(5)", "numeric(5, 2)"),
    *("timestamp(3) with time zone", "timestamp without time zone", None),
]
