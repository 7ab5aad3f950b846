"""How a snapshot keeps the history of its rows."""

import datetime as dt
from typing import Literal, Self

from pydantic import Field, model_validator

from sqlpipe.spec.base import Spec, Text, Texts


class MetaColumns(Spec):
    """The names of the columns that a snapshot adds, in their order in the table."""

    scd_id: Text = Field(default="dbt_scd_id", alias="dbt_scd_id")
    """The id of a version."""
    updated_at: Text = Field(default="dbt_updated_at", alias="dbt_updated_at")
    """When the row last changed."""
    valid_from: Text = Field(default="dbt_valid_from", alias="dbt_valid_from")
    """When the version starts."""
    valid_to: Text = Field(default="dbt_valid_to", alias="dbt_valid_to")
    """When the version ends."""
    is_deleted: Text = Field(default="dbt_is_deleted", alias="dbt_is_deleted")
    """Whether the version marks a deletion."""


class Snapshot(Spec):
    """The key, `updated_at` and `check_cols` are columns or SQL expressions."""

    strategy: Literal["timestamp", "check"]
    """`timestamp`: a row has changed when `updated_at` is later. `check`: when one of `check_cols` differs."""
    unique_key: Texts = Field(min_length=1)
    """A column, a list, or an expression in the target's dialect."""
    updated_at: Text | None = None
    """When a version starts. Under `check` it defaults to the database's clock in UTC, or to `--now`."""
    check_cols: Texts = ()
    """The columns to compare, or `all`."""
    hard_deletes: Literal["ignore", "invalidate", "new_record"] = "ignore"
    """For a key that left the source: `invalidate` ends its version, and `new_record` also adds one with
    `dbt_is_deleted = 'True'`."""
    invalidate_hard_deletes: bool = False
    """The older spelling of `hard_deletes: invalidate`."""
    meta_columns: MetaColumns = Field(default_factory=MetaColumns, alias="snapshot_meta_column_names")
    """Other names for the columns that a snapshot adds."""
    valid_to_current: Text | None = Field(default=None, alias="dbt_valid_to_current")
    """SQL for the end of a current version, in place of NULL. If you change it later, update the rows that have
    the old one."""

    @model_validator(mode="after")
    def _check_strategy(self) -> Self:
        needed = "updated_at" if self.strategy == "timestamp" else "check_cols"
        if not getattr(self, needed):
            raise ValueError(f"the {self.strategy} strategy needs '{needed}'")
        if self.strategy == "timestamp" and self.check_cols:
            raise ValueError("'check_cols' needs strategy='check'")
        if self.invalidate_hard_deletes and "hard_deletes" in self.model_fields_set:
            raise ValueError("'hard_deletes' replaces 'invalidate_hard_deletes'; keep one of them")
        return self

    @property
    def deletes(self) -> str:
        return "invalidate" if self.invalidate_hard_deletes else self.hard_deletes

    @property
    def added(self) -> dict[str, str]:
        """The name of each column that it adds, by its role."""
        return {role: name for role, name in self.meta_columns if role != "is_deleted" or self.deletes == "new_record"}


class Snapshotting(Spec):
    """One run of a snapshot."""

    settings: Snapshot
    now: dt.datetime | None = None
    """In place of the database's clock."""
    is_partial: bool = False
    """The source is not read whole, so a key that it lacks has not been deleted."""
