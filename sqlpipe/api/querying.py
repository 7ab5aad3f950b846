"""Reading data: queries, what a file holds, and how two targets differ."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.api.base import Base, Values
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.scripts import Script
from sqlpipe.runner.runs import in_background
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Refused, SqlpipeError, refusing, unknown
from sqlpipe.sql.file_names import with_datasets
from sqlpipe.sql.lexer import DIALECTS
from sqlpipe.sql.locate import located

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.runner.diff import Difference


class Querying(Base):
    def query(
        self,
        sql: str,
        *,
        connection: str | None = None,
        dialect: str | None = None,
        vars: Values = None,
        read: Values = None,
    ) -> "pa.Table":
        """Runs templated SQL, and returns the rows of its last statement.

        A file that it names as a table is read as a dataset is, with the settings in `read`.
        """
        from sqlpipe.project import loose_files

        with self._call(vars or {}) as call, call.reader() as reader:
            with refusing():
                if dialect and dialect not in DIALECTS:
                    raise unknown("dialect", dialect, DIALECTS)
                text = call.catalog.sql(sql, "query").evaluate({})
                if (dialect or self.dialect) == "duckdb":
                    text = with_datasets(text, lambda name: loose_files.named(name, self._connections, read))
                connections = self._connections
                if connection and connection not in connections.entries:
                    connection = self._sandbox(connection) or connection
                database = connections.database(connection) if connection or self.profiles_file else connections.engine

            def fetch() -> "pa.Table":
                script = Script(reader, reader.session(database), dialect or self.dialect)
                with located(text), script.rows(text) as batches:
                    return batches.read_all()

            return in_background(fetch, reader.control)

    def _sandbox(self, name: str) -> str | None:
        """Connects to the database that runs have made for a linked service that is not bound."""
        from sqlpipe.adf.bindings import sandbox

        entry = sandbox(name, self._history.folder, "duckdb")
        return self._connections.add(entry) if Path(entry.settings()["path"]).exists() else None

    def describe(self, file: str, *, read: Values = None) -> dict[str, Any]:
        """The keys of a dataset that reads a file, a folder or a pattern: its layout and columns, as detected."""
        from sqlpipe.project import endpoints, loose_files

        # Its answer says what a notice would.
        with self._call({}) as call, Reader(self._connections, Control()) as reader, refusing():
            dataset = loose_files.with_settings(endpoints.parse(file, call.catalog, self._connections), read)
            return in_background(lambda: loose_files.describe(reader, dataset), reader.control)

    def diff(self, model: str, against: str, *, vars: Values = None) -> "Difference":
        """The rows of a model that differ between this target and another. It is true if any do."""
        from sqlpipe.runner.diff import Side, compare

        if against == self.target.name:
            raise Refused(SqlpipeError(f"'{against}' is this very target", hint="Give --target another."))
        folder = self.profiles_file and self.profiles_file.parent
        with ExitStack() as stack, self._masking(), refusing():
            other = stack.enter_context(Base(self.folder, against, profiles_dir=folder, now=self.now))
            sides = []
            for project in (self, other):
                call = stack.enter_context(project._call(vars or {}, read_only=True))
                stored = {name: node for name, node in call.catalog.graph().nodes.items() if node.kind != "test"}
                if model not in stored:
                    raise unknown("model", model, stored)
                sides.append(Side(project.target.name, stack.enter_context(call.reader()), stored[model]))
            return in_background(lambda: compare(*sides), sides[0].reader.control)
