"""Runs a script on DuckDB, with Hive's tables kept as Hive keeps them: as folders of files."""

import datetime as dt
import glob
from dataclasses import dataclass, replace
from pathlib import Path

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.scope import Surroundings
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive import functions, metastore, reading
from sqlpipe.adf.hive.changes import Changes
from sqlpipe.adf.hive.expressions import Rows
from sqlpipe.adf.hive.generators import GENERATORS
from sqlpipe.adf.hive.partitions import fixed_values
from sqlpipe.adf.hive.queries import Items, Queries
from sqlpipe.adf.hive.script import Statement, blaming
from sqlpipe.adf.hive.storage import WAREHOUSE, Storage, data_files
from sqlpipe.adf.hive.syntax import Node, name, parts, start, text
from sqlpipe.adf.hive.tables import Table, columns_of, full_name, layout_of, type_of
from sqlpipe.connections import moving, publishing
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import partitioned
from sqlpipe.runner.context import Context
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import PathText


def run(statements: list[Statement], storage: Storage, context: Context) -> int:
    """Gives the number of rows written."""
    for statement in statements:
        with blaming(statement.text, statement.place):
            for node in statement.tree.iter_subtrees():
                require_built(node, storage)
    script, rows = _Script(storage, set()), 0
    with context.reader() as reader:
        session = reader.engine()
        around = Surroundings(context.run.now or dt.datetime.now(dt.UTC), session.fetch)
        for number, statement in enumerate(statements):
            with (
                blaming(statement.text, statement.place),
                metastore.opened(storage, context.control) as tables,
                Changes(storage, session, f"{context.load_id} {number}") as changes,
            ):
                step = _Step(script, session, tables, changes, around, statement)
                getattr(step, statement.tree.data)(*parts(statement.tree))
                changes.publish()
                rows += changes.rows
    moving.remove(file for file, version in script.loaded if file.is_file() and moving.version(file) == version)
    return rows


def require_built(node: Node, storage: Storage) -> None:
    """Of one node, and not of those within it."""
    try:
        if node.data == "call" and name(parts(node)[0]) not in (*GENERATORS, "rollup", "cube"):
            functions.find(name(parts(node)[0]) + " distinct" * bool(parts(node)[1]))
        elif node.data == "type":
            type_of(node)
        elif node.data == "path":
            storage.key(text(parts(node)[0]))
        elif node.data == "create_table":
            layout_of(*layout_parts(node))
    except Mistake as mistake:
        mistake.at = start(node)
        raise


def layout_parts(create_table: Node) -> list[Node | None]:
    return [parts(create_table)[index] for index in (7, 8, 10)]


@dataclass
class _Script:
    storage: Storage
    loaded: set[tuple[Path, str]]
    """What LOAD DATA has taken. It leaves its place only when the script has succeeded, since a second try starts
    by dropping the table that it went to."""
    database: str = metastore.DEFAULT

    def files(self, location: str) -> list[Path]:
        found, taken = data_files(self.storage.path(location)), dict(self.loaded)
        return [file for file in found if file not in taken or taken[file] != moving.version(file)]


