"""What a hist-union run costs on a large target, beside the plain watermark insert that it replaces.

    python benchmarks/hist_union.py [--rows 10000000] [--new 1000] [--repeats 3]

Every measurement starts from a copy of one DuckDB file, and includes opening and closing it.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

from cdc_assets.contract.rules import Rules
from cdc_assets.hist_union import jobs

LATE_ROWS = 10
COLUMNS = """
    n as id, n * 7919 % 100003 as customer_id, md5(n::varchar) as token, ['new', 'paid', 'sent'][n % 3 + 1] as status,
    (n % 50000 / 100)::decimal(10, 2) as total, 1700000000 + n as time
"""
PLAIN_INSERT = """
    begin;
    insert into src.events_histunion
    select * from src.events_hist
    where time > (select max(inc_value) from client_config.inc_log where table_name = 'events_hist')
    union all
    select * from src.events
    where time > (select max(inc_value) from client_config.inc_log where table_name = 'events');
    insert into client_config.inc_log
    select 'events_hist', 'hist_union', max(time) from src.events_hist
    union all
    select 'events', 'hist_union', max(time) from src.events;
    commit;
"""


def execute(database: Path, sql: str) -> list[tuple[int, ...]]:
    with duckdb.connect(database) as connection:
        connection.execute("set enable_progress_bar = false")
        return connection.execute(sql).fetchall()


def rules_for(database: Path, **settings: str) -> Rules:
    section = {"database": database.name, "tables": ["src.events"], **settings}
    return Rules.model_validate({"hist_union": section}, context={"folder": database.parent})


def run(database: Path, rebuild: bool = False, **settings: str) -> None:
    (outcome,) = jobs.run(rules_for(database, **settings), rebuild=rebuild)
    if outcome.error:
        raise outcome.error


def validate(database: Path) -> None:
    (outcome,) = jobs.validate(rules_for(database))
    if not (outcome.result and all(verdict.passed for verdict in outcome.result)):
        raise SystemExit(f"The target is wrong: {outcome}")


def measure(label: str, start: Path, work: Callable[[Path], object], repeats: int) -> Path:
    """Print one row of results, and return the database as the work left it."""
    copy = start.with_name("copy.duckdb")
    count = "select count(*) from src.events_histunion"
    walls, cpus = [], []
    for _ in range(repeats):
        shutil.copyfile(start, copy)
        with copy.open("rb+") as file:
            os.fsync(file.fileno())  # or the first commit would pay for the copy
        wall, cpu = time.perf_counter(), time.process_time()
        work(copy)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    added = execute(copy, count)[0][0] - execute(start, count)[0][0]
    growth = (copy.stat().st_size - start.stat().st_size) / 1e6
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"| {label} | {wall:.2f} | {cpu:.2f} | {added:,} | {growth:.1f} |", flush=True)
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows in the target, 80%% of them historical")
    parser.add_argument("--new", type=int, default=1000, help="rows above the watermark")
    parser.add_argument("--repeats", type=int, default=3, help="the median is printed")
    options = parser.parse_args()
    rows, repeats, split = options.rows, options.repeats, options.rows * 4 // 5

    print(f"DuckDB {duckdb.__version__}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "warehouse.duckdb")
        execute(
            database,
            f"""create schema src;
            create table src.events_hist as select {COLUMNS} from range({split}) as r (n);
            create table src.events as select {COLUMNS} from range({split}, {rows}) as r (n)""",
        )
        run(database)
        print(f"{rows:,} rows in the target, {database.stat().st_size / 1e6:.0f} MB in the file\n")
        print("| Work | Seconds | CPU seconds | Rows added | File growth, MB |\n|---|--:|--:|--:|--:|")

        new = f"select {COLUMNS} from range({rows}, {rows + options.new}) as r (n)"
        late = f"select {COLUMNS} from range({split}, {rows}, {(rows - split) // LATE_ROWS}) as r (n) limit {LATE_ROWS}"
        for arrivals, label in ((new, f"{options.new:,} new rows"), (late, f"The same and {LATE_ROWS} late rows")):
            execute(database, f"insert into src.events {arrivals}")
            measure(f"{label}: plain watermark insert", database, lambda copy: execute(copy, PLAIN_INSERT), repeats)
            measure(f"{label}: `run`, `recheck: counts`", database, lambda copy: run(copy, recheck="counts"), repeats)
            loaded = measure(f"{label}: `run`", database, run, repeats)

        loaded = loaded.rename(database.with_name("loaded.duckdb"))
        measure("`run --rebuild`", database, lambda copy: run(copy, rebuild=True), repeats=1)
        measure("`validate`", loaded, validate, repeats=1)
    print(f"\nLoad average at the end: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
