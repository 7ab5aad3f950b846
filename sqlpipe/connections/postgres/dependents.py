"""Postgres binds a view to what it reads, so the views over a relation are made again when that changes shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlpipe.connections.postgres import catalog
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Columns, Table
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    from sqlpipe.connections.postgres.session import PostgresSession

_OWN = "sqlpipe model: "
"""Begins the comment on the rule of a view that sqlpipe made. The view's SQL, as written, follows."""
_NO_SUCH_COLUMN, _OTHER_SHAPE = "42703", "42P16"
_READERS = (
    "pg_depend d JOIN pg_rewrite r ON r.oid = d.objid AND d.classid = r.tableoid AND r.ev_class <> d.refobjid "
    "AND r.rulename = '_RETURN' AND d.refclassid = 'pg_class'::regclass"
)
_GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
_GRANTED = f"{_GRANTEE} || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END"


@dataclass(frozen=True)
class _View:
    table: Table
    kind: str
    options: str
    definition: str
    written: str | None
    ending: str
    fittings: list[str]

    def create(self, sql: str) -> str:
        return f"CREATE {self.kind} {self.table}{self.options} AS\n{sql}\n{self.ending}"


def _view(session: "PostgresSession", table: Table) -> _View:
    is_stored, is_filled, options, definition, comment = session.fetch(
        "SELECT relkind = 'm', relispopulated, array_to_string(reloptions, ', '), pg_get_viewdef(c.oid), "
        "obj_description(r.oid, 'pg_rewrite') FROM pg_class c JOIN pg_rewrite r ON ev_class = c.oid "
        f"WHERE c.oid = {catalog.oid(table)} AND rulename = '_RETURN'"
    )[0]
    kind = "MATERIALIZED VIEW" if is_stored else "VIEW"
    whole = f"""
        SELECT format('ALTER TABLE %s OWNER TO %s', it, relowner::regrole) FROM c
        UNION ALL SELECT format('GRANT %s ON %s TO %s', privilege_type, it, {_GRANTED}) FROM c, aclexplode(relacl)
        UNION ALL SELECT format('COMMENT ON {kind} %s IS %L', it, obj_description(oid, 'pg_class')) FROM c
        UNION ALL SELECT pg_get_triggerdef(t.oid) FROM c JOIN pg_trigger t ON tgrelid = c.oid
        UNION ALL SELECT pg_get_ruledef(r.oid) FROM c JOIN pg_rewrite r ON ev_class = c.oid AND rulename <> '_RETURN'
        UNION ALL SELECT format('ALTER VIEW %s ALTER %I SET DEFAULT %s', it, attname, pg_get_expr(adbin, adrelid))
            FROM c JOIN pg_attrdef ON adrelid = c.oid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)"""
    return _View(
        table,
        kind,
        f" WITH ({options})" if options else "",
        definition.rstrip(";"),
        comment.removeprefix(_OWN) if (comment or "").startswith(_OWN) else None,
        "" if is_filled else "WITH NO DATA",
        _statements(session, table, whole) + _column_fittings(session, table),
    )


def _column_fittings(session: "PostgresSession", table: Table) -> list[str]:
    """Statements that put back what goes when a column is dropped."""
    columns = "c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
    sql = f"""
        SELECT format('GRANT %s (%I) ON %s TO %s', privilege_type, attname, it, {_GRANTED})
            FROM {columns}, aclexplode(attacl)
        UNION ALL SELECT format('COMMENT ON COLUMN %s.%I IS %L', it, attname, comment)
            FROM {columns}, col_description(c.oid, attnum) AS comment WHERE comment IS NOT NULL
        UNION ALL SELECT regexp_replace(pg_get_indexdef(indexrelid), 'INDEX', 'INDEX IF NOT EXISTS')
            FROM c JOIN pg_index ON indrelid = c.oid"""
    return _statements(session, table, sql)


def _statements(session: "PostgresSession", table: Table, sql: str) -> list[str]:
    relation = (
        f"SELECT oid, relowner, relacl, {string(str(table))} AS it FROM pg_class WHERE oid = {catalog.oid(table)}"
    )
    return [statement for (statement,) in session.fetch(f"WITH c AS ({relation}) {sql}")]


