"""An ADF dataset as an activity uses it."""

import datetime as dt
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt

from sqlpipe.adf.bindings import ServiceField
from sqlpipe.connections.base import Database
from sqlpipe.spec.base import Seconds, Spec, Text, Texts
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Leaf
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


class Shares(Spec):
    """What ADF's parallel readers would divide among them, for the placeholders in a query."""

    names: Texts = ()
    """ADF's `partitionNames`."""
    column: Text | None = None
    """ADF's `partitionColumnName`."""
    low: Text | None = None
    """ADF's `partitionLowerBound`."""
    high: Text | None = None
    """ADF's `partitionUpperBound`."""


class Store(Spec):
    """Files if it has a `format`, and otherwise a table, query or procedure. The defaults are ADF's."""

    connection: ServiceField
    """The linked service."""
    description: Text = ""
    """What it is."""

    schema_name: Annotated[Text | None, Field(alias="schema")] = None
    """The table's schema."""
    table: Text | None = None
    """A table, an entity or a collection."""
    query: Text | None = None
    """SQL to read, in place of the table."""
    procedure: Text | None = None
    """A stored procedure to read, in place of the table."""
    arguments: dict[str, Any] = {}
    """The procedure's, by name."""
    dialect: Text = "tsql"
    """What `query` is written in."""
    shares: Shares = Shares()
    """What fills the partition placeholders of `query`."""

    format: Text | None = None
    """For files: `csv`, `excel`, `json`, `parquet`, `avro`, `orc`, `xml` or `binary`."""
    container: Text = ""
    """The container, file system or bucket."""
    folder: Text = ""
    """The folder in it."""
    file: Text = ""
    """The file's name."""
    has_wildcards: bool = False
    """As in ADF's older datasets, `folder` and `file` may hold them."""
    wildcard_folder: Text | None = None
    """A pattern of folders to read."""
    wildcard_file: Text | None = None
    """A pattern of files to read."""
    prefix: Text | None = None
    """Read the files whose paths start with this."""
    file_list: Text | None = None
    """The path of a file that lists those to read."""
    recursive: bool = True
    """Read the folders below too."""
    modified_after: Moment = None
    """Only files changed at or after this time."""
    modified_before: Moment = None
    """Only files changed before this time."""
    partitions: bool = False
    """Make columns of `key=value` folders."""
    partition_root: Text | None = None
    """The folder below which those start."""
    delete_after: bool = False
    """Delete the source's files once they are copied."""
    headers: Any = None
    """For a web server or an API. As text, a line for each: `Name: value`."""

    url: Text = ""
    """For an API: the path after the linked service's URL."""
    method: Text | None = None
    """For an API: the request's method."""
    body: Any = None
    """For an API: the request's body."""
    pagination: Any = None
    """For an API: ADF's `paginationRules`."""
    interval: Seconds = 0
    """For an API: the pause between requests."""
    request_timeout: Seconds = 100
    """For an API: how long to wait for each answer."""
    batch_size: PositiveInt = 10_000
    """For an API as a sink: how many rows a request sends."""

    filter: Text | None = None
    """For MongoDB and Azure Table: which records to read."""
    cursor_methods: dict[Text, Any] = {}
    """For MongoDB: ADF's `cursorMethods`."""
    may_be_missing: bool = False
    """For Azure Table: a table that is not there has no rows."""
    partition_key: Text | None = None
    """For Azure Table: the column that becomes `PartitionKey`."""
    default_partition: Text = "DefaultPartitionKey"
    """For Azure Table: the `PartitionKey` if no column gives it."""
    row_key: Text | None = None
    """For Azure Table: the column that becomes `RowKey`."""
    insert_type: Annotated[Literal["merge", "replace"], BeforeValidator(_in_lower_case)] = "merge"
    """What a row does to the record of its key."""

    compression: Annotated[Text, AfterValidator(_known_packing)] = "none"
    """How the files are packed: gzip, zip or not at all."""
    zip_folder: bool = True
    """Unpack a zip into a folder of its name."""
    encoding: Text | None = None
    """The text's encoding, by default UTF-8."""
    delimiter: Text = ","
    """Between the cells of a row."""
    quote: Text = '"'
    """The mark around a cell."""
    escape: Text = "\\"
    """What stands before a quote inside quotes."""
    newline: Text | None = None
    """Between rows."""
    header: bool = False
    """The first row has the columns' names."""
    columns: tuple[Text, ...] = ()
    """The columns' names, for a file with no header."""
    skip: NonNegativeInt = 0
    """How many lines to pass over first."""
    null_value: Text | None = None
    """The text that means NULL."""
    sheet: Text | None = None
    """The sheet's name."""
    sheet_index: NonNegativeInt | None = None
    """The sheet's position, from 0."""
    range: Text | None = None
    """The cells, as in `B3:F20`."""

    behavior: Text = "PreserveHierarchy"
    """ADF's `copyBehavior`."""
    extension: Text | None = None
    """The extension of the files that are written."""
    quote_all: bool = True
    """Write all text in quotes."""
    json_layout: Text = "setOfObjects"
    """ADF's `filePattern`: `setOfObjects` or `arrayOfObjects`."""
    rows_per_file: PositiveInt | None = None
    """Start a new file after this many rows."""
    file_prefix: Text | None = None
    """What those files' names start with."""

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
