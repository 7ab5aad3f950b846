"""An ADF dataset as an activity uses it, and the connection or sandbox behind it."""

import datetime as dt
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PlainValidator, PositiveInt

from sqlpipe.connections.base import Database
from sqlpipe.connections.files import Files
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Seconds, Spec, Text, Texts, as_text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Leaf
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import plain_text

NO_MARK = "none"
"""A delimiter, quote or escape that ADF has as empty text."""
REST, ODATA = "rest", "odata"
"""The `format` of a REST dataset, and the `dialect` of one in Azure Table."""
MONGODB = "mongodb"
RECORDS = (ODATA, MONGODB)
"""The dialects of services whose records each have their own fields."""
TIME_TYPES = ("datetime", "datetimeoffset")
"""An argument of one of these is written {value, type}, since text alone would not say so."""
_PACKINGS = {"none": "", "gzip": ".gz", "zipdeflate": ".zip"}
_NAME_PART = re.compile(r'\[((?:[^\]]|\]\])+)\]|"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)')


def _in_utc(value: Any) -> Any:
    moment = dt.datetime.fromisoformat(value) if isinstance(value, str) else value
    return moment.replace(tzinfo=dt.UTC) if isinstance(moment, dt.datetime) and not moment.tzinfo else moment


def _in_lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _known_packing(name: str) -> str:
    if name.lower() not in _PACKINGS:
        raise ValueError(f"{name} is not supported by this version of sqlpipe; gzip and ZipDeflate are")
    return name


Moment = Annotated[dt.datetime | None, BeforeValidator(_in_utc)]


class ServiceName(str):
    """A linked service's name, with what a reference passes to it. Only a live one evaluates that."""

    parameters: Callable[[], Mapping[str, Any]]


def _as_service(value: Any) -> str:
    if not isinstance(name := as_text(value), str):
        raise ValueError("expected the name of a linked service")
    return name


ServiceField = Annotated[str, PlainValidator(_as_service)]


class Shares(Spec):
    """What ADF's parallel readers would divide among them, for the placeholders in a query."""

    names: Texts = ()
    column: Text | None = None
    low: Text | None = None
    high: Text | None = None


class Store(Spec):
    """Files if it has a `format`, and otherwise a table, query or procedure. The defaults are ADF's."""

    connection: ServiceField
    description: Text = ""

    schema_name: Annotated[Text | None, Field(alias="schema")] = None
    table: Text | None = None
    query: Text | None = None
    procedure: Text | None = None
    arguments: dict[str, Any] = {}
    dialect: Text = "tsql"
    shares: Shares = Shares()

    format: Text | None = None
    container: Text = ""
    folder: Text = ""
    file: Text = ""
    has_wildcards: bool = False
    """As in ADF's older datasets, `folder` and `file` may hold them."""
    wildcard_folder: Text | None = None
    wildcard_file: Text | None = None
    prefix: Text | None = None
    file_list: Text | None = None
    recursive: bool = True
    modified_after: Moment = None
    modified_before: Moment = None
    partitions: bool = False
    partition_root: Text | None = None
    delete_after: bool = False
    headers: Any = None
    """For a web server or an API. As text, a line for each: `Name: value`."""

    url: Text = ""
    method: Text | None = None
    body: Any = None
    pagination: Any = None
    interval: Seconds = 0
    request_timeout: Seconds = 100
    batch_size: PositiveInt = 10_000

    filter: Text | None = None
    cursor_methods: dict[Text, Any] = {}
    may_be_missing: bool = False
    partition_key: Text | None = None
    default_partition: Text = "DefaultPartitionKey"
    row_key: Text | None = None
    insert_type: Annotated[Literal["merge", "replace"], BeforeValidator(_in_lower_case)] = "merge"

    compression: Annotated[Text, AfterValidator(_known_packing)] = "none"
    zip_folder: bool = True
    encoding: Text | None = None
    delimiter: Text = ","
    quote: Text = '"'
    escape: Text = "\\"
    newline: Text | None = None
    header: bool = False
    columns: tuple[Text, ...] = ()
    skip: NonNegativeInt = 0
    null_value: Text | None = None
    sheet: Text | None = None
    sheet_index: NonNegativeInt | None = None
    range: Text | None = None

    behavior: Text = "PreserveHierarchy"
    extension: Text | None = None
    quote_all: bool = True
    json_layout: Text = "setOfObjects"
    rows_per_file: PositiveInt | None = None
    file_prefix: Text | None = None

    @property
    def packing(self) -> str:
        """The suffix that stands for the compression."""
        return _PACKINGS[self.compression.lower()]

    @property
    def header_values(self) -> dict[str, str]:
        given: Any = self.headers or {}
        with suppress(ValueError, TypeError):
            given = json.loads(given)
        if isinstance(given, Mapping):
            return {name: plain_text(value) for name, value in given.items()}
        pairs = (line.partition(":") for line in re.split(r"\r?\n|\\n", str(given)) if line.strip())
        return {name.strip(): value.strip() for name, _, value in pairs}

    def table_in(self, database: Database) -> Table:
        if not self.table:
            raise SqlpipeError(f"the dataset on {self.connection} names no table")
        # With a schema of its own, a dot is part of the table's name.
        parts = [self.schema_name, self.table] if self.schema_name else name_parts(self.table)
        *schema, name = (re.sub(r"^\[(.*)\]$", r"\1", part) for part in parts)
        if database.dialect == "sqlite":
            return database.table(str(Table(name)))
        return Table(name, schema[-1] if schema else "dbo" if self.dialect == "tsql" else database.schema)


StoreField = Annotated[Store, Leaf.DATASET]


def name_parts(text: str) -> list[str]:
    return [a.replace("]]", "]") or b.replace('""', '"') or c or d.strip() for a, b, c, d in _NAME_PART.findall(text)]


def files_of(name: str, context: Context) -> Files:
    return context.workspace.connections.files(bound_as_files(name, context))


def database_of(name: str, context: Context) -> Database:
    return context.workspace.connections.database(bound_as_database(name, context))


def bound_as_files(name: str, context: Context) -> str:
    """The name of a linked service's connection, whose sandbox is a folder."""
    return _bound(name, context, "files", "")


def bound_as_database(name: str, context: Context) -> str:
    return _bound(name, context, "duckdb", ".duckdb")


def is_sandbox(name: str, context: Context) -> bool:
    return context.workspace.connections.entries[name].place is None


def _bound(name: str, context: Context, kind: str, suffix: str) -> str:
    """The connection of the linked service's name; or else a sandbox, unless the target is live."""
    workspace = context.workspace
    if bound := next((each for each in workspace.connections.entries if each.lower() == name.lower()), None):
        return bound
    if workspace.outside.is_live:
        parameters = name.parameters() if isinstance(name, ServiceName) else {}
        return workspace.connections.add(workspace.catalog.linked_service(name, parameters))
    place = workspace.history.folder / "sandbox" / (re.sub(r"[^\w -]", "_", name) + suffix)
    return workspace.connections.add(ConnectionEntry(name, kind, lambda: {"path": str(place)}))
