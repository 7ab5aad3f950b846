"""Activities that read and write rows."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from sqlpipe.connections import streams
from sqlpipe.connections.formats import Reject
from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.scripts import Script
from sqlpipe.connections.session import Session
from sqlpipe.load import binary
from sqlpipe.load.copies import CopyReading
from sqlpipe.load.write import destination_of, load
from sqlpipe.runner import builds, nodes, spool
from sqlpipe.runner.activities import Action, Statement
from sqlpipe.runner.context import Context
from sqlpipe.runner.plans import Plan
from sqlpipe.spec.base import Text, Texts
from sqlpipe.spec.datasets import TARGET, Dataset, DatasetField, OptionalDataset, SqlField
from sqlpipe.spec.expressions import Leaf, SqlText
from sqlpipe.spec.models import CopySource
from sqlpipe.sql.lexer import DIALECTS
from sqlpipe.sql.locate import located

# Once its own schema is built, each activity that has a dataset takes that rather than making another.
Dataset.model_rebuild()


class Build(Action):
    """Builds seeds, snapshots and models, with their tests.

    The output has, by node name, its `status`, and row counts or `failures`.
    """

    shorthand, outputs = "select", None

    select: Texts = ()
    """Selectors of the nodes to build: by default, all."""
    exclude: Texts = ()
    """Selectors of the nodes to leave out."""
    vars: dict[str, Any] = {}
    """Values for `var()`. In SQL they stay values."""
    full_refresh: bool = False
    """Rebuild from nothing."""
    changed: bool = False
    """Only the nodes that changed since they were built."""

    def plan(self, context: Context) -> Plan:
        graph = context.workspace.catalog.graph(self.vars, context.names["params"])
        return Plan(graph, "build", self.select, self.exclude, full_refresh=self.full_refresh, changed=self.changed)

    def run(self, context: Context) -> dict[str, Any]:
        return builds.build(self.plan(context), context)

    def statements(self, context: Context) -> Iterator[Statement]:
        return nodes.statements(self.plan(context).nodes, context)


def keyed_as(options: Mapping[str, Any], to: Dataset, connections: Connections) -> Mapping[str, Any]:
    """A merge into a service that has a key of its own need not name it."""
    service = connections.service(to.connection)
    is_unnamed = options.get("mode") == "merge" and not (options.get("unique_key") or options.get("replace_by"))
    return {**options, "unique_key": service.key} if service and is_unnamed else options


class Copy(Action, CopySource):
    """Loads one dataset into another. `rows_written` counts rows that were added or really changed."""

    outputs = ("rows_read", "rows_written", "rows_deleted", "rows_rejected")

    to: DatasetField
    """The dataset to write."""
    full_refresh: bool = False
    """Rebuild from nothing."""

    def run(self, context: Context) -> dict[str, int]:
        rejects: list[Reject] = []
        with context.reader() as reader:
            options = keyed_as(dict(self), self.to, reader.connections)
            write = self.model_copy(update={"unique_key": options["unique_key"]}).as_write(self.full_refresh)
            if binary.is_binary(self.source, self.to):
                counts = binary.copy(reader, self, self.to)
            else:
                to = destination_of(reader, self.to, self._cluster(reader), write)
                counts = load(
                    lambda near, _: CopyReading(reader, self, near, self.to, rejects), to, write, context.load_id
                )
        context.result.rows = counts.rows_written
        return asdict(counts) | ({"rows_rejected": len(rejects)} if self.rejects else {})

    def _cluster(self, reader: Reader) -> Session | None:
        """A session on Spark, if the rows are there."""
        name = self.source.connection or TARGET
        entry = None if self.source.path else reader.connections.entries.get(name)
        return reader.session(reader.connections.database(name)) if entry and entry.type == "spark" else None

    def statements(self, context: Context) -> Iterator[Statement]:
        if binary.is_binary(self.source, self.to):
            return
        with context.reader() as reader:
            yield (
                context.path,
                nodes.commented(self.as_write(), self.to.label, CopyReading(reader, self, None).rows().sql),
            )


class _Script(Action):
    shorthand = "sql"

    sql: SqlField = None
    """The statements."""
    connection: Text | None = None
    """Where they run: by default, on the target."""
    dialect: Literal[*DIALECTS] | None = None  # type: ignore[valid-type]
    """What they are written in: by default the project's on the target, and otherwise the connection's own."""

    def _script(self, reader: Reader) -> Script:
        return Script(reader, reader.session(reader.connections.database(self.connection)), self.dialect)

    def statements(self, context: Context) -> Iterator[Statement]:
        if self.sql:
            with context.reader() as reader, located(self.sql):
                yield from ((context.path, sql.strip()) for sql in self._script(reader).statements(self.sql))


class Sql(_Script):
    """Runs SQL, and gives how many `rows` changed.

    Several statements are one transaction, unless they say BEGIN themselves or cannot be in one.
    """

    outputs = ("rows",)

    file: Annotated[SqlText | None, Leaf.SQL_FILE] = None
    """A file in the project that has the statements, in place of `sql`."""

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, data: Any) -> Any:
        if isinstance(data, dict) and (data.get("sql") is None) == (data.get("file") is None):
            raise ValueError("give either 'sql' or 'file'")
        return {**data, "sql": data.get("sql") or data["file"]} if isinstance(data, dict) else data

    def run(self, context: Context) -> dict[str, int]:
        assert self.sql is not None
        with context.reader() as reader, located(self.sql):
            context.result.rows = self._script(reader).execute(self.sql)
        return {"rows": context.result.rows}


class Lookup(_Script):
    """Reads rows for later activities to use. It is never truncated."""

    outputs = ("rows", "first", "count")

    source: OptionalDataset = Field(default=None, alias="from")
    """A dataset to read, in place of `sql`."""

    @model_validator(mode="before")
    @classmethod
    def _check_source(cls, data: Any) -> Any:
        if isinstance(data, dict) and bool(data.get("sql")) == bool(data.get("from")):
            raise ValueError("give either 'from' or 'sql'")
        if isinstance(data, dict) and data.get("from") and (data.get("connection") or data.get("dialect")):
            raise ValueError("'connection' and 'dialect' go with 'sql'; a dataset names its own")
        return data

    def run(self, context: Context) -> dict[str, Any]:
        with context.reader() as reader, located(self.sql or SqlText()):
            running: AbstractContextManager[Any]
            with streams.importing_arrow():
                if self.source:
                    query = reader.dataset(self.source)
                    running = query.session.run_script([query.sql])
                else:
                    running = self._script(reader).rows(self.sql or SqlText())
            with running as batches:
                rows = spool.keep(batches, context.spool_file, context.workspace.secrets)
        context.result.rows = len(rows)
        return {"rows": rows, "first": rows[0] if rows else None, "count": len(rows)}

    def statements(self, context: Context) -> Iterator[Statement]:
        yield from super().statements(context)
        if self.source:
            with context.reader() as reader:
                yield context.path, reader.dataset(self.source).sql
