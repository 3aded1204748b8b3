"""Copies a SQLite shop into MariaDB and MySQL, and times reports against DBHub's SQL on the same server.

Run it through tests/engines/run-mysql, with DBHub on the PATH and a binary that has the mysql feature.
"""

import argparse
import os
import random
import sqlite3
import subprocess
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from compare import Times, print_table, time_question
from questions import Question, Shop
from servers import OURS, Session, build_dbhub_server, build_our_server

DATABASE = f"benchmark_{os.getpid()}"
TYPES = {"ordered_at": "datetime", "quantity": "int", "unit_price": "int", "shipping_fee": "int"}
INSERT_ROW_COUNT = 5000


def run_script(port: str, sql: str) -> None:
    command = ["mariadb", "--no-defaults", "--host=127.0.0.1", f"--port={port}", "--user=root"]
    subprocess.run(command, input=sql, check=True, stdout=subprocess.DEVNULL, text=True)


def build_load_script(source: Path) -> str:
    statements = ["SET NAMES utf8mb4", f"CREATE DATABASE {DATABASE} CHARACTER SET utf8mb4", f"USE {DATABASE}"]
    with closing(sqlite3.connect(source)) as db:
        for table in ("customers", "products", "orders", "order_items"):
            names = [name for name, *_ in db.execute(f"SELECT * FROM {table}").description]
            columns = ", ".join(f"{name} {TYPES.get(name, 'varchar(100)')}" for name in names)
            statements.append(f"CREATE TABLE {table} ({columns}, PRIMARY KEY ({names[0]}))")
            literals = " || ',' || ".join(f"quote({name})" for name in names)
            cursor = db.execute(f"SELECT '(' || {literals} || ')' FROM {table}")
            while rows := cursor.fetchmany(INSERT_ROW_COUNT):
                statements.append(f"INSERT INTO {table} VALUES {','.join(row for (row,) in rows)}")
    statements += ["CREATE INDEX by_time ON orders (ordered_at)", "CREATE INDEX by_order ON order_items (order_id)"]
    return ";\n".join([*statements, "ANALYZE TABLE customers, products, orders, order_items;"])


def translate_question(question: Question) -> Question:
    return replace(question, sql=[sql.replace(" AS TEXT)", " AS CHAR)") for sql in question.sql])


def measure_server(binary: Path, port: str, shop: Shop, repeat_count: int) -> Times:
    times: Times = defaultdict(lambda: defaultdict(list))
    url, rng = f"mysql://root@127.0.0.1:{port}/{DATABASE}", random.Random(1)
    questions = shop.list_base_questions()
    expected: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as directory_name:
        temp_directory = Path(directory_name)
        ours = build_our_server(binary, url, temp_directory, "snapshot_max_age_seconds = 3600\n")
        for _ in range(repeat_count):
            question = translate_question(questions["a year by month"](rng))
            for server in (ours, build_dbhub_server(url, temp_directory)):
                with Session(server) as session:
                    times["first answer: a year by month"][server.name].append(
                        time_question(session, question, expected)
                    )
        with Session(ours) as our_session, Session(build_dbhub_server(url, temp_directory)) as peer_session:
            for name, build_question in questions.items():
                time_question(our_session, build_question(rng), expected)
                for _ in range(repeat_count):
                    question = translate_question(build_question(rng))
                    for session in (our_session, peer_session):
                        times[name][session.server.name].append(time_question(session, question, expected))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="in the base schema, with three years of orders")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release" / OURS)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each question (default: 3)")
    args = parser.parse_args()
    shop, load_script = Shop(args.database), build_load_script(args.database)
    for name in ("MariaDB", "MySQL"):
        port = os.environ[f"TEST_{name.upper()}_PORT"]
        try:
            run_script(port, load_script)
            print_table(name, measure_server(args.binary.resolve(), port, shop, args.repeats))
        finally:
            run_script(port, f"DROP DATABASE IF EXISTS {DATABASE}")


if __name__ == "__main__":
    main()
