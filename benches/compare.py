"""Times the release binary and every peer on the PATH, over stdio, on a copy of one database.

Prints Markdown tables of milliseconds: the median, then the 99th percentile.
"""

import argparse
import itertools
import json
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from analyses import Analyses
from extra_columns import add_extra_columns, build_declarations
from questions import Question, Shop
from servers import DUCKDB, OURS, Json, Server, Session, ToolError, build_our_server, find_peers

Times = dict[str, dict[str, list[float]]]
Stages = dict[str, dict[str, Callable[[random.Random], Question]]]
PARTS = ["warm", "analyses", "cold", "alone", "busy"]
QUICK_PARTS = ["warm", "cold"]
# In quick mode, a SQLite peer does not repeat a call that takes longer than this.
SLOW_CALL_MS = 100
COLD_QUESTIONS = ["a month by channel", "a year by month", "three years by category", "search by customer"]


def iterate_repeats(seconds: float, max_count: int = 400) -> Iterator[int]:
    """Yields up to `max_count` indexes, and stops after the third once `seconds` have passed."""
    started = time.perf_counter()
    for count in range(max_count):
        if count >= 3 and time.perf_counter() - started > seconds:
            return
        yield count


def contains_value(results: list[Json], value: object) -> bool:
    """Returns whether `value` occurs in `results`, other than as a part of a longer number."""
    pattern = rf"(?<![\d.]){re.escape(str(value))}(?!\d)"
    return re.search(pattern, json.dumps(results, ensure_ascii=False)) is not None


def time_question(session: Session, question: Question, expected: dict[str, object]) -> float:
    """Returns milliseconds. Our server's answer is stored in `expected`, and a peer's is checked against it."""
    key = str(question.sql)
    if session.server.name == OURS:
        ms, result = session.call(question.tool, question.arguments)
        expected[key] = question.select_expected(result["structuredContent"]) if question.select_expected else ""
        return ms
    answers = [session.run_sql(query) for query in question.sql]
    if expected.get(key) and not contains_value([result for _, result in answers], expected[key]):
        raise RuntimeError(f"The result of {session.server.name} lacks {expected[key]} for {question.sql}")
    return sum(ms for ms, _ in answers)


def is_sqlite_peer(server: Server) -> bool:
    return server.name not in (OURS, DUCKDB)


def load_columns(session: Session, question: Question) -> None:
    """Waits until our snapshot has the columns of `question`. With dates, a subset would answer during the load."""
    arguments = {name: value for name, value in question.arguments.items() if name not in ("date_from", "date_to")}
    session.call(question.tool, arguments)


def list_warm_stages(shop: Shop) -> Stages:
    return {
        "after the base questions": shop.list_base_questions(),
        "after the declared dimension, `where` and gross profit too": shop.list_extra_column_questions(),
        "after free SQL too": shop.list_sql_questions(),
    }


def measure_warm(
    servers: list[Server], shop: Shop, stages: Stages, seconds: float, is_quick: bool, times: Times, peaks: Times
) -> None:
    """Times each question in one long session for each server, and reads the peak memory after each stage."""
    expected: dict[str, object] = {}
    with ExitStack() as stack:
        sessions = [stack.enter_context(Session(server)) for server in servers]
        sessions[0].call("describe_schema", {})
        for stage, builders in stages.items():
            for name, build_question in builders.items():
                for session in sessions:
                    rng = random.Random(name)
                    try:
                        if session.server.name == OURS and name in shop.list_extra_column_questions():
                            load_columns(session, build_question(random.Random(name)))
                        samples = [time_question(session, build_question(rng), expected)]
                    except ToolError as error:
                        print(f"Skipped: {name}: {error}", file=sys.stderr)
                        break
                    # The first call is a warm-up, unless it is the only one. SQLite keeps little between calls.
                    if not (is_quick and is_sqlite_peer(session.server) and samples[0] > SLOW_CALL_MS):
                        samples = [
                            time_question(session, build_question(rng), expected) for _ in iterate_repeats(seconds)
                        ]
                    times[name][session.server.name] = samples
            for session in sessions:
                peaks[stage][session.server.name] = [session.read_peak_mib()]
        for session in sessions:
            peaks[f"{stage}: PSS instead of peak"][session.server.name] = [session.read_proportional_mib()]


