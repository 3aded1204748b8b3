"""Starts our server and its peers, and times requests to them over stdio."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
OURS = "ec-orders-mcp"
DUCKDB = "DuckDB"


@dataclass
class Server:
    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    # A peer's one tool, and the name of its argument.
    sql_tool: tuple[str, str] = ("run_sql", "query")


class ToolError(Exception):
    """A server answered a request with an error."""


class Session:
    """A running server that has listed its tools."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.next_id = 0
        started = time.perf_counter()
        self.process = subprocess.Popen(
            server.command,
            env=os.environ | server.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.request("tools/list", {})
        self.start_ms = (self.answered_at - started) * 1000

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def send(self, line: bytes) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), line)

    def request(self, method: str, params: Json) -> tuple[float, Json]:
        """Milliseconds until the reply's line has been read, and its result."""
        assert self.process.stdout
        self.next_id += 1
        line = json.dumps({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}).encode() + b"\n"
        started = time.perf_counter()
        self.send(line)
        while True:
            text = self.process.stdout.readline()
            self.answered_at = time.perf_counter()
            reply = json.loads(text)
            if reply.get("id") == self.next_id:
                if "result" not in reply or reply["result"].get("isError"):
                    raise ToolError(f"{self.server.name}: {params}: {text.decode()[:400]}")
                return (self.answered_at - started) * 1000, reply["result"]

    def call(self, tool: str, arguments: Json) -> tuple[float, Json]:
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def run_sql(self, query: str) -> tuple[float, Json]:
        tool, argument = self.server.sql_tool
        return self.call(tool, {argument: query})

    def read_cpu_seconds(self) -> float:
        user, system = Path("/proc", str(self.process.pid), "stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def list_process_directories(self) -> list[Path]:
        """Returns those of the server and its children, on Linux."""
        proc = Path("/proc", str(self.process.pid))
        children = [pid for task in proc.glob("task/*/children") for pid in task.read_text().split()]
        return [proc, *(Path("/proc", pid) for pid in children)]

    def read_peak_mib(self) -> float:
        """Adds up each process's peak, so a page that two of them share counts twice."""
        statuses = [(process / "status").read_text() for process in self.list_process_directories()]
        return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024

    def read_proportional_mib(self) -> float:
        """Returns the memory in use now, with each shared page divided among its processes."""
        rollups = [(process / "smaps_rollup").read_text() for process in self.list_process_directories()]
        return sum(int(rollup.split("\nPss:")[1].split()[0]) for rollup in rollups) / 1024


def build_our_server(
    binary: Path, database: Path | str, temp_directory: Path, declarations: str = "", has_default_timeouts: bool = False
) -> Server:
    """Enables every guard and the audit log, and raises only the rate limit and the timeouts."""
    config = temp_directory / "config.toml"
    timeouts = "" if has_default_timeouts else "sql_seconds = 60\nreport_seconds = 120\n"
    config.write_text("[limits]\ncalls_per_minute = 100000000\n" + timeouts + declarations)
    return Server(
        OURS, [str(binary), "--home", str(temp_directory / "home"), "--config", str(config), "--db", str(database)]
    )


def build_dbhub_server(url: str, temp_directory: Path) -> Server:
    config = temp_directory / "dbhub.toml"
    config.write_text(
        f'[[sources]]\nid = "shop"\ndsn = "{url}"\n[[tools]]\nname = "execute_sql"\nsource = "shop"\nreadonly = true\n'
    )
    return Server("DBHub", ["dbhub", "--transport", "stdio", "--config", str(config)], sql_tool=("execute_sql", "sql"))


def find_peers(database: Path, temp_directory: Path, only: list[str] | None, duckdb_sql: str = "") -> list[Server]:
    """Returns those that are on the PATH. `duckdb_sql` is run on DuckDB's copy."""
    duckdb = temp_directory / "shop.duckdb"
    servers = [
        Server(
            "dbmcp",
            ["dbmcp", "stdio", "--db-backend", "sqlite", "--db-name", str(database), "--log-level", "error"],
            sql_tool=("readQuery", "query"),
        ),
        build_dbhub_server(f"sqlite:///{database}", temp_directory),
        Server(
            "Toolbox",
            ["toolbox", "--prebuilt", "sqlite", "--stdio", "--disable-version-check", "--disable-reload"],
            {"SQLITE_DATABASE": f"file:{database}?mode=ro"},
            ("execute_sql", "sql"),
        ),
        Server(
            DUCKDB,
            ["mcp-server-motherduck", "--db-path", str(duckdb), "--no-ephemeral-connections"]
            + ["--init-sql", "SET autoinstall_known_extensions=false"],
            {"FASTMCP_CHECK_FOR_UPDATES": "off"},
            ("execute_query", "sql"),
        ),
    ]
    installed = [peer for peer in servers if shutil.which(peer.command[0]) and (only is None or peer.name in only)]
    if any(server.name == DUCKDB for server in installed):
        copy_to_duckdb(database, duckdb, temp_directory, duckdb_sql)
    return installed


def copy_to_duckdb(database: Path, target: Path, temp_directory: Path, final_sql: str) -> None:
    """Through CSV, with the Python that DuckDB's server runs on."""
    script = f"import duckdb\ndb = duckdb.connect({str(target)!r})\n"
    with sqlite3.connect(database) as source:
        for table in ("customers", "products", "orders", "order_items"):
            rows = source.execute(f"SELECT * FROM {table}")
            with (temp_directory / f"{table}.csv").open("w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(column[0] for column in rows.description)
                writer.writerows(rows)
            script += f"db.execute(\"CREATE TABLE {table} AS FROM '{temp_directory / table}.csv'\")\n"
    script += f"db.execute({final_sql!r})\n"
    python = Path(shutil.which("mcp-server-motherduck") or "").resolve().with_name("python")
    subprocess.run([python, "-c", script], check=True, stdout=subprocess.DEVNULL)
