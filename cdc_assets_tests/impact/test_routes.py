"""Which routes are derived, which are asked for, and which queries are refused."""

import duckdb
import pytest

from cdc_assets.contract.errors import RulesError
from cdc_assets.impact.query import MartQuery, Statement
from cdc_assets.impact.routes.derive import derive
from cdc_assets.impact.routes.render import route_sql
from cdc_assets_tests.impact.shop import Shop, counts

TABLES = {"s.orders": ["id", "customer", "day"], "s.items": ["id", "order_id", "amount"]}
OWN = "select orders.customer as k from changed as orders"
THROUGH_ORDERS = (
    "select orders.customer as k from changed as items join s.orders as orders on items.order_id = orders.id"
)


@pytest.fixture(scope="module")
def routes():
    db = duckdb.connect()
    db.execute("create schema s")
    for table, columns in TABLES.items():
        db.execute(f"create table {table} ({', '.join(f'{column} int' for column in columns)})")

    def routes(sql):
        query = MartQuery(Statement.parse(sql, "the query"))
        found = derive(query, ["k"], {table: TABLES[table] for table in query.sources(TABLES)}, db)
        return {table: route_sql(links, ["k"]) for table, links in found.links.items()} | found.doubts

    return routes


@pytest.mark.parametrize(
    "sql",
    [
        "select customer k, sum(amount) from s.orders o join s.items i on i.order_id = o.id group by all",
        "select customer k, sum(amount) from s.orders o, s.items i where i.order_id = o.id group by k",
        "select customer k, count(i.id) from S.Orders o left join s.items i on i.order_id = o.id group by 1",
        "select distinct customer k from s.orders o left join s.items i on i.order_id = o.id where i.id is null",
        "select distinct customer k from s.orders o where not exists (from s.items i where i.order_id = o.id)",
        "select distinct customer k from s.orders o anti join s.items i on i.order_id = o.id",
        """with orders as (select * from s.orders), sums as (select order_id, sum(amount) a from s.items group by 1)
           select customer k, max(a) from orders left join sums on sums.order_id = orders.id group by 1""",
        """select customer k, amount from s.orders o join s.items i on i.order_id = o.id
           qualify row_number() over (partition by customer order by amount, i.id) = 1""",
    ],
)
def test_joins_lead_to_the_key(routes, sql):
    assert routes(sql) == {"s.orders": OWN, "s.items": THROUGH_ORDERS}


def test_a_key_from_the_outer_side_of_a_join_includes_its_null(routes):
    sql = "select customer k, sum(amount) from s.items i left join s.orders o on i.order_id = o.id group by 1"
    assert all("select cast(null as int) as k" in route.lower() for route in routes(sql).values())


def test_a_self_join_has_a_route_through_each_side(routes):
    sql = "select a.id k, b.day from s.orders a join s.orders b on a.customer = b.id"
    assert routes(sql)["s.orders"].count("from changed") == 2


def test_many_outer_joins_with_using_stay_simple(routes):
    joins = " ".join(f"left join (select id, amount as a{n} from s.items) i{n} using (id)" for n in range(20))
    assert routes(f"select id k from s.orders {joins}")["s.orders"] == "select orders.id as k from changed as orders"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select id k from s.orders order by day limit 3", "LIMIT"),
        ("select id k, rank() over (order by day) from s.orders", "window"),
        ("select id k, lag(day) over (partition by customer order by id) from s.orders", "window"),
        ("select id k from s.orders qualify rank() over w = 1 window w as (partition by day order by id)", "window"),
        ("select distinct on (customer) id k from s.orders order by customer, day", "DISTINCT ON"),
        ("select count(*) k from s.orders group by customer", "aggregate"),
        ("select geomean(day) k from s.orders group by customer", "aggregate"),
        ("select unnest([id, day]) k from s.orders", "UNNEST"),
        ("select customer k, count(*) from s.orders group by rollup (customer)", "ROLLUP"),
        ("select id k, day / (select sum(day) from s.orders) from s.orders", "no join condition"),
        ("select id k from s.items where order_id not in (select id from s.orders)", "no join condition"),
        ("select i.id k from s.items i cross join s.orders", "no join condition"),
        ("select i.id k, day from s.items i asof join s.orders o using (id)", "not understood"),
        ("select i.id k, day from s.items i positional join s.orders o", "not understood"),
        ("select i.id k, d from s.items i, lateral (select max(day) d from s.orders where id < i.id)", "understood"),
        ("select id k from s.items union select 0 order by (select max(id) from s.orders)", "not understood"),
        ("select whole_row k from s.orders whole_row", "'k' comes from"),
        ("select customer collate nocase k from s.orders", "COLLATE"),
        ("with recursive n as (select id k from s.orders union select k - 1 from n where k > 0) from n", "recursive"),
    ],
)
def test_what_can_reach_across_keys_is_asked_for(routes, sql, reason):
    assert reason in routes(sql)["s.orders"]


