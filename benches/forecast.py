"""Backtests the forecast of `period_report` on generated shops, and on Online Retail if its file is given.

For each month it asks after 5, 10, 15, 20 and 25 days, and compares the answer with the month's real total.
"""

import argparse
import calendar
import csv
import gzip
import json
import math
import random
import sqlite3
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

ELAPSED_DAYS = (5, 10, 15, 20, 25)
GENERATED_DAYS = 1095
Order = tuple[datetime, float]


class Trial(NamedTuple):
    elapsed_days: int
    forecast_error: float
    run_rate_error: float
    is_in_range: bool


def generate_orders(seed: int) -> Iterator[Order]:
    """Yields a shop with a trend, a season, a weekly pattern, drift, and sale events that are regular or random."""
    rng, start, drift = random.Random(seed), datetime(2023, 1, 1), 0.0
    level, trend, amplitude = rng.choice((3, 15, 60)), rng.uniform(-0.3, 0.7), rng.uniform(0, 0.35)
    phase, boost, weekdays = rng.uniform(0, math.tau), rng.uniform(1.5, 4), [rng.uniform(0.7, 1.3) for _ in range(7)]
    random_sale_days = {
        first + day for first in rng.sample(range(GENERATED_DAYS), 15) for day in range(rng.randint(2, 7))
    }
    for index in range(GENERATED_DAYS):
        day, drift = start + timedelta(index), 0.9 * drift + rng.gauss(0, 0.04)
        is_sale = (day.month % 3 == 0 and 4 <= day.day <= 10) if seed % 2 else index in random_sale_days
        rate = (
            level * math.exp(trend * index / 365 + drift) * (1 + amplitude * math.sin(index / 365 * math.tau + phase))
        )
        rate *= weekdays[day.weekday()] * (boost if is_sale else 1)
        fraction = rng.expovariate(rate)
        while fraction < 1:
            yield day + timedelta(fraction), round(rng.lognormvariate(8, 0.7))
            fraction += rng.expovariate(rate)


def read_online_retail(path: Path) -> Iterator[Order]:
    amounts: dict[str, float] = {}
    with gzip.open(path, "rt", encoding="utf-8", errors="replace") as file:
        for row in csv.DictReader(file):
            time = row["InvoiceDate"]
            amounts[time] = amounts.get(time, 0) + float(row["Quantity"]) * float(row["UnitPrice"])
    return ((datetime.fromisoformat(time), round(amount)) for time, amount in amounts.items())


def write_database(path: Path, orders: list[Order]) -> None:
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE orders (order_id INTEGER PRIMARY KEY, ordered_at TEXT)")
        db.execute("CREATE TABLE order_items (order_id INTEGER, product_id, quantity, amount)")
        db.executemany("INSERT INTO orders VALUES (?, ?)", ((id, f"{at:%F %T}") for id, (at, _) in enumerate(orders)))
        db.executemany("INSERT INTO order_items VALUES (?, 'P', 1, ?)", enumerate(amount for _, amount in orders))


def run_trials(binary: Path, orders: list[Order], hour: int) -> Iterator[Trial]:
    """Yields a trial for each date in a complete month on which the server gives a forecast."""
    totals: Counter[date] = Counter()
    for at, amount in orders:
        totals[at.date().replace(day=1)] += round(amount)
    with tempfile.TemporaryDirectory() as home:
        write_database(Path(home, "shop.db"), orders)
        for month in sorted(totals)[:-1]:
            for elapsed_days in ELAPSED_DAYS:
                now = f"{month + timedelta(elapsed_days)} {hour:02}:00"
                command = [
                    str(binary),
                    "--home",
                    home,
                    "--db",
                    f"{home}/shop.db",
                    "--now",
                    now,
                    "call",
                    "period_report",
                ]
                report = json.loads(subprocess.check_output([*command, '{"period": "this_month"}', "--json"]))
                if forecast := report.get("forecast"):
                    month_days, actual = calendar.monthrange(month.year, month.month)[1], totals[month]
                    run_rate = report["totals"]["revenue"] * month_days / (elapsed_days + hour / 24)
                    errors = (abs(estimate - actual) / actual for estimate in (forecast["expected"], run_rate))
                    yield Trial(elapsed_days, next(errors), next(errors), forecast["low"] <= actual <= forecast["high"])


def print_row(name: str, trials: list[Trial]) -> None:
    means = (statistics.mean(map(float, column)) for column in list(zip(*trials, strict=True))[1:])
    print(f"| {name} | {len(trials):,} | {' | '.join(f'{mean:.1%}' for mean in means)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--online-retail", type=Path, help="the data set as a gzipped CSV")
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 112), help="the range of the generated shops")
    parser.add_argument("--hour", type=int, default=0, help="the time of day of each question")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/ec-orders-mcp")
    args = parser.parse_args()
    print("| Shops | Forecasts | Mean error | Run rate's mean error | Outcomes in the range |\n|---|---|---|---|---|")
    if args.online_retail:
        print_row(
            "Online Retail", list(run_trials(args.binary, list(read_online_retail(args.online_retail)), args.hour))
        )
    shops = (list(generate_orders(seed)) for seed in range(*args.seeds))
    trials = [trial for orders in shops for trial in run_trials(args.binary, orders, args.hour)]
    print_row("Generated", trials)
    for elapsed_days in (ELAPSED_DAYS[0], ELAPSED_DAYS[-1]):
        print_row(f"Generated, after {elapsed_days} days", [it for it in trials if it.elapsed_days == elapsed_days])


if __name__ == "__main__":
    main()
