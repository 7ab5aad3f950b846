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
    table_type: Text
    table_parameter: Text | None = None
    arguments: dict[str, Any] = {}


class Settings(Mapped):
    source: StoreField = Field(alias="from")
    to: StoreField
    add: dict[Text, Any] | list[dict[str, Any]] = {}
    translator: Any = None
    """ADF's own form of the mappings, for when an expression makes them."""
    before: Text | None = None
    create: bool = False
    unique_key: Names = ()
    procedure: Procedure | None = None
    skip_bad_rows: bool = False
    log: Log | None = None
