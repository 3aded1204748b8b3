"""The benchmark's questions, each as one call of our server and as the equivalent SQL for a peer."""

import random
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from extra_columns import GIFT_WRAPS, list_columns
from servers import Json

GROUPINGS = (
    "day week month quarter year fiscal_quarter fiscal_year weekday hour channel category prefecture status customer "
    "customer_type cohort product day_of_month order_value_band order_sequence months_since_first first_channel "
    "gift_wrap"
).split()
METRICS = (
    "units customers new_customers shipping_fees refunds cancellation_rate return_rate share cumulative_revenue "
    "median_order_value gross_profit gross_margin points_used points_rate"
).split()
# The peers' SQL counts completed orders. Without this, the default depends on the database and recent dates can fail.
BASIS: Json = {"basis": "completed"}
LINES = "FROM orders o JOIN order_items i ON i.order_id = o.order_id"
WITH_PRODUCTS = f"{LINES} JOIN products p ON p.product_id = i.product_id"
MONTH = "substr(CAST(o.ordered_at AS TEXT), 1, 7)"


@dataclass
class Question:
    tool: str
    arguments: Json
    sql: list[str]
    # Selects a value from our result that the peer's result must contain.
    select_expected: Callable[[Json], object] | None = None


def select_first_value(column: str) -> Callable[[Json], object]:
    return lambda result: result["rows"][0][result["columns"].index(column)] if result["rows"] else ""


