"""A folder of Parquet files that the cluster writes. sqlpipe only gives the files their names."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from sqlpipe.connections import formats, moving
from sqlpipe.connections.formats import partitioned
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.connections.spark import files
from sqlpipe.connections.spark.places import OutOfReach, parts_in, pattern_of, url_of
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.load.cluster.changes import Increment
from sqlpipe.load.cluster.refusals import check_text
from sqlpipe.load.destination import Audit, Change, Counts, Stage
from sqlpipe.load.files import FileDestination
from sqlpipe.load.partitions import key_columns
from sqlpipe.load.state import State
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import names, subquery


def destination(reader: Reader, dataset: Dataset, session: SparkSession, write: Write) -> "ClusterFiles | None":
    """None if sqlpipe has to fetch the rows, and write them."""
    assert dataset.path is not None
    groups, keys = ({name.lower() for name in each} for each in (write.replace_by, dataset.partition_by))
    try:
        url_of(reader.connections.files(dataset.connection).locate(dataset.path), session)
        if formats.of(dataset).extension != ".parquet" or formats.of(dataset).is_table or dataset.path.text[-1] != "/":
            raise OutOfReach("the cluster writes only a folder of Parquet files")
        is_plain = not (write.unique_key or write.cursor or write.page_size or write.increment or write.contract)
        if not is_plain or (write.mode == "merge" and groups != keys):
            raise OutOfReach("the cluster only replaces files, adds to them, or replaces partitions")
    except OutOfReach as reason:
        reader.control.notice(f"the rows of {dataset.label} pass through sqlpipe, since {reason}")
        return None
    return ClusterFiles(reader, dataset, session)


class ClusterFiles(FileDestination):
    session: SparkSession

    def __init__(self, reader: Reader, dataset: Dataset, session: SparkSession) -> None:
        super().__init__(reader, dataset)
        self.session, self._numbers = session, count()

    @contextmanager
    def locked(self) -> Iterator[None]:
        with super().locked():
            if isinstance(self._path, RemotePath):
                self._staging = self._sidecar.folder / "cluster"
            try:
                self._sweep()
                yield
            finally:
                self._sweep()

    def _sweep(self) -> None:
        if isinstance(self._staging, RemotePath):
            moving.remove(self._staging.listing(depth=None))

    def _rows(self) -> Query:
        if self._published is None:
            rows = self.reader.files(self.dataset, self.session)
            self._published = Query(self.session, self.session.imported(rows, self.session.database.table("_")))
        return self._published

    def stage(self, query: Query, write: Write, *, whole: bool) -> Stage:
        return self._staged_rows(self.session.imported(query, self.session.database.table("_")), query.inferred)

    def _staged_rows(self, sql: str, inferred: bool) -> Stage:
        session, place = self.session, self._staging / str(next(self._numbers))
        keys = key_columns(columns := session.describe(sql), self.dataset.partition_by)
        self._save(check_text(sql, columns, self.dataset.partition_by), place, keys)
        if not parts_in(place):
            # So that the folder still tells its columns.
            blank = f"SELECT {names(each for each in columns if each not in keys)} FROM {subquery(sql)} LIMIT 0"
            self._save(blank, place / partitioned.folder_of_nulls([key.name for key in keys]), ())
        schema = session.schema_text(columns)
        view = files.load(session, "parquet", [pattern_of(url_of(place, session))], {}, schema)
        relation = f"(SELECT {names(columns)} FROM {view})"
        self._staged[relation] = parts_in(place), columns
        return Stage(session, relation, session.count(view), inferred, known_columns=columns)

    def _save(self, sql: str, place: Path, keys: Columns) -> None:
        session = self.session
        session.save(session.frame(sql), "parquet", url_of(place, session), [key.name for key in keys], {})

    def _expose(self, view: str) -> None:
        """Its stages can be read already."""

    def change(self, change: Change, state: State, audit: Audit | None, counts: Counts) -> None:
        self._refuse_other_layout()
        if changed := (*change.reshape.retyped, *change.reshape.dropped):
            hint = "Cast it as it was, or rebuild with --full-refresh."
            raise SqlpipeError(f"the cluster cannot change the column '{changed[0].name}' in {self.label}", hint=hint)
        increment = Increment(change, self.relation, self.columns() or ())
        if audit:
            audit(self.session, self.session.for_audit(increment.result))
        staged, columns = next(iter(self._staged.values()))
        if set(columns) != set(increment.columns):
            staged, _ = self._staged[self._staged_rows(f"SELECT * FROM {increment.additions} AS s", False).relation]
        staged = staged if change.stage.rows else []
        filled = [partitioned.values_in(self._folder_of(file)) for file in staged if change.edits]
        obsolete = [file for file in self._existing if partitioned.values_in(self._folder_of(file)) in filled]
        self._publish(state, increment.columns, self._name(staged, self._free_numbers()), obsolete)
        counts.rows_written += change.stage.rows
