"""Keys mean one row."""

from sqlpipe.connections.session import Query
from sqlpipe.load.destination import Stage
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Columns, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import all_of, names

_HINT = "Add a column to 'unique_key', or name the one that decides in 'latest_by'."


def winners(stage: Stage, write: Write, *, is_resumed: bool = False, hint: str = _HINT) -> Query | None:
    """The one row that stands for each key, or None if no key is repeated."""
    session, key = stage.session, pick_columns(stage.columns, write.unique_key, "unique_key")
    # A resumed read may hold a row as it was before the kill, and as it is now.
    by_cursor = (write.cursor,) if write.cursor and (is_resumed or not write.latest_by) else ()
    order = pick_columns(stage.columns, tuple(dict.fromkeys((*write.latest_by, *by_cursor))), "latest_by")
    is_keyed = "1 = 1" if write.null_keys_match else all_of(f"{column.sql} IS NOT NULL" for column in key)
    group = ", ".join(session.comparable(column.sql, column) for column in key)
    if stage.rows < 2 or not session.fetch(
        f"SELECT 1 FROM {stage.relation} AS s WHERE {is_keyed} GROUP BY {group} HAVING count(*) > 1 LIMIT 1"
    ):
        return None
    ordering = ", ".join(f"{session.sortable(column.sql, column)} DESC NULLS LAST" for column in order)
    window = f"OVER (PARTITION BY {group}{f' ORDER BY {ordering}' if order else ''})"
    fields = ", ".join(f"{session.comparable(column.sql, column)} AS {column.sql}" for column in stage.columns)

    def top(ranking: str, where: str = "") -> str:
        ranked = (
            f"SELECT {names(stage.columns)}, {ranking}() {window} AS _sqlpipe_rank FROM {stage.relation} AS s{where}"
        )
        return f"({ranked}) AS r WHERE _sqlpipe_rank = 1 OR NOT ({is_keyed})"

    # Only a repeated key can have a tie. DuckDB finds those by a join, where some engines would search for each row.
    keyed = ", ".join(f"{session.comparable(column.sql, column)} AS {column.sql}" for column in key)
    repeated = f"(SELECT {keyed} FROM {stage.relation} AS s GROUP BY {group} HAVING count(*) > 1)"
    is_same = all_of(session.same(f"t.{column.sql}", f"s.{column.sql}", column) for column in key)
    is_repeated = f" WHERE EXISTS (SELECT 1 FROM {repeated} AS t WHERE {is_same})" * (session.dialect == "duckdb")
    best = f"SELECT DISTINCT {fields} FROM {top('rank', is_repeated)}"
    if tie := session.fetch(
        f"SELECT {names(key)} FROM ({best}) AS b WHERE {is_keyed} GROUP BY {names(key)} HAVING count(*) > 1 LIMIT 1"
    ):
        shown = ", ".join(
            f"{column.name} = {'NULL' if value is None else value}"
            for column, value in zip(key, tie[0], strict=True)
            if not column.name.startswith("_sqlpipe")
        )
        also = f" and the same {', '.join(column.name for column in order)}" if order else ""
        raise SqlpipeError(f"different rows have the key {shown}{also}", hint=hint)
    return stage.query(f"SELECT {names(stage.columns)} FROM {top('row_number')}")


def matching(stage: Stage, key: Columns, *, nulls_match: bool = True) -> str:
    """The condition that `t` has the key of `s`: plain equality, which can use an index, unless a key is NULL."""
    session = stage.session
    nulls = ", ".join(f"count(*) - count({column.sql})" for column in key)
    has_nulls = session.fetch(f"SELECT {nulls} FROM {stage.relation} AS s")[0] if nulls_match else [False] * len(key)
    return " AND ".join(
        session.same(f"t.{column.sql}", f"s.{column.sql}", column)
        if is_nullable
        else session.equal(f"t.{column.sql}", f"s.{column.sql}", column)
        for column, is_nullable in zip(key, has_nulls, strict=True)
    )
