"""Adds the columns that the declared dimension, the declared metrics and gross profit need, and declares them."""

import sqlite3
from contextlib import closing
from pathlib import Path

GIFT_WRAPS = ["paper", "ribbon", "box"]
OPTIONAL_COLUMNS = ["order_items.cost", "order_items.tax", "products.cost"]
# A multiplicative hash, so that the values are deterministic but have no short period.
ROW_HASH = "(rowid * 2654435761 / 65536)"
WRAP_CASES = " ".join(f"WHEN {index} THEN '{name}'" for index, name in enumerate(GIFT_WRAPS))
# The type and the expression of each column.
GENERATED_COLUMNS = {
    "orders": {
        "gift_wrap": ("TEXT", f"CASE {ROW_HASH} % 5 {WRAP_CASES} END"),
        "points_used": ("INTEGER", f"{ROW_HASH} % 7 * 50"),
    },
    "order_items": {
        "cost": ("INTEGER", f"CASE WHEN {ROW_HASH} % 50 > 0 THEN CAST(unit_price * 0.55 AS INTEGER) END"),
    },
}
DECLARATIONS = """
[dimensions.gift_wrap]
column = "orders.gift_wrap"

[metrics.points_used]
sum = "orders.points_used"
unit = "money"

[metrics.points_rate]
ratio = ["points_used", "revenue"]
unit = "percent"
"""


def list_columns(connection: sqlite3.Connection) -> set[str]:
    """Returns the columns of the order, line and product tables, each as `table.column`."""
    tables = ("orders", "order_items", "products")
    return {f"{table}.{row[1]}" for table in tables for row in connection.execute(f"PRAGMA table_info({table})")}


def add_extra_columns(database: Path) -> None:
    """Adds those of `GENERATED_COLUMNS` that `database` lacks, in place."""
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        existing = list_columns(connection)
        for table, columns in GENERATED_COLUMNS.items():
            assignments = []
            for name, (data_type, expression) in columns.items():
                if f"{table}.{name}" not in existing:
                    connection.execute(f"ALTER TABLE {table} ADD COLUMN {name} {data_type}")
                    assignments.append(f"{name} = {expression}")
            if assignments:
                connection.execute(f"UPDATE {table} SET {', '.join(assignments)}")
        # Widening the rows fragments the tables, which would slow every scan.
        if connection.total_changes:
            connection.execute("VACUUM")


def build_declarations(columns: set[str]) -> str:
    """Returns the config text for a shop that has `columns`."""
    return f"[shop]\nextra_columns = {[name for name in OPTIONAL_COLUMNS if name in columns]}\n{DECLARATIONS}"
