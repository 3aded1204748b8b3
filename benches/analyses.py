"""The benchmark's questions on customers, baskets, ABC classes and the forecast."""

import random
from collections.abc import Callable
from datetime import timedelta

from questions import BASIS, LINES, Question, Shop, build_date_predicate, build_report_arguments, select_first_value


class Analyses:
    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.counted_lines = f"{LINES} WHERE {shop.revenue_predicate}"
        self.purchases = (
            f"SELECT o.order_id, o.customer_id, o.ordered_at, sum({shop.line_value}) AS amount "
            f"{self.counted_lines} AND o.customer_id IS NOT NULL GROUP BY 1, 2, 3"
        )

    def build_repeat(self, _: random.Random) -> Question:
        """The peers' SQL omits the median, which SQLite and DuckDB would spell differently."""
        sql = (
            f"SELECT substr(CAST(first_at AS TEXT), 1, 7), count(*), sum(CASE WHEN n > 1 THEN 1 END), "
            f"sum(CASE WHEN n > 2 THEN 1 END), avg(amount) FROM (SELECT min(ordered_at) AS first_at, count(*) AS n, "
            f"sum(amount) AS amount FROM ({self.purchases}) p GROUP BY customer_id) c GROUP BY 1 ORDER BY 1"
        )
        return Question("customer_report", BASIS, [sql], select_first_value("repeat_customers"))

    def build_retention(self, _: random.Random) -> Question:
        month = "substr(CAST({} AS TEXT), 1, 7)"
        sql = (
            f"SELECT {month.format('first_at')}, {month.format('ordered_at')}, "
            "count(DISTINCT customer_id), sum(amount) "
            f"FROM (SELECT *, min(ordered_at) OVER (PARTITION BY customer_id) AS first_at FROM ({self.purchases}) p) c "
            "GROUP BY 1, 2 ORDER BY 1, 2"
        )
        return Question("customer_report", BASIS | {"view": "retention"}, [sql], select_first_value("customers"))

    def build_scores_sql(self) -> str:
        score = "1 + CAST(floor(5.0 * (rank() OVER (ORDER BY {}) - 1) / count(*) OVER ()) AS INTEGER)"
        return (
            f"SELECT *, {score.format('last_day')} AS r, {score.format('n')} AS f, {score.format('amount')} AS m FROM "
            f"(SELECT customer_id, substr(CAST(max(ordered_at) AS TEXT), 1, 10) AS last_day, count(*) AS n, "
            f"sum(amount) AS amount FROM ({self.purchases}) p GROUP BY 1) c"
        )

    def build_rfm(self, _: random.Random) -> Question:
        sql = (
            "SELECT r, (f + m - (f + m) % 2) / 2, count(*), sum(n), sum(amount) "
            f"FROM ({self.build_scores_sql()}) s GROUP BY 1, 2"
        )
        return Question("customer_report", BASIS | {"view": "rfm"}, [sql], lambda result: result["grid"]["rows"][0][3])

    def build_customer_list(self, rng: random.Random) -> Question:
        days = rng.randrange(90, 365)
        sql = (
            f"SELECT *, count(*) OVER () FROM ({self.build_scores_sql()}) s "
            f"WHERE last_day <= '{self.shop.last - timedelta(days)}' ORDER BY amount DESC LIMIT 50"
        )
        arguments = BASIS | {"view": "list", "min_recency_days": days}
        return Question("customer_report", arguments, [sql], lambda result: result["total_count"])

    def build_affinity(self, rng: random.Random) -> Question:
        days = self.shop.sample_date_range(rng, 365)
        sql = (
            f"WITH b AS (SELECT DISTINCT o.order_id, i.product_id {self.counted_lines} "
            f"AND {build_date_predicate(days)}), "
            "c AS (SELECT product_id, count(*) AS n FROM b GROUP BY 1), "
            "p AS (SELECT x.product_id AS one, y.product_id AS other, count(*) AS k FROM b x JOIN b y "
            "ON x.order_id = y.order_id AND x.product_id < y.product_id GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 20) "
            "SELECT p.*, x.n, y.n, (SELECT count(DISTINCT order_id) FROM b) FROM p "
            "JOIN c x ON x.product_id = one JOIN c y ON y.product_id = other"
        )
        return Question("product_affinity", build_report_arguments(days), [sql], select_first_value("orders"))

    def build_abc(self, rng: random.Random) -> Question:
        days = self.shop.sample_date_range(rng, 365)
        sql = (
            f"WITH s AS (SELECT i.product_id, sum(i.quantity) AS quantity, sum({self.shop.line_value}) AS revenue "
            f"{self.counted_lines} AND {build_date_predicate(days)} GROUP BY 1), "
            "c AS (SELECT *, 1.0 * (sum(revenue) OVER (ORDER BY revenue DESC, product_id) - revenue) "
            "/ sum(revenue) OVER () AS before FROM s) SELECT *, sum(CASE WHEN before < 0.8 THEN 1 END) OVER (), "
            "sum(CASE WHEN before < 0.95 THEN 1 END) OVER () FROM c JOIN products USING (product_id) "
            "ORDER BY revenue DESC LIMIT 10"
        )
        return Question("top_products", build_report_arguments(days), [sql], lambda result: result["abc_counts"]["A"])

    def build_forecast(self, rng: random.Random) -> Question:
        """The server's clock is on the shop's last day. The peers only fetch a forecast's inputs."""
        first = self.shop.last - timedelta(rng.randrange(5, 25))
        days = (first, first + timedelta(28))
        history = self.shop.build_daily_sql((first - timedelta(407), self.shop.last))
        sql = [*self.shop.build_breakdown_sql(days), history]
        return Question("period_report", build_report_arguments(days), sql, lambda result: result["daily_revenue"][0])

    def list_questions(self) -> dict[str, Callable[[random.Random], Question]]:
        return {
            "repeat rate of all cohorts": self.build_repeat,
            "retention of all cohorts": self.build_retention,
            "RFM segments": self.build_rfm,
            "list of dormant customers": self.build_customer_list,
            "product pairs of a year": self.build_affinity,
            "ABC classes of a year": self.build_abc,
            "period report with a forecast": self.build_forecast,
        }