class _Step:
    """A method for each kind of statement, which takes the parts that the grammar gives it."""

    def __init__(
        self,
        script: _Script,
        session: DuckDBSession,
        tables: metastore.Metastore,
        changes: Changes,
        around: Surroundings,
        statement: Statement,
    ) -> None:
        self._script, self._session, self._store, self._changes = script, session, tables, changes
        self._storage, self._statement = script.storage, statement
        self._queries = Queries(around, tables, script.database, self._scan)

    def _scan(self, table: Table) -> tuple[str, Items]:
        publishing.settle(self._storage.path(table.location), True, self._session.control)
        folders = table.partitions if table.keys else {"": table.location}
        files = [(file, partition) for partition, place in folders.items() for file in self._script.files(place)]
        if len(dict(files)) < len(files):
            raise NotBuilt("reading two partitions that share their files")
        return reading.rows(self._session, table, dict(files))

    def _name(self, node: Node) -> str:
        return full_name(node, self._script.database)

    def _table(self, node: Node) -> Table:
        return self._store.with_files(self._name(node))

    def _key(self, node: Node) -> str:
        return self._storage.key(text(parts(next(node.find_data("path")))[0]))

    def _partition(self, table: Table, node: Node | None, *, is_whole: bool) -> str:
        return table.partition_name(fixed_values(table, node, self._queries.expressions(), is_whole=is_whole))

    def _partitions(self, table: Table, node: Node | None) -> list[str]:
        if node and any(parts(key)[1] is None for key in parts(node)):
            raise Mistake("PARTITION needs a value for each column that it names")
        prefix = self._partition(table, node, is_whole=False)
        return [each for each in table.partitions if not prefix or f"{each}/".startswith(f"{prefix}/")]

    def _is_new(self, label: str, may_exist: Node | None) -> bool:
        self._store.folder_of(label.partition(".")[0])
        if label in self._store.tables and not may_exist:
            raise Mistake(f"'{label}' already exists", "Drop it first, or write IF NOT EXISTS.")
        return label not in self._store.tables

    def inert(self, *_: str) -> None:
        """Nobody sees what these show."""

    def query(self, *_: Node) -> None:
        self._session.execute(f"SELECT count(*) FROM {self._queries.query(self._statement.tree).sql}")

    def use(self, database: str) -> None:
        self._store.folder_of(name(database))
        self._script.database = name(database)

    def create_database(self, may_exist: Node | None, database: str, _: Node | None, location: Node | None) -> None:
        label = full_name(Node("table_name", [database, database]), "").partition(".")[0]
        if label in self._store.databases and not may_exist:
            raise Mistake(f"the database '{label}' already exists")
        folder = self._key(location) if location else self._storage.key(f"{WAREHOUSE}/{label}.db")
        self._store.databases.setdefault(label, folder)

    def drop_database(self, may_lack: Node | None, database: str, cascades: str | None) -> None:
        if name(database) in self._store.databases or not may_lack:
            self._store.folder_of(name(database))
            inside = [each for each in self._store.tables if each.startswith(f"{name(database)}.")]
            if name(database) == metastore.DEFAULT or (inside and not cascades):
                raise Mistake(f"the database '{name(database)}' is the default one, or is not empty")
            for each in inside:
                self._remove(each)
            del self._store.databases[name(database)]

    def create_table(self, is_external: str | None, may_exist: Node | None, named: Node, *rest: Node | None) -> None:
        columns, like, _, keys, row_format, stored, location, properties, query = rest
        if not self._is_new(label := self._name(named), may_exist):
            return
        if sum(map(bool, (columns, like, query))) != 1 or (keys and not columns):
            raise Mistake("a table takes its columns from one of a list, LIKE and AS SELECT")
        layout = layout_of(row_format, stored, properties)
        table = Table(columns_of(columns), columns_of(keys and parts(keys)[0]), layout)
        if like:
            model = self._table(parts(like)[0])
            table = replace(model, partitions={}, layout=layout if row_format or stored else model.layout)
        if both := table.columns.keys() & table.keys.keys():
            raise Mistake(f"'{min(both)}' is both a column and a partition column")
        database, _, own = label.partition(".")
        table.location = self._key(location) if location else f"{self._store.folder_of(database)}/{own}"
        table.is_managed = not (is_external or location)
        if query:
            rows = self._queries.query(query)
            table.columns = _columns(rows)
            if location and data_files(self._storage.path(table.location)):
                raise Mistake(f"'{table.location}' already holds files", "Create the table, and INSERT OVERWRITE it.")
            self._changes.insert(table, rows, [], replaces=True)
        self._store.tables[label] = table

    def create_view(self, replaces: Node | None, may_exist: Node | None, named: Node, *_: Node | None) -> None:
        label = self._name(named)
        if self._is_new(label, may_exist or replaces) or (replaces and self._store.tables.pop(label).view):
            _columns(self._queries.view(self._statement.tree))
            self._store.tables[label] = Table(view=self._statement.text, database=self._script.database)
        elif replaces:
            raise Mistake(f"'{label}' is a table")

    def drop(self, kind: str, may_lack: Node | None, named: Node) -> None:
        if self._name(named) in self._store.tables or not may_lack:
            if bool(self._store.find(self._name(named)).view) != (name(kind) == "view"):
                raise Mistake(f"'{self._name(named)}' is not a {name(kind)}")
            self._remove(self._name(named))

    def _remove(self, label: str) -> None:
        if (table := self._store.tables.pop(label)).is_managed:
            self._changes.clear(table)

    def rename(self, old: Node, new: Node) -> None:
        table = self._store.find(self._name(old))
        self._is_new(label := self._name(new), None)
        self._store.tables[label] = self._store.tables.pop(self._name(old))
        if table.is_managed:
            database, _, own = label.partition(".")
            moved = replace(table, location=f"{self._store.folder_of(database)}/{own}", partitions={})
            if data_files(self._storage.path(moved.location)):
                raise Mistake(f"'{moved.location}' already holds files")
            for partition, place in (table.partitions if table.keys else {"": table.location}).items():
                self._changes.copy_in(moved, self._script.files(place), partition, replaces=False)
            self._changes.clear(table)
            self._store.tables[label] = moved

    def truncate(self, named: Node, partition: Node | None) -> None:
        if not (table := self._table(named)).is_managed:
            raise Mistake("only a managed table can be truncated")
        for each in self._partitions(table, partition) if partition else [""]:
            self._changes.clear(table, each)

    def add_partitions(self, named: Node, may_exist: Node | None, *placed: Node) -> None:
        table = self._table(named)
        for partition, location in map(parts, placed):
            if (label := self._partition(table, partition, is_whole=True)) in table.partitions and not may_exist:
                raise Mistake(f"the partition {label} already exists", "Write ADD IF NOT EXISTS.")
            table.partitions.setdefault(label, self._key(location) if location else f"{table.location}/{label}")

    def drop_partitions(self, named: Node, _: Node | None, *partitions: Node) -> None:
        table = self._table(named)
        for label in {each for partition in partitions for each in self._partitions(table, partition)}:
            if table.is_managed:
                self._changes.clear(table, label)
            del table.partitions[label]

    def repair(self, named: Node) -> None:
        table = self._table(named)
        folder = self._storage.path(table.location)
        for inner in sorted(
            {Path(*file.relative_to(folder).parts[:-1][: len(table.keys)]) for file in data_files(folder)}
        ):
            values = partitioned.values_in(inner)
            if table.keys and [key.lower() for key in values] == list(table.keys):
                table.partitions.setdefault(table.partition_name([*values.values()]), f"{table.location}/{inner}")

    def load(self, path: Node, replaces: str | None, named: Node, partition: Node | None) -> None:
        table, key = self._table(named), self._key(path)
        found = self._storage.files.match(Dataset(path=PathText(f"./{key}", f"./{key}"))).files
        keys = map(self._storage.files.relative, found) if glob.has_magic(key) else [key]
        if not (files := [file for each in keys for file in self._script.files(each)]):
            raise Mistake(f"no file matches '{key}'", "LOAD DATA moves its files, so each is loaded once.")
        if any(self._storage.path(table.location) in file.parents for file in files):
            raise Mistake(f"'{key}' is in the table's own folder")
        self._script.loaded |= {(file, moving.version(file)) for file in files}
        self._changes.copy_in(table, files, self._partition(table, partition, is_whole=True), replaces=bool(replaces))

    def write(self, ctes: Node | None, insert: Node) -> None:
        target, listed, query = parts(insert)
        self._insert(target, self._queries.with_ctes(ctes).query(query), listed)

    def write_many(self, ctes: Node | None, source: Node, *branches: Node) -> None:
        queries = self._queries.with_ctes(ctes)
        for target, projection, clauses, order in map(parts, branches):
            self._insert(target, queries.select(projection, source, clauses, order))

    def _insert(self, target: Node, rows: Rows, listed: Node | None = None) -> None:
        if target.data == "directory":
            _, path, row_format, stored = parts(target)
            layout = layout_of(row_format, stored)
            columns = _columns(rows, by_position=layout.format == "text")
            self._changes.insert(Table(columns, {}, layout, self._key(path)), rows, [], replaces=True)
            return
        mode, named, partition = parts(target)
        table = self._table(named)
        fixed = fixed_values(table, partition, self._queries.expressions())
        names = list(map(name, parts(parts(listed)[0]))) if listed else None
        self._changes.insert(table, rows, fixed, names, replaces=name(mode) == "overwrite")


def _columns(rows: Rows, *, by_position: bool = False) -> dict[str, types.Type]:
    columns = {each.sql if by_position else each.name: each.type for each in rows.fields}
    if len(columns) < len(rows.fields):
        raise Mistake("two of the query's columns have the same name", "Rename one with AS.")
    return {label: types.STRING if kind == types.NULL else kind for label, kind in columns.items()}
