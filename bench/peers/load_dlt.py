"""Loads po_history from PostgreSQL into a DuckDB file, by ConnectorX and Parquet."""

import sys

import dlt
from dlt.sources.sql_database import sql_table


def load(url: str, file: str) -> None:
    server = url.partition("://")[2]
    table = sql_table(
        f"postgresql+psycopg2://{server}",
        "po_history",
        backend="connectorx",
        reflection_level="full_with_precision",
        backend_kwargs={"conn": f"postgresql://{server}", "partition_on": '"Num0"', "partition_num": 2},
    )
    pipeline = dlt.pipeline("load", destination=dlt.destinations.duckdb(file), dataset_name="loaded")
    pipeline.run(table, loader_file_format="parquet")


if __name__ == "__main__":
    load(sys.argv[1], sys.argv[2])
