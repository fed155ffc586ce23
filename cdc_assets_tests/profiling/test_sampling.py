"""A large export is sampled, and the sample still shows what matters."""

import gzip
import io
import json

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cdc_assets.landing.listing import Listed
from cdc_assets.profiling import sampling
from cdc_assets_tests.profiling.drafting import draft, event, lines

COUNT = 5000
EVENTS = [event("c", number, id=number) for number in range(1, COUNT + 1)]
SOURCE = {"connector": "string", "schema": "string", "table": "string", "lsn": "long"}


def as_parquet():
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(EVENTS), stream)
    return stream.getvalue()


def as_avro():
    def record(name, **fields):
        return {"type": "record", "name": name, "fields": [{"name": n, "type": kind} for n, kind in fields.items()]}

    stream = io.BytesIO()
    schema = record("event", op="string", source=record("source", **SOURCE), after=record("row", id="long"))
    fastavro.writer(stream, schema, EVENTS)
    return stream.getvalue()


CONTAINERS = {
    "lines": lambda: lines(EVENTS),
    "gzip": lambda: gzip.compress(lines(EVENTS)),
    "array": lambda: json.dumps(EVENTS, indent=1),
    "utf-16": lambda: lines(EVENTS).decode().encode("utf-16"),
    "parquet": as_parquet,
    "avro": as_avro,
    "gzipped avro": lambda: gzip.compress(as_avro()),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_an_excerpt_reads_like_its_file(tmp_path, container):
    drafted = draft(tmp_path, {"big": CONTAINERS[container]()}, budget=1)

    assert drafted.keys == {"public.a": ["id"]}
    assert 0 < drafted.profile.tables[0].events < COUNT
    assert "a sample of 1 file" in drafted.text
    assert "Unreadable" not in drafted.notes


def test_json_lines_are_sampled_to_their_end(tmp_path):
    drafted = draft(tmp_path, {"big": lines([*EVENTS, event("c", 9999, table="late", id=1)])}, budget=1)

    assert set(drafted.keys) == {"public.a", "public.late"}


def test_the_first_and_last_file_of_every_series_are_chosen():
    paths = [f"busy/day={day:03}/busy+0+{hour:02}.json" for day in range(300) for hour in range(24)]
    rare = [f"busy/day=150/quiet+0+{number}.json" for number in range(3)] + ["calm/1.json"]

    chosen = {file.path for file in sampling.choose_files([Listed(path, "", 1, path) for path in sorted(paths + rare)])}

    assert chosen >= {paths[0], paths[-1], rare[0], rare[2], rare[3]}
    assert len(chosen) < 250


def test_sampled_delta_commits_bring_their_data_files(tmp_path, monkeypatch):
    deltalake = pytest.importorskip("deltalake")
    for number in range(6):
        deltalake.write_deltalake(tmp_path / "export" / "a", pa.table({"id": [number]}), mode="append")
    monkeypatch.setattr(sampling, "choose_files", lambda listed: [listed[0], listed[5]])

    drafted = draft(tmp_path, {})

    assert (drafted.keys, drafted.profile.positions) == ({"a": ["id"]}, "0 to 5")
