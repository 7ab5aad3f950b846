"""The write path. Every model, seed and copy goes through `load`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple, replace
from functools import partial

from sqlpipe.connections import formats
from sqlpipe.connections.fetching import Fetch
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load import contracts, increments, keys, marks, resuming, schema, snapshots, strategies, watermark
from sqlpipe.load.destination import Audit, Change, Counts, Destination, Edit, Stage
from sqlpipe.load.files import FileDestination
from sqlpipe.load.paging import Pages
from sqlpipe.load.partitions import PartitionedDestination
from sqlpipe.load.services import ServiceDestination
from sqlpipe.load.state import Checkpoint, digest
from sqlpipe.load.tables import table_destination
from sqlpipe.load.watermark import Reading, Window
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.spec.tables import Column, Columns, pick_columns
from sqlpipe.spec.writes import AUTO_KEY, Write
from sqlpipe.sql.statements import all_of, names, subquery

Source = Callable[[Session | None, bool], Reading]
"""Opens the source, in the given session if it can. The flag says that the destination has rows to build on."""


def destination_of(
    reader: Reader, dataset: Dataset, near: Session | None = None, write: Write | None = None
) -> Destination:
    """Given the `write`, files may be left to the cluster that `near` is on."""
    for setting in ("query", "select", "sample"):
        if getattr(dataset, setting):
            raise SqlpipeError(f"a destination cannot have '{setting}'", hint="Give it a 'table' or a 'path'.")
    if fetch := reader.fetch(dataset):
        return ServiceDestination(reader, fetch.service, dataset)
    if dataset.path:
        dataset = reader.connections.files(dataset.connection).identified(dataset)
        if near and near.dialect == "spark" and write:
            from sqlpipe.load.cluster import files

            if there := files.destination(reader, dataset, near, write):  # type: ignore[arg-type]
                return there
        if formats.of(dataset).is_table:
            from sqlpipe.load.delta import DeltaDestination

            return DeltaDestination(reader, dataset, near)
        return (PartitionedDestination if dataset.partition_by else FileDestination)(reader, dataset, near)
    session = reader.session(reader.connections.database(dataset.connection), near)
    return table_destination(session, session.find(session.database.table(dataset.table or "")))


def load(
    source: Source,
    destination: Destination,
    write: Write,
    load_id: str,
    audit: Audit | None = None,
    around: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Counts:
    """Stages, audits and publishes. If it fails, readers see nothing of it. A load with the same id is not repeated.

    `around` is entered once the lock is held, and may open the transaction that the load then joins.
    """
    destination.accept(write)
    total = Counts()
    while True:
        with destination.locked():
            one = _Load(destination, write, load_id)
            with around():
                counts = one.run(source, audit)
        total = Counts(*map(sum, zip(astuple(total), astuple(counts), strict=True)))
        # An `ordered` service's rows are published an instalment at a time.
        if not any(fetch.advance() for fetch in one.fetches):
            return total


class _Load:
    def __init__(self, destination: Destination, write: Write, load_id: str) -> None:
        self.destination, self.write, self.load_id = destination, write, load_id
        self.is_plain_append = (write.mode == "append" and not write.cursor) or bool(write.marks)
        self.has_checkpoint = bool(write.cursor or write.deletes)
        self.state = destination.read_state(
            will_save=self.is_plain_append or self.has_checkpoint or write.new_files or bool(write.page_size)
        )
        self.is_whole = write.mode == "replace" or write.full_refresh
        self.existing: Columns | None = None if self.is_whole else destination.columns()
        if self.existing and write.owns_table and not write.snapshot and destination.is_view():
            # The model was a view until now. Rows written to that could land in the table under it.
            self.is_whole, self.existing = True, None
        self.window: Window | None = None
        self.is_resumed = False
        self.fetches: Sequence[Fetch] = ()
        self.counts = Counts()

    def run(self, source: Source, audit: Audit | None) -> Counts:
        destination, state = self.destination, self.state
        if self.existing is not None and self.load_id in state.loads:
            return Counts(state.loads[self.load_id], state.loads[self.load_id])
        # Pages commit while their stream is open, so that needs a session of its own.
        reading = source(None if self.write.page_size else destination.session, self.existing is not None)
        if state.files and (self.existing is None or not destination.has_rows()):
            state.files = {}
        if not reading.begin(state, self.existing or ()):
            destination.save_state(state)
            return self.counts
        self.write, self._published = _with_key(self.write, reading), dict(state.checkpoints)
        if not self._has_rows:
            state.checkpoints = {
                writer: each for writer, each in self._published.items() if each.is_set_by_hand and not self.is_whole
            }
        if reading.fetches and not self._fetch(reading):
            return self.counts
        write = self.write
        must_have_rows = not write.allow_empty and (self.is_whole or write.deletes) and destination.has_rows()
        stage = self._stage(reading)
        reading.confirm()
        all_keys = (
            self._all_keys(reading, stage) if write.deletes and (self.existing is not None or self.is_resumed) else None
        )
        if all_keys and self.is_resumed:
            stage = _still_there(stage, all_keys)
        if must_have_rows and not (all_keys or stage).rows:
            hint = "If that is right, set 'allow_empty: true'."
            raise SqlpipeError(f"the source is empty, so {destination.label} was left as it was", hint=hint)
        stage = self._final(stage)
        if self.is_plain_append:
            state.loads[self.load_id] = stage.rows
        if self.existing is None:
            destination.replace(stage, write, state, audit)
            self.counts.rows_written = stage.rows
        else:
            destination.change(self._change(stage, all_keys), state, audit, self.counts)
        return self.counts

    def _final(self, stage: Stage) -> Stage:
        """The rows as they are written: in the contract's columns, one for each key, or as a first snapshot."""
        write, shaped = self.write, None
        if write.contract:
            own = (strategies.DELETED_AT,) if write.deletes == "mark" and self.existing is None else ()
            shaped = contracts.conformed(stage, write.contract, own)
        elif write.snapshot and self.existing is None:
            shaped = snapshots.Versions(stage, write, self.destination).first()
        elif write.marks:
            rows = marks.final(stage, write, is_first=self.existing is None)
            return self.destination.stage(rows, write, whole=self.existing is None) if rows else stage
        rows = keys.winners(shaped or stage, write, is_resumed=self.is_resumed) if write.unique_key else None
        rows = rows or (shaped.query(shaped.select) if shaped else None)
        return self.destination.stage(rows, write, whole=self.existing is None) if rows else stage

    @once
    def _has_rows(self) -> bool:
        is_asked = self.has_checkpoint or self.state.checkpoints
        return self.existing is not None and (not is_asked or self.destination.has_rows())

    def _fetch(self, reading: Reading) -> bool:
        """False if a service has no records, and there are no columns to make a table of."""
        destination, state, self.fetches = self.destination, self.state, reading.fetches
        state.shapes = state.shapes if self._has_rows else {}
        if self.write.cursor:
            previous = watermark.last_checkpoint(reading, self.write, state, destination.label, has_rows=self._has_rows)
            self.write = resuming.resume(reading, previous, self.write, state)
        if not reading.has_columns(destination.columns() or (), joins=not self.is_whole):
            if (self.is_whole or self.write.deletes) and destination.has_rows():
                raise SqlpipeError(f"the source is empty, so {destination.label} was left as it was")
            destination.session.control.notice(f"{reading.label} has no records, so nothing was written")
            return False
        if self.write.cursor:
            resuming.remember(reading, state)
        return True

    def _stage(self, reading: Reading) -> Stage:
        write, state, destination = self.write, self.state, self.destination
        checkpoint = Checkpoint()
        if self.has_checkpoint:
            self.window, checkpoint = watermark.plan(reading, write, state, destination.label, has_rows=self._has_rows)
        if write.page_size:
            # Until the rows are published, so are no changes to the checkpoints.
            pages = Pages(destination, replace(state, checkpoints=self._published), reading.writer, write)
            # With no cursor, nothing would ever mend rows staged long ago, so only a retry may keep them.
            fingerprint = checkpoint.fingerprint or watermark.fingerprint(reading, write)
            token = digest(fingerprint, self.window, self.existing is None, not write.cursor and self.load_id)
            stage, checkpoint = pages.stage(partial(self._rows, reading), self.window, token, checkpoint)
            self.counts.rows_read, self.is_resumed = pages.rows_read, pages.is_resumed
            destination.spent_pages = pages.table
        else:
            if state.paging.pop(reading.writer, None):
                destination.spent_pages = destination.page_table(reading.writer)
            stage = destination.stage(self._rows(reading, self.window), write, whole=self.existing is None)
            self.counts.rows_read = stage.rows
        # An earlier version of the same query no longer matches the data.
        state.checkpoints = {
            writer: other
            for writer, other in state.checkpoints.items()
            if writer != reading.writer and not (other.site and other.site == reading.site)
        }
        if self.has_checkpoint:
            state.checkpoints[reading.writer] = checkpoint
        return stage

    def _rows(self, reading: Reading, window: Window | None) -> Query:
        write = self.write
        cursor = pick_columns(reading.columns(), (write.cursor,), "cursor")[0] if write.cursor else None
        query = reading.rows(cursor, window)
        if write.replace_by and window and cursor:
            return _whole_groups(reading, query, write.replace_by, cursor)
        if write.deletes == "mark" and self.existing is None:
            return query.select(f"*, {query.session.nulls((strategies.DELETED_AT,))}")
        return query

    def _all_keys(self, reading: Reading, stage: Stage) -> Stage:
        """Every key that the source has now, for `deletes`."""
        whole = reading.whole()
        if whole is reading and self.window is None and not self.write.page_size:
            return replace(stage, known_columns=pick_columns(stage.columns, self.write.unique_key, "unique_key"))
        key = pick_columns(whole.columns(), self.write.unique_key, "unique_key")
        return self.destination.stage(whole.rows().select(names(key)), self.write, whole=False)

    def _change(self, stage: Stage, all_keys: Stage | None) -> Change:
        write, label, existing = self.write, self.destination.label, self.existing or ()
        if write.snapshot:
            return snapshots.Versions(stage, write, self.destination).change(existing)
        if write.marks:
            return marks.change(stage, existing, write, label)
        own = (strategies.DELETED_AT,) if write.deletes == "mark" else ()
        reshape, stage = schema.fit(stage, existing, write.schema_change, label, own=own)
        if write.increment:
            return increments.change(stage, reshape, write, self.destination)
        if write.unique_key:
            key = pick_columns(reshape.of(existing), write.unique_key, "unique_key")
            return strategies.merge(stage, reshape, write, all_keys and schema.fit(all_keys, key, "grow", label)[1])
        if write.replace_by:
            return strategies.replace_groups(stage, reshape, write.replace_by, write)
        if write.cursor:
            return strategies.append_past(stage, reshape, write, self.destination, self.window)
        return Change(stage, reshape)


