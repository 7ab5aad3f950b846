"""The keys of a `copy` under `compat: adf`."""

from typing import Any

from pydantic import Field

from sqlpipe.adf.activities.files import Log
from sqlpipe.adf.copying.mappings import Mapped
from sqlpipe.adf.stores import StoreField
from sqlpipe.spec.base import Names, Spec, Text


class Procedure(Spec):
    """A sink that gets the rows as a table-valued parameter."""

    name: Text
    """The stored procedure."""
    table_type: Text
    """The type of its table-valued parameter."""
    table_parameter: Text | None = None
    """That parameter's name."""
    arguments: dict[str, Any] = {}
    """Its other arguments, by name."""


class Settings(Mapped):
    source: StoreField = Field(alias="from")
    """The dataset to read."""
    to: StoreField
    """The dataset to write."""
    add: dict[Text, Any] | list[dict[str, Any]] = {}
    """Additional columns, which may be `$$FILEPATH` and `$$COLUMN:name`."""
    translator: Any = None
    """ADF's own form of the mappings, for when an expression makes them."""
    before: Text | None = None
    """ADF's `preCopyScript`."""
    create: bool = False
    """Make the sink's table if it is missing."""
    unique_key: Names = ()
    """Upsert by these columns. `auto` is the primary key."""
    procedure: Procedure | None = None
    """A stored procedure that takes the rows."""
    skip_bad_rows: bool = False
    """Pass over incompatible rows."""
    log: Log | None = None
    """Where to write the rows that were passed over."""
