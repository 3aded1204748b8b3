"""Times run_sql under default settings against the peers on the PATH, over files of queries, on a copy of a database.

In a file, each query follows a comment with its name. A comment `-- DuckDB:` starts that engine's own spelling of it.
"""

import argparse
import re
import shutil
import sqlite3
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from compare import Times, contains_value, format_number, iterate_repeats, print_table
from servers import DUCKDB, OURS, Session, ToolError, build_our_server, find_peers

# The peers get the two columns that run_sql derives through views, which their planners flatten.
VIEWS = """
CREATE VIEW peer_orders AS SELECT *, status = 'completed' AS is_revenue FROM orders;
CREATE VIEW peer_order_items AS SELECT *, quantity * unit_price AS amount FROM order_items;
"""
DUCKDB_MACROS = """
CREATE MACRO julianday(t) AS julian(t);
CREATE MACRO substr(t, start, n) AS substring(CAST(t AS TEXT), start, n);
CREATE MACRO date(t) AS CAST(t AS DATE);
"""


def read_queries(path: Path) -> dict[str, list[str]]:
    """Returns each query's SQL by name, followed by DuckDB's spelling if it has one."""
    blocks = re.findall(r"^-- (.+)\n([^-\n](?:.+\n?)*)", path.read_text(), flags=re.MULTILINE)
    return {name: sql.split("-- DuckDB:\n") for name, sql in blocks}


def rewrite_for_peer(sql: str) -> str:
    return re.sub(r"\b(FROM|JOIN) (orders|order_items)\b", r"\1 peer_\2", sql)


def measure_query(sessions: list[Session], name: str, spellings: list[str], seconds: float, times: Times) -> None:
    """Fails if a SQLite peer's result lacks the last integer in our first row."""
    expected = None
    for session in sessions:
        server = session.server.name
        sql = spellings[-1 if server == DUCKDB else 0]
        sql = sql if server == OURS else rewrite_for_peer(sql)
        try:
            first_ms, result = session.run_sql(sql)
        except ToolError as error:
            print(f"Failed: {name}: {error}", file=sys.stderr)
            continue
        if server == OURS:
            first_row = (result["structuredContent"]["rows"] or [[]])[0]
            expected = next((value for value in reversed(first_row) if isinstance(value, int)), None)
        elif server != DUCKDB and expected is not None and not contains_value([result], expected):
            raise RuntimeError(f"The result of {server} lacks {expected} for {name}")
        # SQLite keeps little between calls, so a slow first call is as good as a later one.
        is_timed_once = server not in (OURS, DUCKDB) and first_ms > seconds * 1000
        times[name][server] = (
            [first_ms] if is_timed_once else [session.run_sql(sql)[0] for _ in iterate_repeats(seconds)]
        )


def print_summary(times: Times, peer: str) -> None:
    compared = [samples for samples in times.values() if OURS in samples and peer in samples]
    ratios = [statistics.median(samples[peer]) / statistics.median(samples[OURS]) for samples in compared]
    mean, worst = format_number(statistics.geometric_mean(ratios)), format_number(min(ratios))
    print(f"{peer} ÷ ours over {len(ratios)} queries: geometric mean {mean}, lowest {worst}")


def main() -> None:
    directory = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="in the base schema, with no amount column")
    parser.add_argument("files", type=Path, nargs="*", default=[directory / "queries.sql"])
    parser.add_argument("--binary", type=Path, default=directory.parent / "target/release" / OURS)
    parser.add_argument("--seconds", type=float, default=0.5, help="to spend on each cell")
    parser.add_argument("--peers", nargs="*", help="only these")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory_name, ExitStack() as stack:
        temp_directory = Path(directory_name)
        database = Path(shutil.copy(args.database, temp_directory / "shop.db"))
        with closing(sqlite3.connect(database)) as db:
            db.executescript(VIEWS)
        ours = build_our_server(args.binary.resolve(), database, temp_directory, has_default_timeouts=True)
        peers = find_peers(database, temp_directory, args.peers, VIEWS + DUCKDB_MACROS)
        sessions = [stack.enter_context(Session(server)) for server in [ours, *peers]]
        for path in args.files:
            times: Times = defaultdict(dict)
            for name, spellings in read_queries(path).items():
                measure_query(sessions, name, spellings, args.seconds, times)
            print_table(path.name, times)
            for peer in peers:
                print_summary(times, peer.name)
        print_table("Peak MiB", {"all queries": {each.server.name: [each.read_peak_mib()] for each in sessions}})


if __name__ == "__main__":
    main()
