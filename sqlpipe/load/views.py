"""Views of file datasets, so that any DuckDB client can read them by name."""

from contextlib import suppress

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import NoView
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Session
from sqlpipe.load.state import digest
from sqlpipe.load.tables import TableDestination, publish_view
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import string

_MARK = "sqlpipe dataset "


def keep_view(reader: Reader, session: Session, view: Table, dataset: Dataset) -> None:
    """Makes or refreshes the view, unless its files are as they were, or the name is someone else's."""
    if reader.connections.service(dataset.connection):
        return
    if (home := reader.connections.files(dataset.connection)).store:
        return
    files = home.find(dataset).files
    comment = _MARK + digest(dataset, [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    where = f"view_name = {string(view.name)} AND schema_name = {string(view.schema or '')}"
    found = session.fetch(f"SELECT comment FROM duckdb_views() WHERE {where} AND database_name = current_database()")
    is_ours = (found[0][0] or "").startswith(_MARK) if found else session.kind(view) is None
    if files and is_ours and found != [(comment,)]:
        with suppress(NoView):
            sql = reader.dataset(dataset, session, lasting=True).sql
            publish_view(session, view, sql, lambda _, name: _comment(session, name, comment))


def show_files(reader: Reader, session: Session, name: Table, dataset: Dataset) -> None:
    """Gives a model's files its name: as a view, or as a copy in a table if no view can read them."""
    try:
        publish_view(session, name, reader.dataset(dataset, session, lasting=True).sql)
    except NoView:
        rows = reader.dataset(dataset, session)
        with TableDestination(session, name).locked(), session.transaction():
            assert isinstance(session, DuckDBSession)
            session.replace_in_place(name, rows)


def _comment(session: Session, view: str, comment: str) -> None:
    session.execute(f"COMMENT ON VIEW {view} IS {string(comment)}")
