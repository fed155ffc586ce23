"""Seeded exports in the formats that a layout describes, as JSON and CSV. See `exports.py`."""

from cdc_assets_tests.replay_reading.exports import encoded, lenient_rules, lines, packed
from cdc_assets_tests.replay_reading.mutations import encode, with_mutations
from cdc_assets_tests.replay_reading.values import words

_WORDS = words("""
I U D T DDL insert update delete load control truncate-table bootstrap-insert bootstrap-start bootstrap-complete 0 1 2 3
4 true last bin.7:04 bin.000007 0/1a 0x0A AAE= 2025-03-04 04/03/2025 BEGIN COMMIT ? shop {"id":1}
""")
_CUSTOM = {
    "table": "entity|meta.0",
    "position": [{"field": "seq", "width": 6}, {"field": "part", "kind": "text", "default": "last"}],
    "other_positions": [{"field": "at", "kind": "time"}],
    "operation": "kind",
    "operations": {"I": "insert", "U": "update", "D": "delete", "BEGIN": "begin", "COMMIT": "end"},
    "after": "row|image.new",
    "before": "old",
    "ignore": "x*",
    "time": "at",
    "unavailable": "?",
    "transaction": "tx",
    "count": "rows",
}


def _goldengate(number, op, row, old):
    record = {"table": "shop.a", "op_type": op, "op_ts": "2025-03-04 10:15:02.000000", "pos": f"{number:020}"}
    return [record | {"xid": number // 3, "txind": number % 3, "before": old, "after": None if op == "D" else row}]


def _maxwell(number, op, row, old):
    record = {"database": "shop", "table": "a", "type": {"I": "insert", "U": "update", "D": "delete"}[op]}
    record |= {"ts": 1741083302, "xid": number // 3, "position": f"bin.000002:{number // 3}", "data": row, "old": old}
    return [record | ({"commit": True} if number % 3 == 2 else {"xoffset": number % 3})]


def _dms_json(number, op, row, old):
    metadata = {"operation": {"I": "insert", "U": "update", "D": "delete"}[op], "record-type": "data"}
    metadata |= {"schema-name": "shop", "table-name": "a", "commit-timestamp": "2025-03-04T10:15:02.120000Z"}
    metadata |= {"transaction-id": number // 3, "transaction-record-id": number % 3 + 1}
    metadata |= {"prev-transaction-id": number // 3 - 1, "prev-transaction-record-id": 3}
    metadata |= {"stream-position": f"5/{number // 3:X}.2.5/0"}
    return [{"data": row | {"BI_id": old["id"]} if number % 2 else row, "beforeImage": old, "metadata": metadata}]


def _datastream(number, op, row, old):
    source = {"table": "a", "database": "shop", "change_type": {"I": "INSERT", "U": "UPDATE-INSERT", "D": "DELETE"}[op]}
    record = {"source_timestamp": "2025-03-04T10:15:02.000", "sort_keys": [1, "mysql-bin.000212", number]}
    return [record | {"read_method": "cdc" if number % 9 else "backfill", "source_metadata": source, "payload": row}]


def _sqlserver(number, op, row, old):
    place = {"__$start_lsn": f"0x{number // 3:020X}", "__$seqval": f"0x{number:020X}", "__$command_id": number % 3}
    return [place | {"__$operation": {"I": 2, "U": 4, "D": 1}[op], "__$update_mask": "0x02"} | row]


def _snowflake(number, op, row, old):
    action = {"METADATA$ACTION": "DELETE" if op == "D" else "INSERT", "METADATA$ISUPDATE": op == "U"}
    return [row | action | {"METADATA$ROW_ID": "9f", "CDC_BATCH": number // 3, "CDC_BATCH_ROWS": 3}]


def _dms(number, op, row, old):
    return [{"Op": op} | row | {"BI_id": old["id"], "AR_H_CHANGE_SEQ": f"{number:035}"}]


def _delta(number, op, row, old):
    change = {"I": "insert", "U": "update_postimage", "D": "delete"}[op]
    return [row | {"_change_type": change, "_commit_version": number, "_commit_timestamp": "2025-03-04T10:15:02Z"}]


def _custom(number, op, row, old):
    shared = {"tx": f"t{number}", "at": 10**12 + number}
    holder = [{"row": row}, {"row": encode(row).decode()}, {"image": {"new": row | {"x1": 1}}}][number % 3]
    event = {"meta": ["shop.a"], "kind": op, "seq": number, "part": "a", "old": old} | holder
    return [shared | record for record in ({"kind": "BEGIN"}, event, {"kind": "COMMIT", "seq": number, "rows": 1})]


_WRITERS = {
    "goldengate": _goldengate,
    "maxwell": _maxwell,
    "dms_json": _dms_json,
    "datastream": _datastream,
    "custom": _custom,
    "sqlserver": _sqlserver,
    "snowflake": _snowflake,
    "dms": _dms,
    "delta": _delta,
}
FORMATS = list(_WRITERS)
FLAT_FORMATS = ["sqlserver", "snowflake", "dms", "delta"]


def log_of(format, random, numbers, values):
    for number in numbers:
        row = {"id": number, "v": random.choice(values), "n": random.choice(["1", "1", "1", " ", "1,234", "1 234"])}
        old = random.choice([{"id": number}, {"id": None, "gone": 1}, {"id": number - 1, "v": "old"}])
        yield from _WRITERS[format](number, random.choice("IIUUD"), row, old)


def _table(random):
    return {"columns": random.choice([{}, {"id": "BIGINT", "n": "DOUBLE"}, {"v": "VARCHAR", "n": "INTEGER"}])}


def described_records(format, random, size):
    records = with_mutations(log_of(format, random, range(1, size), ["a", None, 1, "?"]), random, words=_WORDS)
    layout = {"layout": _CUSTOM} if format == "custom" else {}
    rules = lenient_rules(format, {"shop.a": _table(random)}, "overlapping_snapshot", **layout)
    rules["rules"]["block"] = "skip_transaction"
    if format in ("goldengate", "maxwell", "dms_json", "custom", "snowflake"):
        rules["rules"]["completeness"] = random.choice(["proven", "waived"])
    return rules, {"shop/a/1.json": lines(records)}


_CSV_VALUES = ["a", "", "NULL", "\\N", 'say "hi"', "a,b;c", "two\nlines", "back\\slash", " é ", "-", None]
_PATHS = words("""
shop/a/{}.csv shop/a/{}.csv shop/a/2025/dt=1/{}.csv shop/a/LOAD{}.csv x/SHOP_A-{}.csv a.{}.csv
other/b/{}.csv cdc.shop_a_CT.{}.csv {}.csv data_{}.csv a/{}/a_b.csv extra{}.csv
""")


def _csv_field(value, separator, random):
    if value is None:
        return random.choice(["", "NULL", "\\N"])
    text = str(value)
    if random.random() < 0.2 or (set(text) & {separator, '"', "\n"} and random.random() < 0.8):
        return '"' + text.replace('"', '""') + '"'
    return text.replace(separator, f"\\{separator}").replace("\n", "\\\n")


def _csv_text(records, random, has_header):
    separator = random.choice(",,,;\t|")
    header = [random.choice([name] * 6 + [name.upper(), f" {name}"]) for name in records[0]]
    header[-2] = random.choice([header[-2]] * 12 + ["", header[1]])
    rows = [*[header][:has_header], *(record.values() for record in records), *[header][: random.randrange(2)]]
    between = separator + random.choice(["", "", "", " "])
    text = [between.join(_csv_field(value, separator, random) for value in row) for row in rows]
    for extra in ("A title", "", "--,--", separator * 3):
        if random.random() < 0.15:
            text.insert(random.randrange(3), extra)
    return random.choice(["\n", "\r\n"]).join(text) + random.choice(["", "\n", separator + "\n"])


def csv_files(random, size):
    format, has_list = random.choice(FLAT_FORMATS), random.random() < 0.4
    files = {}
    for file in range(size // 4):
        records = list(log_of(format, random, range(file * 3 + 3, file * 3 + 6), _CSV_VALUES))
        path, columns = random.choice(_PATHS).format(file), list(records[0])
        if "LOAD" in path:
            records = [{name: value for name, value in record.items() if name != "Op"} for record in records]
        text = _csv_text(records, random, has_header=random.random() < (0.3 if has_list else 0.95))
        files[path] = packed(text.encode("cp1252") if random.random() < 0.1 else encoded(text, random), random)
    options = random.choice(
        [{}, {}, {"encoding": "cp1252"}, {"quoted": False, "backslashes": True}, {"separator": ";"}]
    )
    listed = {"shop.a": {"match": "extra*", "columns": columns if has_list else []}}
    rules = lenient_rules(format, {"shop.a": _table(random)}, "overlapping_snapshot", csv=options, files=listed)
    return rules, files