def measure_cold(
    servers: list[Server], shop: Shop, database: Path, seconds: float, is_quick: bool, times: Times
) -> None:
    """Times start-up, and the first answer after a start and after another connection's write."""
    for server in servers:
        for _ in iterate_repeats(seconds):
            with Session(server) as session:
                times["start to tool list"][server.name].append(session.start_ms)
    expected: dict[str, object] = {}
    user_versions = itertools.count(1)
    # DuckDB reads its own copy, which a write to the shop does not reach.
    for server in (server for server in servers if server.name != DUCKDB):
        for name in COLD_QUESTIONS:
            build_question, rng = shop.list_base_questions()[name], random.Random(name)
            for _ in iterate_repeats(seconds, max_count=1 if is_quick and is_sqlite_peer(server) else 15):
                with Session(server) as session:
                    ms = time_question(session, build_question(rng), expected)
                    times[f"first after a start: {name}"][server.name].append(ms)
                    if server.name == OURS:
                        session.call("describe_schema", {})
                    with closing(sqlite3.connect(database, timeout=30)) as writer:
                        writer.execute(f"PRAGMA user_version = {next(user_versions)}")
                    ms = time_question(session, build_question(rng), expected)
                    times[f"first after a write: {name}"][server.name].append(ms)


def measure_alone(server: Server, shop: Shop, seconds: float, times: Times) -> None:
    for _ in iterate_repeats(seconds, max_count=15):
        with Session(server) as session:
            times["snapshot load"][OURS].append(session.call("describe_schema", {})[0])
    with Session(server) as session:
        session.call("describe_schema", {})
        rng = random.Random(1)
        for _ in iterate_repeats(seconds * 3):
            times["describe_schema"][OURS].append(session.call("describe_schema", {})[0])
            for name, arguments in shop.list_summary_arguments(rng).items():
                times[name][OURS].append(session.call("sales_summary", arguments)[0])

    def command(*words: str) -> Callable[[], list[str]]:
        return lambda: list(words)

    def call(name: str) -> Callable[[], list[str]]:
        return lambda: [
            "call",
            (question := shop.list_base_questions()[name](rng)).tool,
            json.dumps(question.arguments),
        ]

    commands = {f"`call`: {name}": call(name) for name in ["one order", *COLD_QUESTIONS[:3]]}
    for name, words in (commands | {"`check`": command("check"), "`audit verify`": command("audit", "verify")}).items():
        for _ in iterate_repeats(seconds):
            line, started = server.command + words(), time.perf_counter()
            subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
            times[name][OURS].append((time.perf_counter() - started) * 1000)


def measure_busy(server: Server, shop: Shop, database: Path, seconds: float, times: Times) -> None:
    """Another connection commits ten orders a second, and fails if it is kept waiting for five."""
    day = str(shop.last + timedelta(1))
    for mode in ("WAL", "DELETE"):
        with closing(sqlite3.connect(database, timeout=5, check_same_thread=False)) as writer:
            writer.execute(f"PRAGMA journal_mode = {mode}")
            committed, stop = [0], threading.Event()
            with Session(server) as session, ThreadPoolExecutor() as pool:
                before = session.call("search_orders", {"date_from": day})[1]["structuredContent"]["total_count"]
                session.call("describe_schema", {})
                commits = pool.submit(commit_until_stopped, writer, f"{day} 12:00", committed, stop)
                time.sleep(0.2)
                started, rng = time.perf_counter(), random.Random(1)
                while time.perf_counter() - started < seconds * 10:
                    min_count = before + committed[0]
                    found = session.call("search_orders", {"date_from": day})[1]["structuredContent"]["total_count"]
                    assert found >= min_count, "a stale answer"
                    for name in COLD_QUESTIONS[:3]:
                        times[f"{mode}: {name}"][OURS].append(
                            time_question(session, shop.list_base_questions()[name](rng), {})
                        )
                cpu = session.read_cpu_seconds()
                time.sleep(seconds * 3)
                times[f"{mode}: CPU ms a second once idle"][OURS] = [
                    (session.read_cpu_seconds() - cpu) * 1000 / seconds / 3
                ]
                stop.set()
                times[f"{mode}: the writer's commit"][OURS] = commits.result()