def _still_there(pages: Stage, all_keys: Stage) -> Stage:
    """Takes out the rows that left the source after an earlier attempt had staged them."""
    assert pages.table is not None
    match = keys.matching(all_keys, all_keys.columns)
    gone = Edit(all_keys.session.searchable(all_keys.relation, all_keys.columns), match, when_unmatched=True)
    return replace(pages, rows=pages.rows - pages.session.execute(gone.statement(pages.table)))


def _whole_groups(reading: Reading, changed: Query, group: tuple[str, ...], cursor: Column) -> Query:
    """Every row of each group that has a changed one, since a group is replaced whole."""
    columns = pick_columns(reading.columns(), group, "replace_by")
    if cursor in columns:
        return changed
    match = all_of(changed.session.same(f"q.{column.sql}", f"s.{column.sql}", column) for column in columns)
    return reading.rows().select(rest=f"WHERE EXISTS (SELECT 1 FROM {subquery(changed.sql, 's')} WHERE {match})")


def _with_key(write: Write, reading: Reading) -> Write:
    if write.unique_key != AUTO_KEY:
        return write
    if not (key := reading.primary_key()):
        raise SqlpipeError(
            f"'unique_key: auto' needs a primary key, and {reading.label} has none", hint="Name the key."
        )
    return write.model_copy(update={"unique_key": key})