class Shop:
    def __init__(self, database: Path) -> None:
        with sqlite3.connect(database) as db:
            first, last, self.order_count = db.execute(
                "SELECT min(ordered_at), max(ordered_at), count(*) FROM orders"
            ).fetchone()
            sample = "SELECT order_id, customer_id, channel FROM orders WHERE rowid % ? = 0 AND customer_id NOT NULL"
            self.sample: list[tuple[str, str, str]] = db.execute(sample, [max(1, self.order_count // 2000)]).fetchall()
            self.columns = list_columns(db)
        self.first, self.last = date.fromisoformat(first[:10]), date.fromisoformat(last[:10])
        self.line_value = "i.quantity * i.unit_price"
        if "order_items.amount" in self.columns:
            self.line_value = f"coalesce(i.amount, {self.line_value})"
        self.revenue_predicate = "o.status = 'completed'" + (
            " AND o.is_test = 0" if "orders.is_test" in self.columns else ""
        )

    def sample_date_range(self, rng: random.Random, count: int, lead_days: int = 0) -> tuple[date, date]:
        slack = (self.last - self.first).days + 1 - count - lead_days
        first = self.first + timedelta(lead_days + rng.randrange(max(1, slack)))
        return first, first + timedelta(count - 1)

    def build_grouped_sql(
        self, days: tuple[date, date], key: str, source: str = LINES, more: str = "", end: str = ""
    ) -> str:
        return (
            f"SELECT {key}, count(DISTINCT o.order_id), sum({self.line_value}){more} {source} "
            f"WHERE {self.revenue_predicate} AND {build_date_predicate(days)} "
            f"GROUP BY 1 ORDER BY {end or '3 DESC LIMIT 50'}"
        )

    def build_summary(self, rng: random.Random, count: int, group_by: str, key: str, source: str = LINES) -> Question:
        days = self.sample_date_range(rng, count)
        sql = self.build_grouped_sql(days, key, source, end="1" if group_by == "month" else "")
        return Question(
            "sales_summary", build_report_arguments(days) | {"group_by": group_by}, [sql], select_first_value("revenue")
        )

    def build_top_products(self, rng: random.Random) -> Question:
        days = self.sample_date_range(rng, 365)
        sql = (
            f"SELECT p.product_id, product_name, category, quantity, revenue FROM (SELECT i.product_id, "
            f"sum(i.quantity) AS quantity, sum({self.line_value}) AS revenue {LINES} "
            f"WHERE {self.revenue_predicate} AND {build_date_predicate(days)} "
            f"GROUP BY 1 ORDER BY 3 DESC LIMIT 10) t JOIN products p ON p.product_id = t.product_id ORDER BY 5 DESC"
        )
        return Question("top_products", build_report_arguments(days), [sql], select_first_value("revenue"))

    def build_daily_sql(self, days: tuple[date, date]) -> str:
        return (
            f"SELECT substr(CAST(o.ordered_at AS TEXT), 1, 10), sum({self.line_value}) {LINES} "
            f"WHERE {self.revenue_predicate} AND {build_date_predicate(days)} GROUP BY 1"
        )

    def build_breakdown_sql(self, days: tuple[date, date]) -> list[str]:
        """Compares 29 `days` with those before. It omits the customer counts and rates of a period report."""
        both, now = (
            (days[0] - timedelta(29), days[1]),
            f"sum(CASE WHEN {build_date_predicate(days)} THEN {self.line_value} END)",
        )
        keys = [("'all'", LINES), ("o.channel", LINES), ("p.category", WITH_PRODUCTS), ("i.product_id", LINES)]
        return [self.build_grouped_sql(both, key, source, f", {now}") for key, source in keys]

    def build_period_report(self, rng: random.Random) -> Question:
        days = self.sample_date_range(rng, 29, lead_days=29)
        sql = [*self.build_breakdown_sql(days), self.build_daily_sql((days[0] - timedelta(56), days[1]))]
        return Question(
            "period_report", build_report_arguments(days), sql, lambda result: result["totals"]["revenue"] or ""
        )

    def build_filtered_summary(self, rng: random.Random) -> Question:
        days, channel, wrap = self.sample_date_range(rng, 365), rng.choice(self.sample)[2], rng.choice(GIFT_WRAPS)
        where = [{"field": "channel", "op": "not_in", "values": [channel]}, {"field": "gift_wrap", "values": [wrap]}]
        source = f"{LINES} AND (o.channel IS NULL OR o.channel <> '{channel}') AND o.gift_wrap = '{wrap}'"
        sql = self.build_grouped_sql(days, MONTH, source, end="1")
        arguments = build_report_arguments(days) | {"group_by": "month", "where": where}
        return Question("sales_summary", arguments, [sql], select_first_value("revenue"))

    def build_gross_profit(self, rng: random.Random) -> Question:
        days, source, cost, tax = self.sample_date_range(rng, 365), LINES, "i.cost", ""
        if "products.cost" in self.columns:
            source, cost = WITH_PRODUCTS, "coalesce(i.cost, p.cost)"
        if "order_items.tax" in self.columns:
            tax = " - coalesce(i.tax, 0)"
        profit = f", sum({self.line_value}{tax} - i.quantity * {cost})"
        revenue_without_cost = f", sum(CASE WHEN {cost} IS NULL THEN {self.line_value} END)"
        sql = self.build_grouped_sql(days, "o.channel", source, profit + revenue_without_cost)
        arguments = build_report_arguments(days) | {"group_by": "channel", "metrics": ["gross_profit"]}
        return Question("sales_summary", arguments, [sql], select_first_value("gross_profit"))

    def build_search(self, arguments: Json, condition: str) -> Question:
        sql = (
            f"SELECT o.*, (SELECT sum({self.line_value}) FROM order_items i WHERE i.order_id = o.order_id) FROM "
            f"(SELECT *, count(*) OVER () FROM orders WHERE {condition} ORDER BY ordered_at DESC LIMIT 20) o"
        )
        return Question("search_orders", arguments, [sql], lambda result: result["total_count"])

    def build_search_by_customer(self, rng: random.Random) -> Question:
        customer = rng.choice(self.sample)[1]
        return self.build_search({"customer_id": customer}, f"customer_id = '{customer}'")

    def build_search_by_status(self, rng: random.Random) -> Question:
        channel, status = rng.choice(self.sample)[2], rng.choice(["cancelled", "returned"])
        return self.build_search(
            {"channel": channel, "status": status}, f"channel = '{channel}' AND status = '{status}'"
        )

    def build_get_order(self, rng: random.Random) -> Question:
        order = rng.choice(self.sample)[0]
        sql = (
            f"SELECT o.*, i.quantity, i.unit_price, p.product_name, p.category, c.name, c.email, c.phone "
            f"{WITH_PRODUCTS} LEFT JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_id = '{order}'"
        )
        return Question("get_order", {"order_id": order}, [sql], lambda result: result["lines"][0]["unit_price"])

    def list_base_questions(self) -> dict[str, Callable[[random.Random], Question]]:
        return {
            "a month by channel": lambda rng: self.build_summary(rng, 30, "channel", "o.channel"),
            "a year by month": lambda rng: self.build_summary(rng, 365, "month", MONTH),
            "three years by category": lambda rng: self.build_summary(
                rng, 1080, "category", "p.category", WITH_PRODUCTS
            ),
            "a year by customer": lambda rng: self.build_summary(rng, 365, "customer", "o.customer_id"),
            "top products of a year": self.build_top_products,
            "period report of a month": self.build_period_report,
            "search by customer": self.build_search_by_customer,
            "search by channel and status": self.build_search_by_status,
            "one order": self.build_get_order,
        }

    def list_extra_column_questions(self) -> dict[str, Callable[[random.Random], Question]]:
        """Returns the questions that need the columns of `add_extra_columns`."""
        return {
            "a year by a declared dimension": lambda rng: self.build_summary(rng, 365, "gift_wrap", "o.gift_wrap"),
            "a year by month, with `where`": self.build_filtered_summary,
            "a year's gross profit by channel": self.build_gross_profit,
        }

    def list_sql_questions(self) -> dict[str, Callable[[random.Random], Question]]:
        def build_question(query: str) -> Question:
            return Question("run_sql", {"query": query}, [query], lambda result: (result["rows"] or [[""]])[0][-1])

        scan = "SELECT channel, count(*) FROM orders WHERE shipping_fee >= {} GROUP BY 1 ORDER BY 1"
        return {
            "free SQL: lookup": lambda rng: build_question(
                f"SELECT status, channel FROM orders WHERE order_id = '{rng.choice(self.sample)[0]}'"
            ),
            "free SQL: scan": lambda rng: build_question(scan.format(rng.randrange(500))),
            "free SQL: a month joined": lambda rng: build_question(
                self.build_grouped_sql(self.sample_date_range(rng, 30), "o.channel")
            ),
            "free SQL: a year joined": lambda rng: build_question(
                self.build_grouped_sql(self.sample_date_range(rng, 365), "o.channel")
            ),
        }

    def list_summary_arguments(self, rng: random.Random) -> dict[str, Json]:
        """Over all three years, but for days, of which one year fits in a result."""
        metrics = [metric for metric in METRICS if metric != "refunds" or "orders.refunded" in self.columns]
        days = build_report_arguments(self.sample_date_range(rng, 1080))
        return (
            {
                f"by {by}": (build_report_arguments(self.sample_date_range(rng, 365)) if by == "day" else days)
                | {"group_by": by}
                for by in GROUPINGS
            }
            | {f"with {metric}": days | {"metrics": [metric]} for metric in metrics}
            | {"cohort by month": days | {"group_by": "cohort", "then_by": "month", "metrics": ["customers"]}}
        )


def build_date_arguments(days: tuple[date, date]) -> Json:
    return {"date_from": str(days[0]), "date_to": str(days[1])}


def build_report_arguments(days: tuple[date, date]) -> Json:
    return build_date_arguments(days) | BASIS


def build_date_predicate(days: tuple[date, date]) -> str:
    return f"o.ordered_at >= '{days[0]}' AND o.ordered_at < '{days[1] + timedelta(1)}'"
