"""Create the example's warehouse. Each later call delivers a few more rows, some of them late."""

from pathlib import Path

import duckdb

DATABASE = Path(__file__).with_name("warehouse.duckdb")

CREATE = """
create schema shop;

create table shop.products_hist (id integer, "Name" varchar, price decimal(6, 2), legacy_code varchar, time bigint);
insert into shop.products_hist values (1, 'Kettle', 24.50, 'K-1', 100), (2, 'Teapot', 18.00, 'T-7', 110);

create table shop.products (incremental_date date, id bigint, "Name" varchar, price decimal(10, 2), time bigint);
insert into shop.products values ('2026-01-02', 3, 'Mug', 6.25, 200);

create table shop.orders_hist (id bigint, product_id bigint, time bigint);
insert into shop.orders_hist values (1, 1, 120), (2, 2, 130);

create table shop.lists as select 1 as id, 'Newsletter' as name, 210 as time;
create table shop.lists_hist as select 2 as id, 'Winter sale' as name, 90 as time;
"""

DELIVER = """
insert into shop.products values
    ('2026-01-03', 4, 'Saucer', 3.00, 300),   -- on time
    ('2026-01-03', 5, 'Spoon', 1.50, 150),    -- under the watermark
    ('2026-01-03', 6, 'Tray', 12.00, null),   -- without one
    ('2026-01-02', 3, 'Mug', 6.25, 200);      -- a true duplicate

update shop.lists set name = 'Weekly newsletter';
"""

if __name__ == "__main__":
    is_new = not DATABASE.exists()
    with duckdb.connect(DATABASE) as connection:
        connection.execute(CREATE if is_new else DELIVER)
    print(f"Created {DATABASE.name}." if is_new else "Delivered four products and renamed a list.")