def commit_until_stopped(
    writer: sqlite3.Connection, at: str, committed: list[int], stop: threading.Event
) -> list[float]:
    waits = []
    while not stop.wait(0.1):
        started, order = time.perf_counter(), f"BUSY-{time.time_ns()}"
        with writer:
            writer.execute("INSERT INTO orders (order_id, ordered_at, status) VALUES (?, ?, 'completed')", (order, at))
        committed[0] += 1
        waits.append((time.perf_counter() - started) * 1000)
    return waits


def shuffle_rows(database: Path) -> None:
    """Leaves no key, no index, and the rows in no order."""
    with closing(sqlite3.connect(database)) as db:
        for table in ("customers", "products", "orders", "order_items"):
            db.executescript(
                f"PRAGMA journal_mode = OFF; CREATE TABLE shuffled AS SELECT * FROM {table} ORDER BY random();"
                f"DROP TABLE {table}; ALTER TABLE shuffled RENAME TO {table}"
            )
        db.execute("VACUUM")


def print_table(title: str, times: Times) -> None:
    names = list(next(iter(times.values()), {}))
    header = [title, *names] + ["best peer ÷ ours", "best SQLite peer ÷ ours"] * (len(names) > 1)
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row, samples in times.items():
        medians = {name: statistics.median(values) for name, values in samples.items()}
        cells = [row]
        for name in names:
            values = sorted(samples.get(name, []))
            tail = f" / {format_number(values[int(len(values) * 0.99)])}" if len(values) > 1 else ""
            cells.append(format_number(medians[name]) + tail if values else "")
        for excluded in [(OURS,), (OURS, DUCKDB)] * (len(names) > 1):
            best = min((median for name, median in medians.items() if name not in excluded), default=0)
            cells.append(format_number(best / medians[OURS]) + "×")
        print(f"| {' | '.join(cells)} |", flush=True)


def format_number(number: float) -> str:
    return f"{number:,.0f}" if number >= 20 else f"{number:.1f}" if number >= 2 else f"{number:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="in the base schema, with three years of orders")
    parser.add_argument(
        "--binary",
        type=Path,
        default=Path(__file__).parent.parent / "target/release" / OURS,
        help="our server (default: the release build)",
    )
    parser.add_argument("--seconds", type=float, help="to spend on each cell (default: 1, or 0.4 with --quick)")
    parser.add_argument("--shuffle", action="store_true", help="remove the indexes and shuffle the rows first")
    parser.add_argument("--peers", nargs="*", help="only these")
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all, or warm and cold with --quick")
    parser.add_argument("--quick", action="store_true", help="time each slow call of a SQLite peer only once")
    args = parser.parse_args()
    parts = args.parts or (QUICK_PARTS if args.quick else PARTS)
    seconds = args.seconds or (0.4 if args.quick else 1)

    with tempfile.TemporaryDirectory() as directory_name:
        temp_directory = Path(directory_name)
        database = Path(shutil.copy(args.database, temp_directory / "shop.db"))
        add_extra_columns(database)
        if args.shuffle:
            shuffle_rows(database)
        shop = Shop(database)
        servers = [
            build_our_server(args.binary.resolve(), database, temp_directory, build_declarations(shop.columns)),
            *find_peers(database, temp_directory, args.peers),
        ]
        tables: dict[str, Times] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        try:
            if "warm" in parts:
                stages = list_warm_stages(shop)
                measure_warm(servers, shop, stages, seconds, args.quick, tables["Warm"], tables["Peak MiB"])
            if "analyses" in parts:
                stages = {"after the analyses, in a session of their own": Analyses(shop).list_questions()}
                ours = replace(servers[0], env={"EC_MCP_NOW": f"{shop.last} 23:59"})
                measure_warm(
                    [ours, *servers[1:]], shop, stages, seconds, args.quick, tables["Warm"], tables["Peak MiB"]
                )
            if "cold" in parts:
                measure_cold(servers, shop, database, seconds, args.quick, tables["Cold"])
            if "alone" in parts:
                measure_alone(servers[0], shop, seconds, tables["Ours alone"])
            if "busy" in parts:
                measure_busy(servers[0], shop, database, seconds, tables["Under ten commits a second"])
        finally:
            # A failure in a later part must not lose the earlier results.
            for title, times in tables.items():
                print_table(f"{title}, {shop.order_count:,} orders", times)


if __name__ == "__main__":
    main()
