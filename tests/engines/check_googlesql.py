"""Analyses every statement that the emulator has received with ZetaSQL, Google's own front end for GoogleSQL.

The emulator accepts much that BigQuery does not. Run this inside tests/engines/run, after the tests.
"""

import json
import os
import re
import sys
import urllib.request
from functools import cache
from pathlib import Path

from zetasql.api import Analyzer, CatalogBuilder, TableBuilder
from zetasql.core.exceptions import ZetaSQLError
from zetasql.types import AnalyzerOptions, LanguageOptions, ProductMode, Type, TypeKind, ZetaSQLBuiltinFunctionOptions

TABLE_PATTERN = r"`([\w-]+\.\w+\.\w+)`"
TYPE_ALIASES = {"INTEGER": "INT64", "BOOLEAN": "BOOL", "FLOAT": "DOUBLE", "FLOAT64": "DOUBLE"}


@cache
def fetch_columns(table_path: str) -> list[dict[str, str]]:
    project, dataset, table = table_path.split(".")
    url = f"{os.environ['TEST_BIGQUERY']}/bigquery/v2/projects/{project}/datasets/{dataset}/tables/{table}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return json.load(response)["schema"]["fields"]


def analyze_statement(sql: str) -> None:
    language = LanguageOptions.maximum_features()
    language.product_mode = ProductMode.PRODUCT_EXTERNAL
    catalog = CatalogBuilder("bigquery").with_builtin_functions(
        ZetaSQLBuiltinFunctionOptions(language_options=language)
    )
    for table_path in set(re.findall(TABLE_PATTERN, sql)):
        table = TableBuilder(table_path)
        for column in fetch_columns(table_path):
            table.add_column(column["name"], TypeKind["TYPE_" + TYPE_ALIASES.get(column["type"], column["type"])])
        catalog.add_table(table.build())
    text = Type(type_kind=TypeKind.TYPE_STRING)
    parameters = [AnalyzerOptions.QueryParameter(name=name, type=text) for name in set(re.findall(r"@(p\d+)", sql))]
    options = AnalyzerOptions(language_options=language, query_parameters=parameters)
    Analyzer(options, catalog.build()).analyze_statement(sql)


def main() -> None:
    logged = map(json.loads, Path(os.environ["TEST_BIGQUERY_LOG"]).read_text().splitlines())
    # Many statements differ only in the name of their dataset.
    statements = list(
        {re.sub(TABLE_PATTERN, lambda match: str(fetch_columns(match[1])), sql): sql for sql in logged}.values()
    )
    failure_count = 0
    for sql in statements:
        try:
            analyze_statement(sql)
        except ZetaSQLError as error:
            failure_count += 1
            print(f"{error}\n{sql}\n")
    print(f"ZetaSQL accepted {len(statements) - failure_count} of {len(statements)} statements")
    sys.exit(failure_count > 0 or not statements)


main()
