"""The two-way diff, row by row and by digest."""

import itertools

import pytest

from cdc_assets.contract.reports import Rows
from cdc_assets.release.database import connect
from cdc_assets.verify import comparer
from cdc_assets.verify.diff import diff

DIFFERING = {
    "null and empty": ("values (null::varchar)", "values ('')"),
    "a repeated row": ("values (1), (1), (2)", "values (1), (2), (2)"),
    "values swapped between rows": ("values (1, 'a'), (2, 'b')", "values (1, 'b'), (2, 'a')"),
    "values swapped between columns": ("values (1, 2)", "values (2, 1)"),
    "a bigint and its double": ("values (9007199254740993)", "values (9007199254740993::double)"),
    "a wide decimal": ("values (-0.01::decimal(38, 2))", "values (0::decimal(38, 2))"),
    "an empty list and null": ("values ([]::int[])", "values (null::int[])"),
    "column order": ("select 1 as a, 1 as b", "select 1 as b, 1 as a"),
}


@pytest.fixture(params=["row by row", "by digest"])
def compare(request, tmp_path, monkeypatch):
    monkeypatch.setattr(comparer, "ROW_BY_ROW_UP_TO", 0 if request.param == "by digest" else 100)
    connection, numbers = connect(), itertools.count()

    def written(query):
        file = tmp_path / f"{next(numbers)}.parquet"
        connection.sql(query).write_parquet(str(file))
        return [file]

    def compare(built, expected, removed=None):
        sides = Rows(written(built)), Rows(written(expected), written(removed) if removed else [])
        return diff(comparer.Comparer(connection), "check", "subject", *sides)

    return compare


@pytest.mark.parametrize("case", DIFFERING)
def test_a_difference_shows_either_way(compare, case):
    one, other = DIFFERING[case]
    assert compare(one, other).has_failed
    assert compare(other, one).has_failed
    assert not compare(one, one).has_failed


def test_removed_rows_are_taken_off(compare):
    assert not compare("values (1), (3)", "values (3), (2), (1)", removed="values (2)").has_failed
    verdict = compare("values (1), (2)", "values (3), (2), (1)", removed="values (2)")
    assert verdict.samples == [{"only_in": "built", "col0": "2"}, {"only_in": "expected", "col0": "3"}]
