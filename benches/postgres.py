"""Copies a SQLite shop into PostgreSQL, and times each report against hand-written SQL for the same figures.

Run it through tests/engines/run, with a binary that has the postgres feature.
"""

import argparse
import csv
import io
import os
import random
import re
import sqlite3
import statistics
import subprocess
import tempfile
from datetime import date, timedelta
from pathlib import Path

from questions import LINES, WITH_PRODUCTS, Shop, build_date_arguments, build_date_predicate, build_report_arguments
from servers import Json, Session, build_our_server

DATABASE = f"benchmark_{os.getpid()}"
TYPES = {"ordered_at": "timestamptz", "quantity": "integer", "unit_price": "integer", "shipping_fee": "integer"}
VALUE = "i.quantity * i.unit_price"
FIRST = "(SELECT customer_id, min(ordered_at) at FROM orders WHERE status = 'completed' GROUP BY 1) h"


def psql(*commands: str, database: str = DATABASE, data: str = "") -> str:
    line = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", database, *(word for sql in commands for word in ("-c", sql))]
    environment = os.environ | {"PGTZ": "Asia/Tokyo", "PGOPTIONS": "-c jit=off"}
    return subprocess.run(line, input=data, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def load(source: Path) -> None:
    psql(f"CREATE DATABASE {DATABASE}", database="postgres")
    for table in ("customers", "products", "orders", "order_items"):
        rows, text = sqlite3.connect(source).execute(f"SELECT * FROM {table}"), io.StringIO()
        columns = ", ".join(f"{name} {TYPES.get(name, 'text')}" for name, *_ in rows.description)
        csv.writer(text).writerows(rows)
        psql(f"CREATE TABLE {table} ({columns})", f"COPY {table} FROM STDIN CSV", data=text.getvalue())
        psql(f"ALTER TABLE {table} ADD PRIMARY KEY ({rows.description[0][0]})")
    psql("CREATE INDEX ON orders (ordered_at)", "CREATE INDEX ON order_items (order_id)", "VACUUM ANALYZE")


def by_hand(days: tuple[date, date], key: str, source: str = LINES) -> list[list[str]]:
    """Two usual ways to get groups, totals and the value of the other statuses. The quicker one counts."""
    where = f"WHERE {build_date_predicate(days)}"
    direct = [f"SELECT {key}, o.status, count(DISTINCT o.order_id), sum({VALUE}) {source} {where} GROUP BY 1, 2"]
    per_order = f"SELECT {key} AS k, o.status, o.order_id, sum({VALUE}) AS v {source} {where} GROUP BY 1, 2, 3"
    totals = [f"SELECT status, count(*) FROM orders o {where} GROUP BY 1"] if source == WITH_PRODUCTS else []
    return [direct + totals, [f"SELECT k, status, count(*), sum(v) FROM ({per_order}) t GROUP BY 1, 2"] + totals]


def top_products(days: tuple[date, date]) -> list[list[str]]:
    sold = (
        f"SELECT i.product_id, o.status, sum(i.quantity) q, sum({VALUE}) v {LINES} "
        f"WHERE {build_date_predicate(days)} GROUP BY 1, 2"
    )
    return [
        [
            f"WITH s AS ({sold}) (SELECT product_name, q, v FROM s JOIN products USING (product_id) "
            f"WHERE status = 'completed' ORDER BY v DESC LIMIT 10) "
            "UNION ALL SELECT status, sum(q), sum(v) FROM s GROUP BY 1",
            f"SELECT status, count(*) FROM orders o WHERE {build_date_predicate(days)} GROUP BY 1",
        ]
    ]


def period_report(days: tuple[date, date]) -> list[list[str]]:
    both, side = build_date_predicate((days[0] - timedelta(29), days[1])), f"o.ordered_at >= '{days[0]}'"
    is_new = f"h.at >= CASE WHEN {side} THEN '{days[0]}' ELSE timestamptz '{days[0] - timedelta(29)}' END"
    return [
        [
            f"SELECT {side}, o.status, o.channel, p.category, p.product_id, p.product_name, sum({VALUE}) "
            f"{WITH_PRODUCTS} WHERE {both} GROUP BY GROUPING SETS ((1, 2, 3), (1, 2, 4), (1, 2, 5, 6))",
            f"SELECT {side}, o.status, count(*), count(DISTINCT customer_id), count(DISTINCT customer_id) FILTER "
            f"(WHERE {is_new}) FROM orders o LEFT JOIN {FIRST} USING (customer_id) WHERE {both} GROUP BY 1, 2",
            f"SELECT o.ordered_at::date, sum({VALUE}) {LINES} WHERE status = 'completed' "
            f"AND {build_date_predicate((days[0] - timedelta(56), days[1]))} GROUP BY 1",
        ]
    ]


def with_customers(days: tuple[date, date]) -> list[list[str]]:
    month = "date_trunc('month', o.ordered_at)"
    customers = (
        f"SELECT {month}, count(DISTINCT customer_id) FROM orders o WHERE {build_date_predicate(days)} "
        "AND status = 'completed' GROUP BY ROLLUP (1)"
    )
    return [[*way, customers] for way in by_hand(days, month)]


def search(days: tuple[date, date]) -> list[list[str]]:
    matching = f"FROM orders o WHERE {build_date_predicate(days)} AND status = 'cancelled'"
    value = f"(SELECT sum({VALUE}) FROM order_items i WHERE i.order_id = o.order_id)"
    return [[f"SELECT count(*) {matching}", f"SELECT *, {value} {matching} ORDER BY ordered_at DESC LIMIT 20"]]


def cases(shop: Shop, rng: random.Random) -> dict[str, tuple[str, Json, list[list[str]]]]:
    month, year, years, period = (
        shop.sample_date_range(rng, count, 29 * (count < 1000)) for count in (30, 365, 1080, 29)
    )

    def summary(days: tuple[date, date], by: str, key: str, source: str = LINES) -> tuple[str, Json, list[list[str]]]:
        return "sales_summary", build_report_arguments(days) | {"group_by": by}, by_hand(days, key, source)

    def joined(table: str) -> str:
        return f"{LINES} LEFT JOIN {table} USING (customer_id)"

    top_customers = (
        f"WITH s AS ({by_hand(year, 'o.customer_id')[0][0]}) (SELECT * FROM s WHERE status = 'completed' "
        "ORDER BY 4 DESC LIMIT 50) UNION ALL SELECT NULL, status, sum(count), sum(sum) FROM s GROUP BY 2"
    )
    return {
        "a month by channel": summary(month, "channel", "o.channel"),
        "a year by month": summary(year, "month", "date_trunc('month', o.ordered_at)"),
        "three years by category": summary(years, "category", "p.category", WITH_PRODUCTS),
        "a year by customer": (
            "sales_summary",
            build_report_arguments(year) | {"group_by": "customer"},
            [[top_customers]],
        ),
        "a year by prefecture": summary(year, "prefecture", "c.prefecture", joined("customers c")),
        "a year by cohort": summary(year, "cohort", "date_trunc('month', h.at)", joined(FIRST)),
        "a year by month, with customers": (
            "sales_summary",
            build_report_arguments(year) | {"metrics": ["customers"]},
            with_customers(year),
        ),
        "search of a year by status": (
            "search_orders",
            build_date_arguments(year) | {"status": "cancelled"},
            search(year),
        ),
        "top products of a year": ("top_products", build_report_arguments(year), top_products(year)),
        "period report of a month": ("period_report", build_report_arguments(period), period_report(period)),
    }


def timed(statements: list[str]) -> float:
    """As psql measures it, on the second run in its session."""
    times = re.findall(r"^Time: ([\d.]+)", psql(r"\o /dev/null", *statements, r"\timing on", *statements), re.MULTILINE)
    assert len(times) == len(statements)
    return sum(map(float, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "database", type=Path, help="in the base schema, with three years of orders and no amount column"
    )
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/ec-orders-mcp")
    parser.add_argument("--repeats", type=int, default=21, help="runs of each report (default: 21)")
    args = parser.parse_args()
    load(args.database)
    shop, rng = Shop(args.database), random.Random(1)
    times: dict[str, list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as temp_directory:
        url = f"postgres://postgres@127.0.0.1:{os.environ['PGPORT']}/{DATABASE}"
        with Session(build_our_server(args.binary.resolve(), url, Path(temp_directory))) as session:
            session.call("describe_schema", {})
            for _ in range(args.repeats):
                for name, (tool, arguments, ways) in cases(shop, rng).items():
                    times.setdefault(name, []).append([*map(timed, ways), session.call(tool, arguments)[0]])
    psql(f"DROP DATABASE {DATABASE} WITH (FORCE)", database="postgres")
    print("| Report | Ours | By hand | Ours ÷ by hand |\n|---|---|---|---|")
    for name, rounds in times.items():
        *ways_ms, own = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"| {name} | {own:,.0f} | {min(ways_ms):,.0f} | {own / min(ways_ms):.2f} |")


if __name__ == "__main__":
    main()
