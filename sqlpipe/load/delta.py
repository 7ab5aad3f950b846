"""A Delta table as a destination. Its files change as a folder's do, and one commit to its log publishes them.

The checkpoint is saved beside the table first, and counts only once the log has its number as a transaction.
"""

import json
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema, TableFeatures, Transaction
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from sqlpipe.connections import moving
from sqlpipe.connections.formats import partitioned
from sqlpipe.connections.formats.arrow import STORED_AS, stored_type
from sqlpipe.connections.formats.delta import PLAIN_FEATURES, Snapshot, failures, log_copy
from sqlpipe.load.partitions import PartitionedDestination
from sqlpipe.load.state import State
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.tables import Columns
from sqlpipe.sql import types
from sqlpipe.sql.statements import no_rows

_APP = "sqlpipe"
_RUN_AGAIN = "If another program wrote to it meanwhile, run this again."
_WRITER_FEATURES = PLAIN_FEATURES | {"appendOnly", "invariants"}


class DeltaDestination(PartitionedDestination):
    _snapshot: Snapshot | None

    def _open(self) -> None:
        self._existing, self._record, self._snapshot, self._commit = [], {}, None, None
        with failures(self._path):
            self._copy = log_copy(self._engine, self._path)
            self._here = self._copy.here if self._copy else self._path
            if DeltaTable.is_deltatable(str(self._here)):
                self._snapshot = Snapshot(self._engine, self._path, self._copy)
                self._refuse_features(self._snapshot)
                self._existing = list(self._snapshot.files)
                self._commit = self._snapshot.table.transaction_version(_APP)
            elif self._files.match(self.dataset).files and "commit" not in self._sidecar.read():
                raise SqlpipeError(f"{self._path} has files, and is not a Delta table", hint="Name an empty folder.")
        saved = self._sidecar.read()
        candidates = (saved, saved.get("previous", {}))
        self._saved = next((record for record in candidates if record.get("commit") == self._commit), {})
        stored, written = self._snapshot.types if self._snapshot else {}, self._saved.get("types", {})
        known = {name: kind for name, kind in written.items() if self._stored(kind) == stored.get(name)}
        self._record = self._saved | {"types": stored | known}

    def _refuse_features(self, snapshot: Snapshot) -> None:
        protocol, layout = snapshot.table.protocol(), snapshot.table.metadata().partition_columns
        extra = sorted(set(protocol.writer_features or ()) - _WRITER_FEATURES)
        if 2 < protocol.min_writer_version < 7:
            extra = [f"writer version {protocol.min_writer_version}"]
        if "delta.invariants" in snapshot.table.schema().to_json():
            extra = ["invariants"]
        if extra:
            raise unsupported(f"writing to {self.label}, a Delta table with {', '.join(extra)},")
        if self.dataset.partition_by and [*map(str.lower, self.dataset.partition_by)] != [*map(str.lower, layout)]:
            hint = "Leave out 'partition_by', or write to a new table."
            raise SqlpipeError(f"{self.label} is partitioned by {', '.join(layout) or 'nothing'}", hint=hint)

    def _stored(self, type_name: str) -> str:
        return str(self._engine.cursor.sqltype(stored_type(self._engine.cursor.sqltype(type_name), STORED_AS)))

    @property
    def _keys(self) -> tuple[str, ...]:
        return tuple(self._snapshot.table.metadata().partition_columns) if self._snapshot else self.dataset.partition_by

    def _key_columns(self, columns: Columns) -> Columns:
        for key in (keys := super()._key_columns(columns)):
            if self._stored(key.type) not in ("VARCHAR", "DATE", "BOOLEAN", *types.INTEGERS):
                raise unsupported(f"partitioning a Delta table by the {key.type} column '{key.name}'")
        return keys

    def _values(self, file: Path) -> partitioned.Values:
        return self._snapshot.files[file] if self._snapshot and file in self._snapshot.files else super()._values(file)

    def columns(self) -> Columns | None:
        return self._rows().columns() if self._snapshot else None

    def _refuse_other_layout(self) -> None:
        """The log, and not a file's folder, gives its partition."""

    def _is_own(self, file: Path) -> bool:
        return True

    def _name(self, staged: list[Path], numbers: Iterator[int]) -> dict[Path, Path]:
        return {file: file for file in staged}

    def save_state(self, state: State) -> None:
        self._saved = {key: self._saved[key] for key in ("types", "commit") if key in self._saved} | state.encode()
        self._sidecar.save(self._saved)

    def _publish(self, state: State, columns: Columns, moves: dict[Path, Path], obsolete: list[Path]) -> None:
        self.reader.control.check()
        removed = sorted({*moves.values(), *obsolete} & {*self._existing})
        # An empty file only tells a folder's columns, and here the log does.
        moves = {file: place for file, place in moves.items() if pq.read_metadata(file).num_rows}
        stored = {column.name: self._stored(column.type) for column in columns}
        is_reshaped = self._snapshot is None or list(stored.items()) != list(self._snapshot.types.items())
        written = {column.name: column.type for column in columns if column.type != stored[column.name]}
        record = state.encode() | {"types": written}
        if not (moves or removed or is_reshaped):
            self._sidecar.save(record | {"commit": self._commit})
            return
        self._refuse_nulls(list(moves), columns)
        number = max(time.time_ns() // 1000, (self._commit or 0) + 1)
        previous = {key: value for key, value in self._saved.items() if key != "previous"}
        self._sidecar.save(record | {"commit": number, "previous": previous})
        added = [self._add(file) for file in moves]
        with failures(self._path):
            self._log(added, removed, stored if is_reshaped else None, number)
        if self._copy and not self._copy.push():
            raise SqlpipeError(f"{self.label} was left as it was: another commit came first", hint=_RUN_AGAIN)

    def _refuse_nulls(self, staged: list[Path], columns: Columns) -> None:
        fields = self._snapshot.table.schema().fields if self._snapshot else []
        for column in columns:
            if any(field.name == column.name and not field.nullable for field in fields):
                rows = self._read(staged, {column.name: column.type}).select("1", f"WHERE {column.sql} IS NULL LIMIT 1")
                if self.session.fetch(rows.sql):
                    raise SqlpipeError(f"column '{column.name}' of {self.label} is NOT NULL, and a row has NULL")

    def _add(self, staged: Path) -> AddAction:
        """Moves a file into the table's folder, where no reader looks until the log names it."""
        values = self._values(staged)
        if blank := [key for key, value in values.items() if value == ""]:
            raise SqlpipeError(f"'partition_by': column '{blank[0]}' has empty text, which Delta reads back as NULL")
        name = self._folder_of(staged) / f"part-{uuid.uuid4()}.parquet"
        moving.sync(staged)
        (self._here / name).parent.mkdir(parents=True, exist_ok=True)
        file = staged.replace(self._here / name)
        moving.sync(file.parent)
        stats = json.dumps({"numRecords": pq.read_metadata(file).num_rows})
        return AddAction(name.as_posix(), file.stat().st_size, values, time.time_ns() // 10**6, True, stats)

    def _log(self, added: list[AddAction], removed: list[Path], stored: dict[str, str] | None, number: int) -> None:
        """`stored` are the table's types, if they change. Every file is then replaced."""
        # With no retry, a commit fails if another program made one since the table was read.
        properties = CommitProperties(app_transactions=[Transaction(_APP, number)], max_commit_retries=0)
        table = self._snapshot and self._snapshot.table
        schema = self._schema(stored or {}) if stored or not table else table.schema()
        spelling = {field.name.lower(): field.name for field in schema.fields}
        keys = [spelling[key.lower()] for key in self._keys]
        try:
            if not table:
                create_table_with_add_actions(
                    str(self._here), schema, added, partition_by=keys, commit_properties=properties
                )
                return
            if "timestamp_ntz" in schema.to_json() and "timestampNtz" not in (table.protocol().reader_features or ()):
                feature, once = TableFeatures.TimestampWithoutTimezone, CommitProperties(max_commit_retries=0)
                table.alter.add_feature(feature, allow_protocol_versions_increase=True, commit_properties=once)
            actions: list[Any] = [*added, *(() if stored else map(self._removal, removed))]
            table.create_write_transaction(
                actions, "overwrite" if stored else "append", schema, keys, commit_properties=properties
            )
        except CommitFailedError as error:
            raise SqlpipeError(f"{self.label} was left as it was: {error}", hint=_RUN_AGAIN) from error

    def _removal(self, file: Path) -> RemoveAction:
        name = file.relative_to(self._path).as_posix()
        return RemoveAction(name, True, time.time_ns() // 10**6, file.stat().st_size, dict(self._values(file)))

    def _schema(self, stored: dict[str, str]) -> Schema:
        with self.session.run(no_rows(self._engine.hub_columns(stored))) as batches:
            fields = json.loads(Schema.from_arrow(batches.schema).to_json())["fields"]
        before = json.loads(self._snapshot.table.schema().to_json())["fields"] if self._snapshot else []
        kept = {field["name"]: {key: field[key] for key in ("nullable", "metadata")} for field in before}
        return Schema.from_json(
            json.dumps({"type": "struct", "fields": [each | kept.get(each["name"], {}) for each in fields]})
        )
