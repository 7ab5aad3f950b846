"""A connection's `scripts`: makes the tables, views and procedures that they define, and never drops a row.

The files describe a database, and are not run from top to bottom. Missing tables and columns are made, views and
procedures are replaced, and an INSERT or MERGE runs only on a table that was just made.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlpipe.connections.session import Session
from sqlpipe.connections.tsql.errors import Failure, Rejection
from sqlpipe.connections.tsql.running import user_functions
from sqlpipe.connections.tsql.running.routines import TABLE, Routine
from sqlpipe.connections.tsql.running.state import Frame, State
from sqlpipe.connections.tsql.syntax import batches
from sqlpipe.connections.tsql.syntax import statements as s
from sqlpipe.connections.tsql.syntax.tree import Name, Named
from sqlpipe.spec.errors import Place, SqlError, SqlpipeError

_DEFINES = (s.CreateTable, s.AddToTable, s.CreateView, s.CreateRoutine)


def deploy(session: Session, folder: Path, patterns: tuple[str, ...]) -> None:
    files = _files(folder, patterns)
    digest = hashlib.blake2b(repr(files).encode(), digest_size=16).hexdigest()
    with session.lock(TABLE):
        state = State(session)
        done = Routine("SCRIPTS", session.database.name, "", digest)
        if state.routines.get(done.kind, done.name) != done and _Deployment(state).apply(files):
            state.routines.put(done)


def _files(folder: Path, patterns: tuple[str, ...]) -> dict[str, str]:
    texts = {}
    for pattern in patterns:
        root = Path(Path(pattern).anchor or folder)
        if not (found := sorted(filter(Path.is_file, root.glob(pattern.removeprefix(Path(pattern).anchor))))):
            raise SqlpipeError(f"no file matches '{pattern}' in 'scripts'", hint="Paths start at the project folder.")
        for file in found:
            name, data = str(file.relative_to(root)), file.read_bytes()
            try:
                texts[name] = data.decode(json.detect_encoding(data))
            except UnicodeDecodeError as error:
                place = Place.at(name, data.count(b"\n", 0, error.start) + 1)
                raise SqlpipeError("this is neither UTF-8 nor UTF-16", place, "Save it as UTF-8.") from None
    return texts


@dataclass
class _Found:
    file: str
    batch: s.Batch
    statement: s.Statement


@dataclass
class _Deployment:
    state: State
    found: list[_Found] = field(default_factory=list)
    left_out: list[SqlpipeError] = field(default_factory=list)
    is_whole: bool = True
    """False while a view waits for a table that something else will make."""

    def apply(self, files: dict[str, str]) -> bool:
        for routine in [each for each in self.state.routines.all.values() if each.kind == "REFUSED"]:
            self.state.routines.remove(routine.kind, routine.name)
        for file, sql in files.items():
            self._read(file, sql)
        for each in self.found:
            if isinstance(each.statement, s.Command) and each.statement.verb == "USE":
                self.state.routines.put(Routine("DATABASE", each.statement.name[0], "", ""))
        for each in self.found:
            if isinstance(each.statement, s.CreateRoutine):
                self._attempt(replace(each, statement=replace(each.statement, replaces=True)))
            elif isinstance(each.statement, s.Command) and each.statement.verb == "CREATE SCHEMA":
                self._attempt(each)
        self._tables()
        self._views()
        self._seed()
        places: dict[str, list[Place | None]] = {}
        for error in self.left_out:
            places.setdefault(error.message, []).append(error.place)
        for message, (first, *more) in places.items():
            self.state.session.control.notice(f"left out {first}{f' and {len(more)} more' * bool(more)}: {message}")
        return self.is_whole

    def _read(self, file: str, sql: str) -> None:
        try:
            split = batches.split(sql)
        except Rejection as error:
            raise _placed(error, file, sql) from None
        for tokens in split:
            batch, rejections = batches.Parser(sql, tokens).what_is_readable()
            self.found += (_Found(file, batch, each) for each in _flattened(batch.body))
            for name, rejection in rejections:
                self._note(name, _placed(rejection, file, sql))

    def _label(self, name: Name) -> str:
        return self.state.catalog.place(name[-2:]).label.lower()

    def _note(self, name: Name, error: SqlpipeError) -> None:
        """One object that cannot be made stops only what uses it."""
        self.left_out.append(error)
        if name:
            self.state.routines.put(Routine("REFUSED", self._label(name), "", f"{error.place}: {error.message}"))

    def _run(self, found: _Found) -> None:
        try:
            user_functions.interpreter(self.state).run(
                Frame(replace(found.batch, tables=[], body=s.Block([found.statement])))
            )
        except (Failure, Rejection) as error:
            raise _placed(error, found.file, found.batch.sql) from None

    def _attempt(self, found: _Found, name: Name = ()) -> bool:
        try:
            self._run(found)
        except (Failure, Rejection) as error:
            self._note(name, error)
            return False
        return True

    def _tables(self) -> None:
        """What ALTER TABLE adds, in any file, is taken as part of the CREATE TABLE."""
        wanted: dict[str, tuple[_Found, s.CreateTable]] = {}
        for each in self.found:
            if isinstance(table := each.statement, s.CreateTable) and not table.table[-1].startswith("#"):
                wanted[self._label(table.table)] = each, table
        for each in self.found:
            if isinstance(more := each.statement, s.AddToTable) and (known := wanted.get(self._label(more.table))):
                _fold(known[1], more)
        for label, (found, table) in wanted.items():
            if existing := self.state.catalog.find(table.table[-2:]):
                has = {column.name.lower() for column in existing.columns}
                if missing := [column for column in table.columns if column.name.lower() not in has]:
                    self._attempt(replace(found, statement=s.AddToTable(table.table, missing, [], at=table.at)))
                continue
            # Recorded first, so that a run that is killed leaves no table without its first rows.
            self.state.routines.put(Routine("UNSEEDED", label, "", ""))
            if not self._attempt(found, table.table):
                self.state.routines.remove("UNSEEDED", label)

    def _views(self) -> None:
        """Each is made after the views that it reads."""
        pending = {
            self._label(view.name): replace(each, statement=replace(view, replaces=True))
            for each in self.found
            if isinstance(view := each.statement, s.CreateView)
        }
        path = list(pending)[::-1]
        waiting: set[str] = set()
        while path:
            if found := pending.get(label := path[-1]):
                assert isinstance(found.statement, s.CreateView)
                waiting.add(label)
                needs = (self._label(name) for name in found.statement.reads)
                if first := next((need for need in needs if need in pending and need not in waiting), None):
                    path.append(first)
                    continue
                if not self._attempt(pending.pop(label), found.statement.name):
                    self.is_whole &= "Invalid object name" not in self.state.routines.all["REFUSED", label].text
            path.pop()

    def _seed(self) -> None:
        """A table gets all of its first rows, or none and cannot be used until its script is mended."""
        fresh = {each.name for each in self.state.routines.all.values() if each.kind == "UNSEEDED"}
        by_batch: dict[int, list[_Found]] = {}
        for each in self.found:
            by_batch.setdefault(id(each.batch), []).append(each)
        while fresh:
            filled: set[Name] = set()
            try:
                with self.state.transactions.atomic():
                    for found in by_batch.values():
                        filled.clear()
                        kept = [self._pruned(each.statement, fresh, filled) for each in found]
                        if filled:
                            self._run(replace(found[0], statement=s.Block([*found[0].batch.tables, *kept])))
                    for label in fresh:
                        self.state.routines.remove("UNSEEDED", label)
                return
            except (Failure, Rejection) as error:
                self.is_whole = False
                for name in filled:
                    self._note(name, error)
                    fresh.discard(self._label(name))

    def _pruned(self, statement: s.Statement, fresh: set[str], filled: set[Name]) -> s.Statement:
        """The statement, less all that would do more than fill a new table."""

        def pruned(inner: s.Statement) -> s.Statement:
            return self._pruned(inner, fresh, filled)

        match statement:
            case s.Block():
                return replace(statement, statements=[*map(pruned, statement.statements)])
            case s.If():
                branches = [(test, pruned(then)) for test, then in statement.branches]
                return replace(statement, branches=branches, otherwise=pruned(statement.otherwise or s.Statement()))
            case s.While():
                return replace(statement, body=pruned(statement.body))
            case s.Try():
                return pruned(statement.body)
            case s.Insert(rows=s.Execute()):
                pass
            case s.Insert(table=name) | s.Merge(target=Named(name=name)) if self._label(name) in fresh:
                filled.add(name)
                return statement
            case s.Insert(table=name) | s.Modify(table=name) | s.CreateTable(table=name) if name[-1][0] in "@#":
                return statement
            case s.Read() if statement.query.first.items[0].variable:
                return statement
            case s.Command() if statement.verb.startswith("IDENTITY_INSERT") and self._label(statement.name) in fresh:
                filled.add(statement.name)
                return statement
            case s.Assign() | s.Command(verb="BREAK" | "CONTINUE" | "DATEFIRST"):
                return statement
        return s.Statement()


def _flattened(statement: s.Statement) -> Iterator[s.Statement]:
    """The statements, out of any block or IF that guards a definition."""
    match statement:
        case s.Block():
            for inner in statement.statements:
                yield from _flattened(inner)
        case s.Try():
            yield from _flattened(statement.body)
        case s.If():
            ways = [[*_flattened(way)] for _, way in (*statement.branches, (None, statement.otherwise)) if way]
            defining = (way for way in ways if any(isinstance(each, _DEFINES) for each in way))
            yield from next(defining, [statement])
        case _:
            yield statement


def _fold(table: s.CreateTable, more: s.AddToTable) -> None:
    columns = {column.name.lower(): column for column in (*table.columns, *more.columns)}
    table.columns = list(columns.values())
    table.constraints += more.constraints
    for constraint in more.constraints:
        if constraint.kind == "DEFAULT" and (column := columns.get("".join(constraint.columns).lower())):
            column.default = constraint.expression


def _placed(error: SqlError, file: str, sql: str) -> SqlError:
    error.place = Place.at(file, sql.count("\n", 0, error.position or 0) + 1)
    return error
