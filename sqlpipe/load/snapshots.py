"""A snapshot as a way of writing: a row that changed closes its key's current version, and becomes the next."""

from dataclasses import replace

from sqlpipe.load import keys, schema
from sqlpipe.load.destination import Change, Destination, Edit, Stage
from sqlpipe.load.fragments import column_of, expression
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.once import once
from sqlpipe.spec.snapshots import Snapshot
from sqlpipe.spec.tables import Column, Columns, find_column, quote
from sqlpipe.spec.writes import Write
from sqlpipe.sql import types
from sqlpipe.sql.statements import all_of, any_of, names

_TIME = Column("", "TIMESTAMP")
_HINT = "A snapshot keeps one current version for each key. Add a column to 'unique_key', or leave one of them out."


class Versions:
    """What the rows that were read add to a snapshot. The destination's lock is held, so the clock only advances."""

    def __init__(self, read: Stage, write: Write, destination: Destination) -> None:
        assert write.snapshot is not None
        self.read, self.write, self.destination, self.session = read, write, destination, read.session
        self.run, self.settings = write.snapshot, write.snapshot.settings
        if self.session.dialect not in ("duckdb", "postgres"):
            raise unsupported(f"a snapshot on {self.session.dialect}")
        # dbt does not quote these names.
        fold = str.lower if self.session.dialect == "postgres" else str
        self.meta = {role: fold(name) for role, name in self.settings.added.items()}
        for name in (name for name in self.meta.values() if find_column(read.columns, name)):
            hint = "Leave it out of the SELECT, or rename the snapshot's own in 'snapshot_meta_column_names'."
            raise SqlpipeError(f"the source has a column '{name}', which the snapshot adds", hint=hint)
        self._key = [expression(text, read.columns, "unique_key") for text in self.settings.unique_key]

    @once
    def _now(self) -> str:
        session, given = self.session, self.run.now
        if given:
            return session.constant(given.replace(tzinfo=None).isoformat(" "), _TIME)
        clock = session.cast(session.now(Column("", types.TIMESTAMPTZ)), _TIME)
        return session.constant(session.fetch(f"SELECT {session.as_text(clock, _TIME)}")[0][0], _TIME)

    def _with_key(self, relation: str) -> str:
        key = ", ".join(f"{sql} AS _sqlpipe_key_{index}" for index, sql in enumerate(self._key))
        return f"(SELECT *, {key} FROM {relation} AS k)"

    def first(self) -> Stage:
        """The rows of a new snapshot. A slip in `check_cols` is told now, and not by the second run."""
        for text in () if self.settings.check_cols in ((), ("all",)) else self.settings.check_cols:
            self._checked(text, self.read.columns)
        return self.proposed()

    def proposed(self) -> Stage:
        """Each key's row, as the version that it would be."""
        settings, columns = self.settings, self.read.columns
        at = expression(settings.updated_at, columns, "updated_at") if settings.updated_at else self._now
        values = {"scd_id": _hash(*self._key, at), "updated_at": at, "valid_from": at, "is_deleted": "'False'"}
        values["valid_to"] = f"coalesce(nullif({at}, {at}), {settings.valid_to_current or 'NULL'}\n)"
        added = ", ".join(f"{values[role]} AS {quote(name)}" for role, name in self.meta.items())
        relation = f"(SELECT {names(columns)}, {added} FROM {self._one_for_each_key()} AS s)"
        return replace(self.read, relation=relation, known_columns=None)

    def _one_for_each_key(self) -> str:
        """Of a key's rows the latest stands, and a tie between different ones is an error."""
        settings, read = self.settings, self.read
        texts = [*settings.unique_key, *filter(None, [settings.updated_at])]
        found = {text: column_of(text, read.columns, "") for text in texts}
        computed = "".join(f", ({text}\n) AS {quote(text[:40])}" for text, column in found.items() if not column)
        labels = [column.name if (column := found[text]) else text[:40] for text in texts]
        size = len(settings.unique_key)
        rule = Write.parse({"mode": "merge", "unique_key": labels[:size], "latest_by": labels[size:]})
        stage = replace(read, relation=f"(SELECT *{computed} FROM {read.relation} AS s)", known_columns=None)
        winners = keys.winners(stage, rule, hint=_HINT)
        return f"({winners.sql})" if winners else read.relation

    def change(self, existing: Columns) -> Change:
        destination, session, deletes = self.destination, self.session, self.settings.deletes
        if destination.is_view():
            raise SqlpipeError(
                f"{destination.label} is a view, and a snapshot is a table", hint="Drop it, or rename one."
            )
        meta = {role: self._stored(existing, name) for role, name in self.meta.items()}
        reshape, rows = schema.fit(self.proposed(), existing, "append_new_columns", destination.label)
        valid_to, sentinel = meta["valid_to"].sql, self.settings.valid_to_current
        is_current = any_of([f"t.{valid_to} IS NULL", *([f"t.{valid_to} = ({sentinel}\n)"] if sentinel else [])])
        # The table is read as it will be once its columns are changed.
        fields = ", ".join(
            f"{session.cast('NULL' if each in reshape.added else each.sql, each)} AS {each.sql}"
            if each in (*reshape.added, *reshape.retyped)
            else each.sql
            for each in reshape.of(existing)
        )
        current = self._with_key(f"(SELECT {fields} FROM {destination.relation} AS t WHERE {is_current})")
        source = self._with_key(rows.relation)
        key = session.describe(f"SELECT * FROM {source} AS s")[len(rows.columns) :]
        match = all_of(session.same(f"t.{column.sql}", f"s.{column.sql}", column) for column in key)
        is_gone = f"NOT EXISTS (SELECT 1 FROM {source} AS s WHERE {match})"
        stands = f"{match} AND {self._is_stale(rows, reshape.added, meta)} IS NOT TRUE"
        new = (
            f"SELECT {names(rows.columns)} FROM {source} AS s "
            f"WHERE NOT EXISTS (SELECT 1 FROM {current} AS t WHERE {stands})"
        )
        if deletes == "new_record" and not self.run.is_partial:
            new += f" UNION ALL {self._deletion_records(rows.columns, meta, current, is_gone, key)}"
        versions = replace(destination.stage(rows.query(new), self.write, whole=False), known_columns=rows.columns)

        def closing(relation: str) -> str:
            """Only the key and time are in sight, so that the columns in a key's expression are the table's."""
            return f"(SELECT {names(key)}, {meta['valid_from'].sql} AS _sqlpipe_at FROM {relation} AS v)"

        has_key = all_of(session.same(sql, f"s.{each.sql}", each) for sql, each in zip(self._key, key, strict=True))
        successors = closing(self._with_key(versions.relation))
        edits = [Edit(successors, has_key, f"{valid_to} = s._sqlpipe_at", guard=is_current)] if versions.rows else []
        if deletes == "invalidate" and not self.run.is_partial:
            ended = f"{valid_to} = {self._now}"
            edits.append(Edit(closing(source), has_key, ended, True, guard=is_current, counts_as="rows_deleted"))
        return Change(versions, reshape, edits)

    def _stored(self, existing: Columns, name: str) -> Column:
        if column := find_column(existing, name):
            return column
        hint = "Add or rename the column there, or give the snapshot another name. Its history is left as it is."
        raise SqlpipeError(f"{self.destination.label} lacks the snapshot column '{name}'", hint=hint)

    def _is_stale(self, rows: Stage, added: Columns, meta: dict[str, Column]) -> str:
        """The condition that `s` supersedes the current version `t`."""
        settings, start = self.settings, meta["valid_from"].sql
        reasons = [f"t.{meta['is_deleted'].sql} = 'True'"] if "is_deleted" in meta else []
        if settings.strategy == "timestamp":
            return any_of([f"t.{start} < s.{start}", *reasons])
        own = rows.columns[: len(self.read.columns)]
        is_all = settings.check_cols == ("all",)
        for column in own if is_all else (self._checked(text, own) for text in settings.check_cols):
            is_new = column in added
            reasons.append("TRUE" if is_new else self.session.differs(f"t.{column.sql}", f"s.{column.sql}", column))
        return any_of(reasons)

    def _checked(self, text: str, columns: Columns) -> Column:
        if column := column_of(text, columns, "check_cols"):
            return column
        hint = "List each column by itself. Compute any expression in the SELECT, under a name."
        raise SqlpipeError(f"'check_cols' takes the names of columns, and '{text}' is not one", hint=hint)

    def _deletion_records(
        self, columns: Columns, meta: dict[str, Column], current: str, is_gone: str, key: Columns
    ) -> str:
        """For each key that has left the source, its last version again, marked as deleted."""
        values = {"scd_id": _hash(meta["scd_id"].sql, self._now), "is_deleted": "'True'"}
        values |= dict.fromkeys(("updated_at", "valid_from"), self._now)
        by_name = {meta[role].name: sql for role, sql in values.items()}
        fields = ", ".join(self.session.cast(by_name.get(each.name, each.sql), each) for each in columns)
        group = ", ".join(self.session.comparable(column.sql, column) for column in key)
        rank = f"row_number() OVER (PARTITION BY {group} ORDER BY {meta['valid_from'].sql} DESC)"
        is_live = f"{meta['is_deleted'].sql} IS DISTINCT FROM 'True'"
        gone = f"SELECT *, {rank} AS _sqlpipe_rank FROM {current} AS t WHERE {is_live} AND {is_gone}"
        return f"SELECT {fields} FROM ({gone}) AS g WHERE _sqlpipe_rank = 1"


def own_columns(settings: Snapshot, source: Columns) -> Columns:
    """Those that a snapshot adds, as far as their types can be told without a database."""
    time = (settings.updated_at and column_of(settings.updated_at, source, "updated_at")) or _TIME
    texts = ("scd_id", "is_deleted")
    return tuple(Column(name, "VARCHAR" if role in texts else time.type) for role, name in settings.added.items())


def _hash(*values: str) -> str:
    """A version's id, as dbt forms it."""
    texts = (f"coalesce(CAST({sql} AS VARCHAR), '')" for sql in values)
    return f"md5(concat_ws('|', {', '.join(texts)}))"
