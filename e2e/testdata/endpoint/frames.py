"""Prints what psycopg and pandas get from the SQL endpoint at the URL in its argument."""

import sys
import warnings
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pandas as pd
import psycopg

VALUES: list[object] = [
    True, -7, 2**40, 10**30, 1.5, float("inf"), Decimal("-12.345"), "it's ü\\", b"\x00\xff'", None, UUID(int=5), date(2026, 1, 31),
    time(1, 2, 3, 4), datetime(2026, 1, 31, 1, 2, 3, 4), datetime(2026, 7, 1, tzinfo=UTC), timedelta(days=-2, seconds=5), [1, None],
]


def main(url: str) -> None:
    warnings.simplefilter("ignore", UserWarning)  # pandas would rather have SQLAlchemy
    with psycopg.connect(url) as connection:
        frame = pd.read_sql("select id, price, name from ITEMS where name = any(%s) order by id", connection, params=[["bolt", "nut"]])
        print("frame:", frame.to_dict("list"))
        connection.execute("set time zone 'Asia/Kolkata'")
        for mark, binary in ("%t", False), ("%b", True):
            row = connection.execute("select " + ", ".join([mark] * len(VALUES)), VALUES, binary=binary).fetchone()
            print("values:", list(row or ()) == VALUES or row)
        with connection.cursor("named") as cursor:
            cursor.execute("select id from accounts where id < %s order by id", [5000])
            print("cursor:", cursor.fetchmany(2), sum(1 for _ in cursor))
        connection.commit()

        connection.cursor().executemany("insert into ITEMS (id, line, name) values (%s, 1, %s)", [(n, "new") for n in range(10, 20)])
        print("written:", connection.execute("select count(*) from ITEMS").fetchall())
        connection.rollback()
        print("rolled back:", connection.execute("select count(*) from ITEMS").fetchall())
        try:
            with connection.transaction():
                connection.execute("from nowhere")
        except psycopg.errors.UndefinedTable:
            print("after an error:", connection.execute("select 1").fetchall())


main(sys.argv[1])
