"""Plays a dbt project through steps, and writes down what came of each.

Beside each scenario is what dbt-core 1.11 gave for it, with dbt-duckdb 1.12 and with dbt-postgres.
"""

import datetime as dt
import re
from pathlib import Path

import yaml

FOLDER = Path(__file__).with_name("scenarios")
PROJECT = "name: shop\nprofile: shop\n"
_COLUMNS = """
    select table_schema, table_name, string_agg(column_name || ' ' || lower(data_type), ', ' order by ordinal_position)
    from information_schema.columns
    where table_schema not in ('pg_catalog', 'information_schema', 'raw') and table_name <> '_sqlpipe'
    group by 1, 2 order by 1, 2"""


def play(name, engine, shop, sql, command):
    """`command` takes a list of arguments, and gives each node's outcome by name: pass, fail or skip."""
    lines, clock, started = [], {}, dt.datetime.now(dt.UTC).replace(tzinfo=None) - dt.timedelta(minutes=1)
    shop.write("dbt_project.yml", PROJECT)

    def shown(value, step):
        if isinstance(value, dt.datetime) and started < value.replace(tzinfo=None) < started + dt.timedelta(days=1):
            return clock.setdefault(value, f"now{step}")
        return "NULL" if value is None else str(value).removesuffix(" 00:00:00")

    def tables(step):
        for schema, table, columns in sql(_COLUMNS):
            yield f"{schema}.{table} ({columns})"
            rows = ("  " + " | ".join(shown(v, step) for v in row) for row in sql(f"select * from {schema}.{table}"))
            # A version's id is a hash of its time, so one that has the clock in it differs from run to run.
            yield from sorted(re.sub(r"[0-9a-f]{32}(?= \| now)", "hash", row) for row in rows)

    for number, step in enumerate(yaml.safe_load((FOLDER / f"{name}.yml").read_text()), 1):
        for file, text in (step.get("files", {}) | step.get(engine, {})).items():
            shop.write(file, text)
        if "sql" in step:
            sql(step["sql"])
        outcomes = command(step["run"].split())
        lines.append(f"== {number}: {step['run']}")
        for outcome in ("pass", "fail", "skip"):
            names = sorted(node for node, each in outcomes.items() if each == outcome)
            lines += [f"{outcome}: {' '.join(names)}"] * bool(names)
        seen = list(tables(number))
        lines += seen if step.get("show") else []
    return "\n".join(lines) + "\n"
