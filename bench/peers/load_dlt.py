"""Loads po_history from PostgreSQL into a DuckDB file, by ConnectorX and Parquet."""

import sys

import dlt
from dlt.sources.sql_database import sql_table


def load(url: str, file: str) -> None:
    table = sql_table(
        url.replace("postgresql:", "postgresql+psycopg2:"),
        "po_history",
        backend="connectorx",
        reflection_level="full_with_precision",
        backend_kwargs={"conn": url, "return_type": "arrow_stream"},
    )
    pipeline = dlt.pipeline("load", destination=dlt.destinations.duckdb(file), dataset_name="loaded")
    pipeline.run(table, loader_file_format="parquet")


if __name__ == "__main__":
    load(sys.argv[1], sys.argv[2])
