"""What DuckDB makes of constant intervals and dates."""

from sqlglot import exp

from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.tree import Node


def constant_interval(node: Node) -> dict[str, int] | None:
    """DuckDB's own reading of a constant interval."""
    if not tree.is_constant(node) or any(tree.is_call(each, "now", "today") for each in node.walk()):
        return None
    span = f"({node.sql('duckdb')})"
    months, days = f"year({span}) * 12 + month({span})", f"day({span})"
    rest = f"epoch_us({span} - to_months(CAST({months} AS INT)) - to_days(CAST({days} AS INT)))"
    counts = [oracle.as_text(each) for each in (months, days, rest)]
    return (
        None
        if None in counts
        else dict(zip(("month", "day", "microsecond"), map(int, filter(None, counts)), strict=True))
    )


def is_early_in_month(moment: Node) -> bool:
    while isinstance(moment, exp.Cast | exp.Paren):
        moment = moment.this
    if tree.is_call(moment, "date_trunc"):
        return tree.constant(moment.expressions[0]) in ("month", "quarter", "year")
    return moment.is_string and int(oracle.as_text(f"day(CAST({moment.sql('duckdb')} AS DATE))") or 31) <= 28
