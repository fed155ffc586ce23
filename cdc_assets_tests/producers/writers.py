"""Write the real history as each producer documents its output. Each function gives `rules` and `{path: content}`.

Records are shuffled over several files, and a quarter of them come twice.
"""

import io
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from cdc_assets_tests.producers import history
from cdc_assets_tests.producers.history import arrow_schema, as_json, csv_line, key_of, rules, transactions
from cdc_assets_tests.support import as_line

_LETTERS = {"insert": "I", "update": "U", "delete": "D"}
_AVRO = {
    "int32": "int",
    "int64": "long",
    "bool": "boolean",
    "binary": "bytes",
    "date32[day]": {"type": "int", "logicalType": "date"},
    "time64[us]": {"type": "long", "logicalType": "time-micros"},
    "timestamp[us]": {"type": "long", "logicalType": "local-timestamp-micros"},
    "timestamp[us, tz=UTC]": {"type": "long", "logicalType": "timestamp-micros"},
}


def _dealt(records, hands=2):
    shuffled = [*records, *records[::4]]
    random.Random(len(records)).shuffle(shuffled)
    return [(number, shuffled[number::hands]) for number in range(hands)]


def _json_files(records, folder=""):
    return {f"{folder}{number}.jsonl": b"\n".join(map(as_line, hand)) for number, hand in _dealt(records)}


def _parquet(rows, schema):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, schema), stream)
    return stream.getvalue()


def _csv(rows, null, header=(), separator=","):
    lines = [separator.join(header)] * bool(header) + [csv_line(row, null, separator) for row in rows]
    return "".join(f"{line}\r\n" for line in lines).encode()


def _numbered(some, split=False):
    """(transaction, change, its number from 1, the transaction's size, a number that rises through the log)."""
    serial = 0
    for transaction in some:
        changes = [half for change in transaction.changes for half in (change.halves() if split else [change])]
        for number, change in enumerate(changes, 1):
            serial += 1
            yield transaction, change, number, len(changes), serial


def _millis(moment):
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)


def _changed(change):
    return [name for name in change.new if change.old[name] != change.new[name]]


def goldengate():
    given, records = rules("goldengate"), []
    for transaction, change, number, size, serial in _numbered(transactions()):
        old, new = change.old, change.new
        if change.kind == "update":  # compressed
            key = given["tables"][change.table]["key"]
            old, new = {name: old[name] for name in key}, {name: new[name] for name in [*key, *_changed(change)]}
        record = {"table": change.table, "op_type": _LETTERS[change.kind], "pos": f"{serial * 311:020}"}
        record |= {"op_ts": f"{transaction.time:%F %T.%f}", "xid": f"7.21.{transaction.id}"}
        record["txind"] = "WHOLE" if size == 1 else {1: "BEGIN", size: "END"}.get(number, "MIDDLE")
        records.append(record | {"before": as_json(old), "after": as_json(new)})
    return given, _json_files(records)


