"""A file, or a folder of files, as a destination."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from sqlpipe.connections import formats, publishing
from sqlpipe.connections.files import OWN_FOLDER, require_kind
from sqlpipe.connections.formats import partitioned
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.connections.stores import copies
from sqlpipe.connections.stores.paths import StoreError
from sqlpipe.load.destination import Audit, Change, Counts, Destination, Stage
from sqlpipe.load.state import State, digest
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Columns, Table
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import no_rows, subquery
from sqlpipe.sql.types import family
from sqlpipe.sql.values import string

_PART = re.compile(r"part-(\d{5,})\.\w+")
_SCRATCH = count()
_PAGE_GROUP_ROWS = 8192
"""A page that fills a row group is written once. A smaller one goes to DuckDB's log, and later to its file."""


class FileDestination(Destination):
    """A changed row stays in its file, which is swapped whole, so a reader never meets a key twice."""

    def __init__(self, reader: Reader, dataset: Dataset, near: Session | None = None) -> None:
        assert dataset.path is not None
        if dataset.path.is_glob:
            raise SqlpipeError(f"cannot write to the pattern '{dataset.path.text}'", hint="Name a file or a folder/.")
        self.reader, self.dataset, self.label = reader, dataset, dataset.label
        self.session = self._engine = reader.engine(near)
        self._files = reader.connections.files(dataset.connection)
        self._format = formats.of(dataset)
        self._path, self._is_folder = self._files.locate(dataset.path), dataset.path.text.endswith("/")
        require_kind(self._path, self._is_folder)
        if not self._is_folder and (dataset.partition_by or self._format.is_table):
            raise SqlpipeError(f"{self.label} needs a folder", hint="A folder's path ends in /.")
        self._sidecar = publishing.sidecar_of(self._path, self._is_folder)
        self._staged: dict[str, tuple[list[Path], Columns]] = {}
        self._pages: Table | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._sidecar.locked(self.reader.control), self._sidecar.staging() as self._staging:
            self._open()
            self._published: Query | None = None
            try:
                yield
            except StoreError:
                # Nothing is wrong with the pages, so a failed upload does not cost their read.
                self.spent_pages = None
                raise
            finally:
                self._discard([])
                if self._pages:
                    with self.session.tidying():
                        self.session.execute(f"DETACH {self._pages.database}")
                if not self._sidecar.read().get("paging"):
                    self._sidecar.drop_pages()

    def _open(self) -> None:
        """Finds the files that are there, and what is on record about them."""
        self._record = self._sidecar.read()
        if self._record.get("stamp") != publishing.stamp(self._path, self._is_folder):
            self._record = {key: self._record[key] for key in ("paging", "types") if key in self._record}
        self._existing = self._files.match(self.dataset).files
        is_inspected = self._format.inspects_existing
        self._format.prepare_to_write(copies.local(self.session, self._existing) if is_inspected else [])

    def read_state(self, *, will_save: bool) -> State:
        return State.decode(self._record)

    def save_state(self, state: State) -> None:
        types = {"types": self._record["types"]} if "types" in self._record else {}
        self._record = state.encode() | types | {"stamp": publishing.stamp(self._path, self._is_folder)}
        self._sidecar.save(self._record)

    def _read(self, files: list[Path], types: dict[str, str]) -> Query:
        stored = self.dataset.model_copy(update={"columns": types})
        is_own = "types" in self._record or self._staging in files[-1].parents
        kind = formats.of(stored, is_own=is_own)
        readable = copies.local(self.session, files, lazily=kind.reads_in_parts)
        return self.reader.declare(kind.read(self.session, readable), types)

    def _rows_in(self, files: list[Path], columns: Columns) -> Query:
        """Opening files costs a look at each, which the published ones have had."""
        is_published = files == self._existing and _types(columns) == self._record.get("types")
        return self._rows() if is_published else self._read(files, _types(columns))

    def _rows(self) -> Query:
        self._published = self._published or self._read(self._existing, self._record.get("types", self.dataset.columns))
        return self._published

    def columns(self) -> Columns | None:
        return self._rows().columns() if self._existing else None

    @property
    def relation(self) -> str:
        return f"(\n{self._rows().sql}\n)"

    def page_table(self, writer: str) -> Table:
        if self._pages is None:
            self._pages = Table(f"pages_{digest(writer)}", "main", f"_sqlpipe_pages_{next(_SCRATCH)}")
            options = f"TYPE duckdb, ROW_GROUP_SIZE {_PAGE_GROUP_ROWS}"
            self.session.execute(f"ATTACH {string(str(self._sidecar.pages))} AS {self._pages.database} ({options})")
        return self._pages

    def _new_place(self) -> Path:
        return self._staging / str(next(_SCRATCH))

    def _write(self, sql: str, *, in_parts: bool = False) -> tuple[list[Path], int]:
        place = self._new_place()
        rows = self._format.write(self.session, sql, place, in_parts=in_parts)
        return in_order(place.iterdir()) if in_parts else [place], rows

    def stage(self, query: Query, write: Write, *, whole: bool) -> Stage:
        if not whole:
            table = Table(f"_sqlpipe_stage_{next(_SCRATCH)}")
            return Stage(self.session, str(table), self.session.receive(table, query), query.inferred)
        with self._engine.importing(query) as sql:
            columns = self.session.describe(sql)
            save, engine = partial(self._write, sql, in_parts=self._is_folder), self.reader.connections.engine
            if query.is_scan and query.session.database is engine:
                # Many partitions fill any memory. Otherwise spilling is only slower than starting again.
                may_spill, is_serial = bool(self.dataset.partition_by), query.is_scattered
                files, rows = engine.in_little_memory(
                    save, len(columns), bulk=self._format.bulk, may_spill=may_spill, is_serial=is_serial
                )
            else:
                files, rows = save()
        view = str(Table(f"_sqlpipe_staged_{next(_SCRATCH)}"))
        self._staged[view] = files, columns
        if write.unique_key:
            self._expose(view)
        return Stage(self.session, view, rows, query.inferred, known_columns=columns)

    def _expose(self, view: str) -> None:
        """Lets SQL read staged files. For some formats that costs a whole read, so it waits for a need."""
        files, columns = self._staged[view]
        self.session.execute(f"CREATE OR REPLACE TEMPORARY VIEW {view} AS {self._read(files, _types(columns)).sql}")

    def replace(self, stage: Stage, write: Write, state: State, audit: Audit | None) -> None:
        if audit:
            if stage.relation in self._staged and not write.unique_key:
                self._expose(stage.relation)
            audit(self.session, f"({stage.select})")
        save = partial(self._write, stage.select, in_parts=self._is_folder)
        files = (self._staged.get(stage.relation) or self.session.in_little_memory(save, len(stage.columns)))[0]
        moves = self._name(files, count())
        taken = set(moves.values())
        stale = [file for file in self._existing if file not in taken]
        own = list(filter(self._is_own, stale))
        if len(own) < len(stale):
            self.reader.control.notice(f"{self.label} also holds {len(stale) - len(own)} files of others, which stay")
        self._publish(state, stage.columns, moves, own)

    def change(self, change: Change, state: State, audit: Audit | None, counts: Counts) -> None:
        self._refuse_other_layout()
        columns = change.reshape.of(self.columns() or ())
        numbers = self._free_numbers()
        moves: dict[Path, Path] = {}
        obsolete, near = [], self._near(change)
        for file in self._touched(change, near) if self._is_folder and not change.reshape else self._existing:
            if (files := self._rewrite(file, change, counts)) is not None:
                heir = next((each for each in files if self._folder_of(each) == self._folder_of(file)), None)
                moves |= self._name([each for each in files if each != heir], numbers) | ({heir: file} if heir else {})
                obsolete += [] if heir else [file]
        if self._is_folder:
            current = self._after(moves, obsolete, columns)
            blank = f"SELECT * FROM {current} AS t WHERE FALSE"
            additions = change.additions(f"(SELECT * FROM {current} AS t WHERE {near})")
            files, added = self._write(f"{blank} UNION ALL BY NAME {additions}", in_parts=True)
            is_bare = not moves and len(obsolete) == len(self._existing)
            moves |= self._name(files if added or is_bare else [], numbers)
            counts.rows_written += added
        if audit:
            audit(self.session, self._after(moves, obsolete, columns))
        self._publish(state, columns, moves, obsolete)

    def _free_numbers(self) -> Iterator[int]:
        taken = (int(part[1]) for file in self._existing if (part := _PART.fullmatch(file.name)))
        return count(max(taken, default=-1) + 1)

    def _refuse_other_layout(self) -> None:
        wanted = [key.lower() for key in self.dataset.partition_by]
        for file in self._existing:
            keys = partitioned.values_in(self._folder_of(file))
            if [key.lower() for key in keys] != wanted:
                hint = "Give it the same 'partition_by', or rebuild it with --full-refresh."
                raise SqlpipeError(f"{self.label} is partitioned by {', '.join(keys) or 'nothing'}", hint=hint)

    def _near(self, change: Change) -> str:
        """The range of keys that a merge can meet, so that the files' statistics rule out all the rest unread."""
        if not change.key or family((key := change.key[0]).type) == "other":
            return "TRUE"
        ends = ", ".join(self.session.as_text(f"{end}({key.sql})", key) for end in ("min", "max"))
        low, high, has_null = self.session.fetch(
            f"SELECT {ends}, count(*) > count({key.sql}) FROM {change.stage.relation} AS s"
        )[0]
        if has_null or low is None or "\0" in low + high:
            return "TRUE"
        return f"t.{key.sql} BETWEEN {self.session.constant(low, key)} AND {self.session.constant(high, key)}"

    def _touched(self, change: Change, near: str) -> list[Path]:
        """The files that hold a row to edit, found by halving so that a quiet run reads them only once."""

        def search(files: list[Path]) -> list[Path]:
            rows = subquery(self._rows_in(files, self.columns() or ()).sql, "t")
            conditions = (f"{near if edit is change.update else 'TRUE'} AND {edit.condition}" for edit in change.edits)
            if not any(self.session.fetch(f"SELECT 1 FROM {rows} WHERE {each} LIMIT 1") for each in conditions):
                return []
            half = len(files) // 2
            return search(files[:half]) + search(files[half:]) if half else files

        return search(self._existing) if change.edits and self._existing else []

    def _rewrite(self, file: Path, change: Change, counts: Counts) -> list[Path] | None:
        """The staged files that take the place of this one, or None if it stays as it is."""
        session, table, columns = self.session, Table(f"_sqlpipe_file_{next(_SCRATCH)}"), self.columns() or ()
        session.create(table, columns)
        session.execute(f"INSERT INTO {table} BY NAME {self._read([file], _types(columns)).sql}")
        change.reshape.apply(session, table)
        edited = sum(edit.apply(session, table, counts) for edit in change.edits)
        if not self._is_folder:
            added = session.insert(table, change.stage.columns, change.additions(str(table)))
            counts.rows_written += added
            edited += added
        files, rows = self._write(f"SELECT * FROM {table}") if edited or change.reshape else (None, 0)
        session.discard(table)
        return [] if files and self._is_folder and not rows else files

    def _after(self, moves: dict[Path, Path], obsolete: list[Path], columns: Columns) -> str:
        """The rows as they will be once these files have moved into place, and those have gone."""
        replaced = {*moves.values(), *obsolete}
        if files := [*(file for file in self._existing if file not in replaced), *moves]:
            return f"(\n{self._rows_in(files, columns).sql}\n)"
        return f"({no_rows(columns)})"

    def _folder_of(self, file: Path) -> Path:
        """The partition's folders, of a file that is published or staged."""
        if self._staging in file.parents:
            return Path(*file.relative_to(self._staging).parts[1:-1])
        return file.parent.relative_to(self._sidecar.home)

    def _is_own(self, file: Path) -> bool:
        """A part that is in this dataset's folder or partitions, and not in a dataset inside those."""
        folder = self._folder_of(file)
        return bool(_PART.fullmatch(file.name)) and all(
            "=" in step.name and not (self._path / step / OWN_FOLDER).exists()
            for step in (folder, *folder.parents)[:-1]
        )

    def _name(self, staged: list[Path], numbers: Iterator[int]) -> dict[Path, Path]:
        if not self._is_folder:
            return dict.fromkeys(staged, self._path)
        extension = self._format.extension
        return {file: self._path / self._folder_of(file) / f"part-{next(numbers):05}{extension}" for file in staged}

    def _publish(self, state: State, columns: Columns, moves: dict[Path, Path], obsolete: list[Path]) -> None:
        self.reader.control.check()
        stamp = publishing.stamp(next(iter(moves), self._path), self._is_folder)
        self._sidecar.publish(state.encode() | {"types": _types(columns), "stamp": stamp}, moves, obsolete)


def in_order(files: Iterable[Path]) -> list[Path]:
    return sorted(files, key=lambda file: (file.parent, len(file.name), file.name))


def _types(columns: Columns) -> dict[str, str]:
    return {column.name: column.type for column in columns}
