"""Cut the shipped example and its pins from a capture. It reads the source's dumps, and never runs the product.

Run it from the top of a checkout: python -m scripts.cut_example
"""

import csv
import gzip
import hashlib
import json
import shutil
from pathlib import Path

from cdc_assets_tests.support import capture

SHOP = capture("debezium_pg_redelivery")
TABLES = [f"public.{name}" for name in ("carts", "customers", "inventory", "order_items", "orders", "products")]
EXPORTED = {*TABLES, "public.audit_log"}

# This transaction deletes an order and its items. It is the first to touch either table after the checkpoint FROZEN_AT,
# so the dumps of that checkpoint show both as they were just before it.
INCOMPLETE = 793
FROZEN = ["public.order_items", "public.orders"]
FROZEN_AT = "checkpoint_1"
ENDS_AT = "checkpoint_2"

PAYLOADS = SHOP.payloads[: SHOP.checkpoints[ENDS_AT]]
EVENTS = [index for index, payload in enumerate(PAYLOADS) if "op" in payload]
COMMITS = dict(map(int, payload["id"].split(":")) for payload in PAYLOADS if payload.get("status") == "END")


def source(index):
    return PAYLOADS[index]["source"]


def identity(index):
    key = json.loads(SHOP.raw[index])["key"]["payload"]
    return SHOP.table_of(index), source(index)["lsn"], json.dumps(key), PAYLOADS[index]["op"]


def is_exported(index):
    topic = json.loads(SHOP.raw[index])["topic"].removeprefix("shop.")
    return topic in {*EXPORTED, "transaction"}


LOST = next(i for i in EVENTS if source(i)["txId"] == INCOMPLETE and SHOP.table_of(i) == "public.order_items")


def lines(start, stop):
    """The exported lines of a stretch of the capture, without any copy of the lost event."""
    lost = {index for index in EVENTS if identity(index) == identity(LOST)}
    return [SHOP.lines[index] for index in range(start, stop) if is_exported(index) and index not in lost]


def export_batches():
    stream = next(index for index, payload in enumerate(PAYLOADS) if "status" in payload)
    checkpoint = SHOP.checkpoints[FROZEN_AT]
    after_incomplete = next(index for index in range(LOST, len(PAYLOADS)) if "status" in PAYLOADS[index]) + 1
    return {
        "batch-1.jsonl.gz": lines(0, stream),
        "batch-2.jsonl.gz": lines(stream, checkpoint),
        "batch-2-retry.jsonl.gz": lines(stream, checkpoint),
        "batch-3.jsonl.gz": lines(after_incomplete, len(PAYLOADS)),
        "batch-4.jsonl": lines(checkpoint, after_incomplete),
    }


def later_batches():
    *_, earlier, last = (i for i in EVENTS if SHOP.table_of(i) == "public.customers" and PAYLOADS[i]["op"] == "u")
    rival = json.loads(SHOP.lines[last])
    rival["payload"]["after"]["points"] += 1000
    damaged = [SHOP.lines[earlier][:300], json.dumps(rival, separators=(",", ":"))]
    return {"late-batch.jsonl": [SHOP.lines[LOST]], "damaged-batch.jsonl": damaged}


def table_state(table, is_frozen):
    """The row of `table_state`. A frozen table withholds each of its events from the incomplete transaction on."""
    rows = SHOP.dumps[FROZEN_AT if is_frozen else ENDS_AT][table]["rows"]
    stop = COMMITS[INCOMPLETE] if is_frozen else float("inf")
    changes = [index for index in EVENTS if SHOP.table_of(index) == table and PAYLOADS[index]["op"] != "r"]
    withheld = {identity(index) for index in changes if COMMITS[source(index)["txId"]] >= stop} - {identity(LOST)}
    status = ["blocked", "incomplete_transaction"] if is_frozen else ["complete", None]
    return [table, *status, len(rows), max(commit for commit in COMMITS.values() if commit < stop), len(withheld), 0]


def problem(table):
    end = next(payload for payload in PAYLOADS if payload.get("id") == f"{INCOMPLETE}:{COMMITS[INCOMPLETE]}")
    [declared] = [entry["event_count"] for entry in end["data_collections"] if entry["data_collection"] == table]
    missing = int(table == SHOP.table_of(LOST))
    return ["incomplete_transaction", table, INCOMPLETE, COMMITS[INCOMPLETE], declared, declared - missing, missing]


def write_pins(folder, inputs, frozen):
    pins = {f"{table}.jsonl": SHOP.dumps[FROZEN_AT if table in frozen else ENDS_AT][table]["rows"] for table in TABLES}
    write_files(folder, {name: [json.dumps(row, ensure_ascii=False) for row in rows] for name, rows in pins.items()})
    header = "table_name,status,reason,row_count,complete_through,withheld_events,invalid_events"
    write_csv(folder / "table_state.csv", header, [table_state(table, table in frozen) for table in TABLES])
    header = "reason,table_name,transaction_id,position,declared_count,observed_count,missing_count"
    write_csv(folder / "problems.csv", header, [problem(table) for table in frozen])
    sums = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in inputs]
    (folder / "inputs.sha256").write_text("".join(sums))


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def write_files(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, its_lines in files.items():
        data = "".join(f"{line}\n" for line in its_lines).encode()
        (folder / name).write_bytes(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)


def cut(top):
    example = top / "cdc_assets" / "example"
    write_files(example / "export", export_batches())
    write_files(example / "later", later_batches())
    batches = sorted((example / "export").iterdir())
    write_pins(top / "expected_tables" / "1-blocked", batches, FROZEN)
    write_pins(top / "expected_tables" / "2-healed", [*batches, example / "later" / "late-batch.jsonl"], [])


if __name__ == "__main__":
    cut(Path(__file__).parent.parent)
