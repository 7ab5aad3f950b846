"""Turns DuckDB's SQL into another dialect's that gives the same answer, or refuses it.

The stages: `parsing`, then `binding` against real columns, then the common `rewrites` and the target's own, and last
the target's rules for each function and node (`target`). A dialect is a module here, of its name, with a `TARGET`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple

from sqlglot import exp

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Refused, SqlError, unsupported
from sqlpipe.spec.expressions import SqlText, Unknown, Value
from sqlpipe.spec.models import NewRows
from sqlpipe.spec.tables import Columns, Table
from sqlpipe.sql.lexer import split_statements
from sqlpipe.sql.transpile import parsing, rewrites
from sqlpipe.sql.transpile.binding import Source
from sqlpipe.sql.transpile.statements import StatementBinder
from sqlpipe.sql.transpile.target import Rule, Target, Writer
from sqlpipe.sql.transpile.tree import NEW_ROWS, QUERIES, Untranslatable
from sqlpipe.sql.values import bind

__all__ = ["NEW_ROWS", "Source", "Translation", "Transpiler", "Untranslatable"]
_WAY_OUT = (
    "Write it another way. Or give a model `engine: duckdb`, to compute it locally and load its rows; "
    "or write other SQL in the target's own words, with `dialect: {}`."
)


class Translation(NamedTuple):
    statements: list[str]
    columns: Columns
    """Of a query, or of the table that was made."""


_MAX_RECENT = 20_000
_RECENT: dict[object, tuple[Translation, dict[Table, object]]] = {}
"""What a rehearsal translated, with the tables that it assumed, kept until the run asks for the same."""


class Transpiler:
    """Translates statements in order, and remembers the tables that they make."""

    def __init__(
        self,
        dialect: str,
        find: Callable[[Table], Source],
        *,
        exact_text: bool = True,
        pretty: bool = False,
        is_rehearsal: bool = False,
    ) -> None:
        if dialect not in ("postgres", "tsql", "spark"):
            raise unsupported(f"running duckdb SQL on {dialect}")
        self.target: Target = import_module(f"{__name__}.{dialect}").TARGET
        self._find, self._exact_text, self._pretty = find, exact_text, pretty
        self._is_rehearsal = is_rehearsal
        self._sources: dict[str, Source] = {}
        self._real_names: dict[str, str] = {}

    def declare(self, table: Table, source: Source) -> None:
        """Says what a name means from now on."""
        self._real_names[_key(table)] = _key(source.name)
        self._sources[_key(source.name)] = source

    def forget(self, real: Table) -> None:
        self._sources.pop(_key(real), None)

    def find(self, table: Table) -> Source:
        if known := self._sources.get(self._real_names.get(_key(table), _key(table))):
            return known
        found = self._find(table)
        self.declare(table, source := self._sources.get(_key(found.name)) or self._as_seen(found))
        return source

    def _as_seen(self, source: Source) -> Source:
        return Source(source.name, source.columns and tuple(map(self.target.stored_column, source.columns)))

    def script(
        self, text: SqlText, dataset: Callable[[Dataset], Source], new_rows: Callable[[str], str] | None = None
    ) -> list[Translation]:
        """Each statement of templated SQL. Datasets and new_rows() are SQL of the target's, and pass through unread."""
        placed: dict[str, Table] = {}

        def placeholder(value: Dataset | NewRows) -> str:
            if isinstance(value, NewRows):
                return f"{NEW_ROWS}({value.column})"
            if (key := repr(value)) not in placed:
                placed[key] = Table(f"_dataset_{len(placed) + 1}")
                sources[placed[key]] = dataset(value)
            return placed[key].name

        sources: dict[Table, Source] = {}
        # What only a run can know stands as text, which DuckDB lets pass for a value of any type.
        parts = (
            Value(repr(p.value)) if isinstance(p, Value) and isinstance(p.value, Unknown) else p for p in text.parts
        )
        sql = bind(SqlText(*parts), "duckdb", placeholder)
        for table, source in sources.items():
            self._sources[_key(table)] = self._as_seen(source)
        try:
            return [self.translate(statement, new_rows) for statement in split_statements(sql, "duckdb")]
        except Untranslatable as error:
            raise Refused(error) from error

    def translate(self, sql: str, new_rows: Callable[[str], str] | None = None) -> Translation:
        """One statement. `new_rows` writes the call NEW_ROWS(column), given the column in the target's words."""
        key = (self.target.name, self._exact_text, self._pretty, sql)
        if (known := _RECENT.pop(key, None)) and all(self._shape(name) == shape for name, shape in known[1].items()):
            return known[0]
        extra: dict[str, Rule] = {NEW_ROWS: lambda _, column: new_rows(column)} if new_rows else {}
        writer = Writer(self.target, exact_text=self._exact_text, pretty=self._pretty, extra=extra)
        with self._explaining(sql):
            root = parsing.parse(sql)
        self._check_functions(root, writer, sql)
        with self._explaining(sql):
            binder = StatementBinder(self.find, self.target, sql)
            rewritten = rewrites.apply(binder.statement(root), (*rewrites.COMMON, *self.target.rewrites))
            statements = [writer.statement(each) for each in self.target.statements(rewritten)]
        for table, source in binder.changed.items():
            self.declare(table, source)
        translation = Translation(statements, binder.columns)
        if isinstance(root, QUERIES) and NEW_ROWS not in sql and self._is_rehearsal:
            if len(_RECENT) >= _MAX_RECENT:
                _RECENT.clear()
            _RECENT[key] = translation, {table: self._shape(table) for table in binder.tables}
        return translation

    def _shape(self, table: Table) -> object:
        name, columns = self.find(table)
        return name, [(column.name, column.type, column.native) for column in columns or ()]

    def _check_functions(self, root: exp.Expr, writer: Writer, sql: str) -> None:
        """Names all the functions that have no rule, which takes no schema."""
        found: list[SqlError] = []
        for call in root.find_all(exp.Anonymous, bfs=False):
            try:
                with self._explaining(sql):
                    writer.rule(call)
            except Untranslatable as error:
                found.append(error)
        if found:
            raise found[0] if len(found) == 1 else Refused(*found)

    @contextmanager
    def _explaining(self, sql: str) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise Untranslatable(f"SQL that is nested so deeply cannot be written for {self.target.title}") from None
        except Untranslatable as error:
            message = f"{error.message} cannot be written for {self.target.title} so that it gives DuckDB's answer"
            refusal = Untranslatable(message, sql, error.position)
            refusal.hint = _WAY_OUT.format(self.target.name)
            raise refusal from None
        except SqlError as error:
            error.sql = error.sql or sql
            raise


def _key(name: Table | str) -> str:
    return str(name).lower()
