import pytest

from cdc_assets.hist_union.column_types import widen


@pytest.mark.parametrize(
    ("first", "second", "wide"),
    [
        ("INTEGER", "BIGINT", "BIGINT"),
        ("UINTEGER", "SMALLINT", "bigint"),
        ("UBIGINT", "BIGINT", "hugeint"),
        ("UHUGEINT", "TINYINT", None),
        ("bigint", "decimal(5,2)", "decimal(21,2)"),
        ("decimal(12,2)", "integer", "decimal(12,2)"),
        ("decimal(38,0)", "decimal(5,2)", None),
        ("real", "double", "double"),
        ("FLOAT", "SMALLINT", "FLOAT"),
        ("FLOAT", "INTEGER", "double"),
        ("double", "bigint", None),
        ("double", "decimal(5,2)", None),
        ("varchar(3)", "varchar(9)", "varchar(9)"),
        ("varchar(3)", "varchar", "varchar"),
        ("ENUM('a')", "ENUM('A')", "varchar"),
        ("varchar", "bigint", None),
        ("boolean", "integer", None),
        ("DATE", "TIMESTAMP", "TIMESTAMP"),
        ("timestamp(3)", "timestamp(6)", "timestamp(6)"),
        ("timestamp(3) with time zone", "timestamp(6) with time zone", "timestamp(6) with time zone"),
        ("TIMESTAMP", "TIMESTAMP WITH TIME ZONE", None),
        ("INTEGER[]", "BIGINT[]", "BIGINT[]"),
        ("array(varchar(2))", "array(varchar)", "array(varchar)"),
        ("DECIMAL(5,2)[]", "DECIMAL(5,2)", None),
        ("STRUCT(a INTEGER)", "STRUCT(b INTEGER)", None),
        ("uuid", "uuid", "uuid"),
    ],
)
def test_widening_never_loses_a_value(first, second, wide):
    assert widen(first, second) == widen(second, first) == wide
