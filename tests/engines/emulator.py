"""Starts bqemulator on loopback so that it downloads nothing. Arguments: a scratch folder, and two ports."""

import gc
import json
import os
import platform
import shutil
import sys
import sysconfig
from pathlib import Path

home, rest_port, grpc_port = sys.argv[1:]
architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
extensions = Path(home, ".duckdb/extensions/v1.5.5", f"linux_{architecture}")
extensions.mkdir(parents=True)
shutil.copy(next(Path(sysconfig.get_path("purelib")).rglob("spatial.duckdb_extension")), extensions)
os.environ["HOME"] = home
for switch in ("ENABLE_FORMAT_EXTENSIONS", "METRICS_ENABLED", "TRACING_ENABLED"):
    os.environ[f"BQEMU_{switch}"] = "false"


def cache_translations():
    """Makes a job reuse the translation of its dry run, which costs far more than running the statement.

    Each new statement is also logged, for check_googlesql.py.
    """
    from bqemulator.sql.translator import SQLTranslator

    translate, results = SQLTranslator.translate, {}

    def translate_once(self, sql, **options):
        key = (sql, repr(options))
        if key not in results:
            with Path(home, "statements.jsonl").open("a") as log:
                print(json.dumps(sql), file=log)
            results[key] = translate(self, sql, **options)
        return results[key]

    SQLTranslator.translate = translate_once


def main():
    import duckdb
    from bqemulator import cli

    connect = duckdb.connect

    def connect_offline(*args, config=None, **options):
        return connect(*args, config=(config or {}) | {"autoinstall_known_extensions": False}, **options)

    duckdb.connect = connect_offline
    cache_translations()
    places = [
        "--rest-host",
        "127.0.0.1",
        "--rest-port",
        rest_port,
        "--grpc-host",
        "127.0.0.1",
        "--grpc-port",
        grpc_port,
    ]
    sys.argv = ["bqemulator", "start", "--ephemeral", *places]
    # Each statement is parsed dozens of times, and the default threshold scans the syntax trees again and again.
    gc.freeze()
    gc.set_threshold(200_000)
    cli.main()


main()