def _readers(session: "PostgresSession", table: Table, columns: Columns | None) -> list[Table]:
    """The views that read these columns, and the views that read those, each after all that it reads."""
    names = ", ".join(string(column.name) for column in columns or ())
    numbers = f"SELECT attnum FROM pg_attribute WHERE attrelid = d.refobjid AND attname IN ({names})"
    rows = session.fetch(f"""
        WITH RECURSIVE readers(view, depth) AS (
            SELECT ev_class, 1 FROM {_READERS}
            WHERE d.refobjid = {catalog.oid(table)} {f"AND d.refobjsubid IN ({numbers})" if columns else ""}
            UNION SELECT ev_class, depth + 1 FROM {_READERS} JOIN readers ON d.refobjid = view WHERE depth < 1000)
        SELECT relname, nspname FROM readers JOIN pg_class c ON c.oid = view JOIN pg_namespace n ON n.oid = relnamespace
        GROUP BY 1, 2 ORDER BY max(depth)""")
    return [Table(*row) for row in rows]


@contextmanager
def set_aside(session: "PostgresSession", table: Table, columns: Columns | None = None) -> Iterator[None]:
    """Inside a transaction, around dropping a relation, or dropping or retyping these columns of it."""
    views = []
    if _readers(session, table, columns):
        # Two relations under one view would otherwise each wait for the other.
        session.execute(f"SELECT pg_advisory_xact_lock({catalog.lock_key('views')})")
        views = [_view(session, each) for each in _readers(session, table, columns)]
    fittings = _column_fittings(session, table) if columns else []
    for view in reversed(views):
        session.execute(f"DROP {view.kind} {view.table}")
    yield
    _refit(session, fittings)
    for view in views:
        _restore(session, view, table)


def _restore(session: "PostgresSession", view: _View, changed: Table) -> None:
    failure = _attempt(session, view.create(view.definition))
    if failure and view.written:
        # As written, a model's `*` takes in the new columns. Otherwise the model must change too, and be built next.
        if _attempt(session, view.create(view.written)):
            session.control.notice(f"dropped the view {view.table.label}, which no longer fits; build its model")
            return
    elif failure:
        reason = failure.message.partition("\n")[0]
        message = f"{changed.label} was left as it was, because the view {view.table.label} would break: {reason}"
        raise SqlpipeError(message, hint="Change or drop that view.")
    _dress(session, view, view.written)


def _dress(session: "PostgresSession", view: _View, written: str | None) -> None:
    """Gives a new view the grants and all else that the old one had, and no default grant that it had not."""
    defaults = f"SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', it, {_GRANTEE}) FROM c, aclexplode(relacl)"
    _refit(session, _statements(session, view.table, f"{defaults} WHERE grantee <> relowner"))
    _mark(session, view.table, written)
    _refit(session, view.fittings)


def _refit(session: "PostgresSession", statements: list[str]) -> None:
    for sql in statements:
        if (failure := _attempt(session, sql)) and _state(failure) != _NO_SUCH_COLUMN:
            raise failure


def _mark(session: "PostgresSession", view: Table, written: str | None) -> None:
    if written:
        session.execute(f'COMMENT ON RULE "_RETURN" ON {view} IS {string(_OWN + written)}')


def replace_view(session: "PostgresSession", view: Table, sql: str) -> None:
    old = _view(session, view) if session.kind(view) == "view" else None
    if old and old.kind == "VIEW":
        if not (failure := _attempt(session, f"CREATE OR REPLACE VIEW {view}{old.options} AS\n{sql}")):
            _mark(session, view, sql)
            return
        if _state(failure) != _OTHER_SHAPE:
            raise failure
    else:
        old = None
    with set_aside(session, view):
        session.drop(view)
        session.execute(f"CREATE VIEW {view}{old.options if old else ''} AS\n{sql}")
        if old:
            _dress(session, old, sql)
        else:
            _mark(session, view, sql)


def _attempt(session: "PostgresSession", sql: str) -> SqlError | None:
    session.execute("SAVEPOINT attempt")
    try:
        session.execute(sql)
    except SqlError as failure:
        if session.line.connection.broken:
            raise
        session.execute("ROLLBACK TO attempt; RELEASE attempt")
        return failure
    session.execute("RELEASE attempt")
    return None


def _state(failure: SqlError) -> str | None:
    return getattr(failure.__cause__, "sqlstate", None)
