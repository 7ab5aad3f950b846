"""Writes a day's customer file: made-up rows, a few of them untidy, the same for the same seed."""

import argparse
import datetime as dt
from pathlib import Path

import duckdb

ROWS = """
WITH drawn AS (
    SELECT range AS n, hash(range, $seed) AS who, hash(range, $seed, $day) AS today FROM range(1, $rows + 1)
)
SELECT
    CASE WHEN today % 200 <> 0 THEN printf('%08d', n) END AS customer_id,
    CASE WHEN today % 200 <> 1 THEN 'Customer ' || n END AS name,
    CASE WHEN today % 100 = 2 THEN NULL
         WHEN today % 10 = 3 THEN ' Customer' || n || '@EXAMPLE.com '
         ELSE 'customer' || n || '@example.com' END AS email,
    ['(555) 01', '555-01', '+1 555 01'][(who % 3 + 1)::INT] || printf('%02d', (who // 3 % 100)::INT) AS phone,
    DATE '1945-01-01' + (who // 1000 % 22000)::INT AS born,
    DATE '2020-01-01' + (who // 100000000 % 2557)::INT AS joined,
    (today // 1000 % 700000)::DECIMAL(10) * 0.01 AS spend
FROM drawn
"""


def write(folder: Path, day: dt.date, rows: int = 50_000, seed: int = 1) -> Path:
    file = folder / f"customers_{day}.csv"
    folder.mkdir(parents=True, exist_ok=True)
    duckdb.sql(ROWS, params={"rows": rows, "seed": seed, "day": day}).write_csv(str(file))
    return file


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent.parent / "data" / "landing")
    parser.add_argument("--day", type=dt.date.fromisoformat, default=dt.datetime.now(dt.UTC).date())
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    print("wrote", write(**vars(parser.parse_args())))