def test_a_mart_without_a_route_is_refused_until_one_is_stated(tmp_path):
    shop = Shop(tmp_path, "select id as customer, rank() over (order by amount) as place from public.items")
    assert shop.mart.inspect()["routes"]["public.items"]["origin"] == "missing"
    with pytest.raises(RulesError, match=r"No route can be derived for public\.items, because a window"):
        shop.mart.baseline()
    assert not (tmp_path / "marts.duckdb").exists()
    shop.mart_rules["routes"] = {"public.items": "all"}
    shop.mart.baseline()
    shop.capture("update public.items set amount = 1 where id = 4")
    assert counts(shop.mart.prove(apply=True)) == ("COMPLETED", 4, 3, 1, None)
    assert shop.rows() == shop.rebuilt()


def test_a_route_does_not_fail_on_rows_that_the_query_filters_out(tmp_path):
    query = """select note::int as customer from (
        select note from public.orders group by note having bool_and(note <> '' and note <> 'gift') and count(*) > 0)"""
    shop = Shop(tmp_path, query)
    shop.mart.baseline()
    shop.capture("update public.orders set note = case id when 1 then 'gift' else '7' end where id < 3")
    shop.mart.prove(apply=True)
    assert shop.rows() == [(7,)]


def test_a_cast_that_the_query_never_reaches_loses_no_key(tmp_path):
    shop = Shop(tmp_path, "select customer from public.orders where note = 'gift' or nullif(note, '')::int > 0")
    shop.mart.baseline()
    shop.capture("update public.orders set note = 'gift' where id = 1")
    assert shop.mart.prove().facts["changed"] == 1


@pytest.mark.parametrize("key", ["(id % 2)::text::enum('0', '1')", "{'n': id % 2}", "date '2025-01-01' + id::int % 2"])
def test_keys_of_any_type(tmp_path, key):
    shop = Shop(tmp_path, f"select {key} as customer, sum(amount) from public.items group by 1")
    shop.mart.baseline()
    shop.capture("update public.items set amount = 1 where id = 4")
    assert counts(shop.mart.prove(apply=True, full=True)) == ("COMPLETED", 1, 1, 0, 0)


def test_inspect_warns_of_row_order_and_touches_nothing(tmp_path):
    shop = Shop(tmp_path, "select customer, string_agg(note, ','), list(id order by id) from public.orders group by 1")
    mart, before = shop.mart, sorted(tmp_path.rglob("*"))
    [warning] = mart.inspect()["warnings"]
    assert "has no ORDER BY" in warning
    assert sorted(tmp_path.rglob("*")) == before


@pytest.fixture(scope="module")
def plain_shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.mark.parametrize(
    ("query", "routes", "message"),
    [
        ("select customer, now() from public.orders", {}, "uses now"),
        ("select customer from public.orders where current_date > '2020-01-01'", {}, "uses current_date"),
        ("select customer from public.orders where random() < 0.5", {}, "uses random"),
        ("select customer, uuid() from public.orders", {}, "uses uuid"),
        ("select customer from public.orders using sample 2", {}, "uses a sample"),
        ("select customer from orders", {}, "Did you mean 'public.orders'"),
        ("select customer from public.orders, read_csv('rates.csv')", {}, "reads 'read_csv'"),
        ("select customer from public.orders, 'rates.csv'", {}, "reads 'rates.csv'"),
        ("select 1 as customer", {}, "reads no table"),
        ("create table t as select customer from public.orders", {}, "not a single SELECT"),
        ("select 1; select 2", {}, "not a single SELECT"),
        ("", {}, "not a single SELECT"),
        ("select customer from {{ ref('orders') }}", {}, "dbt"),
        ("select customer\nfrom public.orders where (", {}, "at line 2"),
        ("select costumer from public.orders", {}, "costumer"),
        ("select customer as customers from public.orders", {}, "Did you mean 'customers'"),
        ("select customer from public.orders", {"public.order": "all"}, "Did you mean 'public.orders'"),
        ("select customer from public.orders", {"public.orders": "select nobody from changed"}, "nobody"),
        ("select customer from public.orders", {"public.orders": "select id, note from changed"}, "the mart's key is"),
        ("select customer from public.orders", {"public.orders": "delete from changed"}, "not a single SELECT"),
    ],
)
def test_a_mistake_is_named(plain_shop, query, routes, message):
    plain_shop.set_query(query)
    plain_shop.mart_rules["routes"] = routes
    with pytest.raises(RulesError, match=message):
        plain_shop.mart.inspect()
