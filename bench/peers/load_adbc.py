"""Streams po_history as Arrow from PostgreSQL into DuckDB."""

import sys

import duckdb
from adbc_driver_postgresql import dbapi


def load(url: str, statements: str) -> None:
    with dbapi.connect(url) as source, source.cursor() as cursor, duckdb.connect() as target:
        cursor.execute("select * from po_history")
        target.register("stream", cursor.fetch_record_batch())
        target.execute(statements)


if __name__ == "__main__":
    load(sys.argv[1], sys.argv[2])
