"""What cannot be written on Spark."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.tables import Column, Columns, Table, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import spark_string

_NEEDING_TRANSACTIONS = {
    "snapshot": "a snapshot",
    "page_size": "'page_size'",
    "increment": "a merge with predicates, chosen columns or a key that is an expression",
}


def refuse_the_rest(write: Write) -> None:
    for setting, what in _NEEDING_TRANSACTIONS.items():
        if getattr(write, setting):
            raise unsupported(f"{what} on Spark")


def check_text(sql: str, columns: Columns, keys: tuple[str, ...], widths: Mapping[str, int] = {}) -> str:
    """The same rows, or a failure at text that its column could not give back."""
    texts, fields = [each for each in pick_columns(columns, keys, "partition_by") if each.type == "VARCHAR"], []
    for each in columns:
        faults = {}
        if each in texts:
            complaint = f"the partition column '{each.name}' has empty text, which Spark would store as NULL"
            faults[f"{each.sql} = ''"] = complaint
        if width := widths.get(each.name):
            faults[f"length(rtrim({each.sql})) > {width}"] = f"'{each.name}' has text of over {width} characters"
        cases = " ".join(f"WHEN {fault} THEN raise_error({spark_string(why)})" for fault, why in faults.items())
        fields.append(f"CASE {cases} ELSE {each.sql} END AS {each.sql}" if faults else each.sql)
    return sql if fields == [each.sql for each in columns] else f"SELECT {', '.join(fields)} FROM {subquery(sql)}"


def rehearse(session: SparkSession, stage: Table, table: Table, padded: Collection[str]) -> None:
    """Writes the rows to a new table like `table`, and refuses them unless they all come back from it."""
    # Hive reads no folder whose name starts with _.
    twin = session.scratch("sqlpipe_rehearsal", table)
    session.execute(f"CREATE TABLE {twin} LIKE {table}")
    columns = session.columns(stage) or ()
    session.insert(twin, columns, f"SELECT {names(columns)} FROM {stage}")

    def lost(*some: Column) -> list[tuple[Any, ...]]:
        values = (f"rtrim({each.sql})" if each.name in padded else session.comparable(each.sql, each) for each in some)
        fields = ", ".join(values)
        return session.fetch(f"(SELECT {fields} FROM {stage} EXCEPT ALL SELECT {fields} FROM {twin}) LIMIT 1")

    if lost(*columns):
        found = (f"{row[0]!r:.80} in '{each.name}'" for each in columns for row in lost(each))
        hint = (
            "Make the table in Parquet, or give it options that keep the value. For CSV: multiLine, "
            "ignoreLeadingWhiteSpace, ignoreTrailingWhiteSpace, nullValue, timestampFormat and timestampNTZFormat."
        )
        raise SqlpipeError(f"{table.label}'s text format cannot hold {next(found, 'these rows')}", hint=hint)