def maxwell():
    load, later = history.overlapping_load()
    records = []
    for table, rows in load.items():
        names = {"database": "public", "table": table.removeprefix("public."), "ts": 1}
        records += [names | {"type": f"bootstrap-{mark}", "data": {}} for mark in ("start", "complete")]
        records += [names | {"type": "bootstrap-insert", "data": as_json(row)} for row in rows]
    for transaction, change, number, size, serial in _numbered(later):
        record = {"database": "public", "table": change.table.removeprefix("public."), "type": change.kind}
        record |= {"ts": _millis(transaction.time) // 1000, "xid": transaction.id, "data": as_json(change.row)}
        record["position"] = f"bin.{999_998 + serial // 300:06}:{serial % 300 * 77 + 4}"
        if change.kind == "update":
            record["old"] = as_json({name: change.old[name] for name in _changed(change)})
        records.append(record | ({"commit": True} if number == size else {"xoffset": number - 1}))
    return rules("maxwell", "overlapping_snapshot"), _json_files(records)


def dms_json():
    records, previous = [], {}
    for transaction, change, number, size, _ in _numbered(transactions()):
        metadata = {"record-type": "data", "operation": change.kind, "schema-name": "public"} | previous
        metadata |= {"table-name": change.table.removeprefix("public."), "commit-timestamp": transaction.time}
        metadata |= {"transaction-id": transaction.id, "transaction-record-id": number}
        metadata["stream-position"] = f"00000000/{transaction.commit:08X}.{number}.00000000/{change.lsn:08X}"
        data = {name: value for name, value in as_json(change.row).items() if value is not None}
        records.append({"data": data, "metadata": metadata, "before-image": as_json(change.old) or {}})
        if number == size:
            previous = {"prev-transaction-id": transaction.id, "prev-transaction-record-id": size}
    metadata = (
        metadata | previous | {"table-name": "awsdms_status", "transaction-id": 1, "stream-position": "1/0.1.1/0"}
    )
    records.append({"data": {"alive": 1}, "metadata": metadata})  # its link closes the last transaction
    return rules("dms_json"), {f"firehose-{n}": b"".join(map(as_line, hand)) for n, hand in _dealt(records)}


def _dms_rows():
    """Table -> the rows of its load, and those of its changes, with old keys."""
    load, later = history.overlapping_load()
    keys = {table: spec["key"] for table, spec in rules("dms")["tables"].items()}
    changes = defaultdict(list)
    for _, change, _, _, serial in _numbered(later):
        old_key = {f"BI_{name}": change.old and change.old[name] for name in keys[change.table]}
        sequence = {"AR_H_CHANGE_SEQ": f"2025030410150212{serial:019}"}
        changes[change.table].append({"Op": _LETTERS[change.kind]} | change.row | old_key | sequence)
    for table, rows in load.items():
        extra = {f"BI_{name}": None for name in keys[table]} | {"AR_H_CHANGE_SEQ": ""}
        yield table, [row | extra for row in rows], changes[table], list(extra)


def dms_csv():
    files, listed = {}, {}
    for table, load, changes, extra in _dms_rows():
        folder = table.replace(".", "/")
        listed[table] = {"columns": ["Op", *history.columns(table), *extra]}
        files[f"{folder}/LOAD0000000A.csv"] = _csv(map(dict.values, load), "NULL")
        for number, hand in _dealt(changes):
            files[f"{folder}/2025/03/04/20250304-{number}.csv"] = _csv(map(dict.values, hand), "NULL")
    return rules("dms", "overlapping_snapshot", waives=True, files=listed), files


def dms_parquet():
    files = {}
    for table, load, changes, extra in _dms_rows():
        folder, schema = table.replace(".", "/"), arrow_schema(table)
        old_key = [(name, schema.field(name.removeprefix("BI_")).type) for name in extra[:-1]]
        schema = pa.schema([*schema, *old_key, (extra[-1], pa.string())])
        files[f"{folder}/LOAD00000001.parquet"] = _parquet(load, schema)
        for number, hand in _dealt(changes):
            files[f"{folder}/20250304-{number}.parquet"] = _parquet(hand, schema.insert(0, pa.field("Op", pa.string())))
    return rules("dms", "overlapping_snapshot", declares=False, waives=True), files


def _avro_type(arrow):
    if pa.types.is_decimal(arrow):
        return ["null", {"type": "bytes", "logicalType": "decimal", "precision": arrow.precision, "scale": arrow.scale}]
    if pa.types.is_list(arrow):
        return ["null", {"type": "array", "items": _avro_type(arrow.value_type)}]
    return ["null", _AVRO.get(str(arrow), str(arrow))]


def _avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def datastream():
    load, later = history.overlapping_load()
    events = defaultdict(list)

    def add(table, row, method, time, **source):
        source |= {"schema": "public", "table": table.removeprefix("public.")}
        events[table].append(
            {"read_method": method, "source_timestamp": time, "source_metadata": source, "payload": row}
        )

    for table, rows in load.items():
        for row in rows:
            add(table, row, "postgresql-backfill", later[0].time, change_type="INSERT", lsn="", tx_id=None)
    for transaction, change in ((t, change) for t in later for change in t.changes):
        kinds = ["UPDATE-DELETE", "UPDATE-INSERT"] if change.moves_key else [change.kind.upper()]
        for half, kind in zip(change.halves(), kinds, strict=True):
            source = {"change_type": kind, "lsn": f"0/{change.lsn:X}", "tx_id": transaction.id}
            add(change.table, half.row, "postgresql-cdc", transaction.time, **source)

    files = {}
    texts = dict.fromkeys(("schema", "table", "change_type", "lsn"), "string")
    for table, records in events.items():
        schema = _avro_record(
            "event",
            read_method="string",
            source_timestamp={"type": "long", "logicalType": "timestamp-millis"},
            source_metadata=_avro_record("source_metadata", **texts, tx_id=["null", "long"]),
            payload=_avro_record("payload", **{field.name: _avro_type(field.type) for field in arrow_schema(table)}),
        )
        for number, hand in _dealt(records):
            stream = io.BytesIO()
            fastavro.writer(stream, schema, hand, codec="deflate")
            files[f"{table.replace('.', '_')}/2025/03/04/10/{number}.avro"] = stream.getvalue()
    return rules("datastream", "overlapping_snapshot", declares=False, waives=True), files


def sqlserver():
    rows = defaultdict(list)
    for transaction, change, number, _, _ in _numbered(transactions()):
        codes = (3, 4) if change.kind == "update" and not change.moves_key else (1, 2)
        for code, row in zip(codes, (change.old, change.new), strict=True):
            if row:
                lsns = [f"0x4A{lsn:018X}" for lsn in (transaction.commit, change.lsn)]
                rows[change.table].append([*lsns, code, "0x02", *row.values(), number])
    files = {}
    for table, changes in rows.items():
        header = ["__$start_lsn", "__$seqval", "__$operation", "__$update_mask", *history.columns(table)]
        for number, hand in _dealt(changes):
            name = f"{number}/cdc.{table.replace('.', '_')}_CT.csv"
            files[name] = _csv(hand, "NULL", [*header, "__$command_id"], separator=";")
    return rules("sqlserver", waives=True), files


def snowflake():
    rows = defaultdict(list)
    for batch, start in enumerate(range(0, len(transactions()), 25), 1):
        for table, changes in history.net_changes(transactions()[start : start + 25]).items():
            unloaded = [
                [*row.values(), action, change.kind == "update", str(key_of(table, row)), batch]
                for change in changes
                for action, row in (("DELETE", change.old), ("INSERT", change.new))
                if row
            ]
            rows[table] += [[*row, len(unloaded)] for row in unloaded]
    metadata = ["METADATA$ACTION", "METADATA$ISUPDATE", "METADATA$ROW_ID", "CDC_BATCH", "CDC_BATCH_ROWS"]
    return rules("snowflake"), {
        f"{table}/data_0_0_{number}.csv": _csv(hand, "\\\\N", [*history.columns(table), *metadata])
        for table, unloaded in rows.items()
        for number, hand in _dealt(unloaded)
    }


def custom():
    records = []
    for transaction, change, number, size, serial in _numbered(transactions()):
        head = {"tx": f"t{transaction.id}", "at": _millis(transaction.time)}
        images = {"was": as_json(change.old), "is": as_json(change.new)}
        records.append({"head": head | {"seq": serial * 2, "kind": change.kind[0], "entity": change.table}} | images)
        if number == size:
            records.append({"head": head | {"seq": serial * 2 + 1, "kind": "commit", "rows": size}})
    layout = {"table": "head.entity", "position": "head.seq", "time": "head.at", "before": "was", "after": "is"}
    layout |= {"operation": "head.kind", "operations": {"i": "insert", "u": "update", "d": "delete", "commit": "end"}}
    return rules("custom", layout=layout | {"transaction": "head.tx", "count": "head.rows"}), _json_files(records)


def _debezium(source_of, id_of, database):
    records, counts = [], Counter()
    for transaction, change, number, size, _ in _numbered(transactions(), split=True):
        source = {"name": "app", "db": "shop", "schema": "public", "table": change.table.removeprefix("public.")}
        source |= {"snapshot": "false", "ts_ms": _millis(transaction.time)} | source_of(transaction, change, number)
        event = {"op": "c" if change.kind == "insert" else change.kind[0], "source": source}
        event["transaction"] = {"id": id_of(transaction), "total_order": number}
        records.append(event | {"before": as_json(change.old), "after": as_json(change.new)})
        counts[database + change.table] += 1
        if number == size:
            listed = [{"data_collection": name, "event_count": count} for name, count in counts.items()]
            marker = {"id": id_of(transaction), "ts_ms": _millis(transaction.time)}
            records += [marker | {"status": "BEGIN"}]
            records += [marker | {"status": "END", "event_count": size, "data_collections": listed}]
            counts.clear()
    return rules("debezium"), _json_files(records)


def debezium_sqlserver():
    def lsn(number):
        return f"0000004a:{number:08x}:0001"

    def source(transaction, change, number):
        lsns = {"commit_lsn": lsn(transaction.commit), "change_lsn": lsn(change.lsn)}
        return {"connector": "sqlserver", "event_serial_no": 1 if change.kind == "delete" else 2} | lsns

    return _debezium(source, lambda transaction: lsn(transaction.commit), "shop.")


def debezium_oracle():
    def source(transaction, change, number):
        numbers = {"scn": str(change.lsn), "commit_scn": str(transaction.commit), "txSeq": number}
        return {"connector": "oracle", "txId": f"{transaction.id:016x}"} | numbers

    return _debezium(source, lambda transaction: f"{transaction.id:016x}", "ORCLPDB1.")
