"""How rows are written: the settings that models and copies share."""

from typing import Literal, Self

from pydantic import Field, InstanceOf, PositiveInt, model_validator

from sqlpipe.spec.base import Names, Seconds, Spec, Text, Texts
from sqlpipe.spec.contracts import Contract
from sqlpipe.spec.snapshots import Snapshotting

Mode = Literal["append", "replace", "merge"]
SchemaChange = Literal["grow", "ignore", "fail", "append_new_columns", "sync_all_columns", "convert"]
AUTO_KEY = ("auto",)


class WriteOptions(Spec):
    unique_key: Names = ()
    """Merge by these columns. In a copy, `auto` is the source table's primary key."""
    latest_by: Names = ()
    """Of two rows with one key, the one that is higher in these columns wins, against the destination too."""
    replace_by: Names = ()
    """Each group of rows with the same values in these columns is replaced whole."""
    cursor: Text | None = None
    """Read only rows past the checkpoint in this column."""
    lookback: Seconds = 3600
    """How far behind the checkpoint each run reads."""
    page_size: PositiveInt | None = None
    """Commit progress every so many rows. Needs a cursor or a key."""
    deletes: Literal["remove", "mark"] | None = None
    """For keys that left the source: `remove` the row, or `mark` it with a time in `_deleted_at`. Each run reads
    all the keys."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        for name in ("latest_by", "deletes"):
            if getattr(self, name) and not self.unique_key:
                raise ValueError(f"'{name}' needs a 'unique_key'")
        if self.replace_by and self.unique_key:
            raise ValueError("'replace_by' groups rows and 'unique_key' names one row; keep one of them")
        if "lookback" in self.model_fields_set and not self.cursor:
            raise ValueError("'lookback' needs a 'cursor'")
        if self.page_size and not (self.cursor or self.unique_key or self.replace_by):
            raise ValueError("'page_size' needs a 'cursor' or a 'unique_key' to order the pages by")
        return self

    def write(self, mode: Mode, **policy: object) -> "Write":
        given = {name: getattr(self, name) for name in self.model_fields_set & WriteOptions.model_fields.keys()}
        return Write.parse({**given, "mode": mode, **policy})


class Increment(Spec):
    """dbt's settings for a merge or a delete+insert. The conditions are SQL, with dbt's aliases for the two sides."""

    predicates: Texts = Field(default=(), alias="incremental_predicates")
    """SQL that limits the rows that a `merge` matches, or a `delete+insert` deletes."""
    update_columns: Texts = Field(default=(), alias="merge_update_columns")
    """The only columns that a merge updates."""
    exclude_columns: Texts = Field(default=(), alias="merge_exclude_columns")
    """Columns that a merge does not update."""
    update_condition: Texts = Field(default=(), alias="merge_update_condition")
    """SQL: a merge updates a row only if it holds."""
    insert_condition: Texts = Field(default=(), alias="merge_insert_condition")
    """SQL: a merge inserts a row only if it holds."""
    set_expressions: dict[Text, Text] = Field(default={}, alias="merge_update_set_expressions")
    """By column, SQL for the value that a merge updates it to."""


class Write(WriteOptions):
    """The options, and the policy that a front end sets. The defaults are the native ones."""

    mode: Mode
    full_refresh: bool = False
    allow_empty: bool = False
    schema_change: SchemaChange = "grow"
    null_keys_match: bool = True
    new_files: bool = False
    owns_table: bool = False
    """The table is sqlpipe's own, as a model's is, so a replacement need not look for what hangs on it."""
    keeps_table: bool = False
    """A replacement empties the table, and does not make it anew."""
    partition_by: Names = ()
    """How a new table is laid out, on a system that has partitions."""
    marks: tuple[str, ...] = ()
    """What rows may be marked for, other than an insert: see load/marks.py."""
    writes_key: bool = True
    increment: Increment | None = None
    snapshot: Snapshotting | None = None
    contract: InstanceOf[Contract] | None = None

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.mode == "merge" and not (self.unique_key or self.replace_by or self.snapshot):
            raise ValueError("a merge needs a 'unique_key' or 'replace_by'")
        if self.mode == "append" and self.unique_key:
            raise ValueError("an append would repeat a 'unique_key'; merge, or leave the key out")
        for name in ("replace_by", "deletes"):
            if self.mode != "merge" and getattr(self, name):
                raise ValueError(f"'{name}' belongs to a merge, not to '{self.mode}'")
        if self.mode == "replace" and self.cursor:
            raise ValueError("'replace' reads everything each time, so it takes no 'cursor'")
        return self
