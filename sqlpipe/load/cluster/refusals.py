"""What cannot be written on Spark."""

from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.tables import Column, Columns, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import subquery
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


def check_partitions(sql: str, columns: Columns, keys: tuple[str, ...]) -> str:
    """The same rows, or a failure where Spark would put empty text in the folder for NULL."""
    texts = [each for each in pick_columns(columns, keys, "partition_by") if each.type == "VARCHAR"]
    fields = ", ".join(_filled(each) if each in texts else each.sql for each in columns)
    return f"SELECT {fields} FROM {subquery(sql)}" if texts else sql


def _filled(column: Column) -> str:
    complaint = spark_string(f"the partition column '{column.name}' has empty text, which Spark would store as NULL")
    return f"CASE WHEN {column.sql} = '' THEN raise_error({complaint}) ELSE {column.sql} END AS {column.sql}"
