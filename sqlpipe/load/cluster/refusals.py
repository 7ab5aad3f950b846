"""What cannot be written on Spark."""

from collections.abc import Mapping

from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.tables import Columns, pick_columns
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


def check_text(
    sql: str, columns: Columns, keys: tuple[str, ...], widths: Mapping[str, int] = {}, separators: str = ""
) -> str:
    """The same rows, or a failure at text that its column could not give back."""
    texts, fields = [each for each in pick_columns(columns, keys, "partition_by") if each.type == "VARCHAR"], []
    for each in columns:
        faults = {}
        if each in texts:
            complaint = f"the partition column '{each.name}' has empty text, which Spark would store as NULL"
            faults[f"{each.sql} = ''"] = complaint
        elif separators and each.type == "VARCHAR":
            complaint = f"'{each.name}' has a line break or the delimiter, which the table's text format cannot hold"
            faults[f"translate({each.sql}, {spark_string(separators)}, '') <> {each.sql}"] = complaint
        if width := widths.get(each.name):
            faults[f"length(rtrim({each.sql})) > {width}"] = f"'{each.name}' has text of over {width} characters"
        cases = " ".join(f"WHEN {fault} THEN raise_error({spark_string(why)})" for fault, why in faults.items())
        fields.append(f"CASE {cases} ELSE {each.sql} END AS {each.sql}" if faults else each.sql)
    return sql if fields == [each.sql for each in columns] else f"SELECT {', '.join(fields)} FROM {subquery(sql)}"
