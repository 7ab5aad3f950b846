"""A dataset: files, a table or a query, on some connection."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, NonNegativeInt, model_validator

from sqlpipe.spec.base import Names, Text, as_text
from sqlpipe.spec.expressions import Leaf, PathText, SqlText
from sqlpipe.spec.layouts import LayoutOptions
from sqlpipe.spec.secrets import SECRET_NAME
from sqlpipe.spec.services import ServiceOptions
from sqlpipe.spec.text import TextOptions

TARGET = "target"
"""The name of the connection that is the target itself."""


def _as_path(value: Any) -> Any:
    return PathText(text) if isinstance(text := as_text(value), str) else value


def _as_sql(value: Any) -> Any:
    return SqlText(value) if isinstance(value, str) else value


PathField = Annotated[PathText | None, BeforeValidator(_as_path), Leaf.PATH]
SqlField = Annotated[SqlText | None, BeforeValidator(_as_sql), Leaf.SQL]


class FileOptions(LayoutOptions, TextOptions):
    """How a file is laid out."""

    format: Text | None = None
    """By default, from the path's extension. A path that ends in `/` is a folder of Parquet files."""


class Dataset(ServiceOptions, FileOptions):
    description: Text = ""
    """Shown by `docs`."""
    connection: Text | None = None
    """Without one, a table or query is on the target, and a path is in the project folder."""
    path: PathField = None
    """A file, a glob, or a folder that ends in `/`. It cannot lead out of a named connection's folder."""
    archive: PathField = None
    """Where `move` takes the file by default, and where reads look when nothing is at `path`. One that ends in `/`
    keeps the file's name."""
    file_column: Text | None = None
    """A column to add, with the path of each row's file, relative to the connection."""
    table: Text | None = None
    """A table, a view or a collection, as in `billing.sales`."""
    query: SqlField = None
    """A SELECT."""
    columns: dict[Text, Text] = {}
    """Types by column, in DuckDB's names. A value that would change is an error."""
    select: Names = ()
    """The columns to read."""
    sample: NonNegativeInt | None = None
    """A limit on the rows read."""
    schema_drift: Literal["allow", "fail"] = "allow"
    """Whether columns that are not declared are kept or refused."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(place is not None for place in (self.path, self.table, self.query)) != 1:
            raise ValueError("a dataset needs exactly one of 'path', 'table' and 'query'")
        for_files = {"archive", "file_column", *FileOptions.model_fields}
        if self.path is None and (stray := self.model_fields_set & for_files):
            raise ValueError(f"'{min(stray)}' applies to files, and this dataset has no 'path'")
        if self.schema_drift == "fail" and not self.columns:
            raise ValueError("'schema_drift: fail' needs 'columns' to compare with")
        return self

    @property
    def label(self) -> str:
        where = self.path.text if self.path else self.table or "a query"
        return f"{self.connection}:{where}" if self.connection else where

    def __repr__(self) -> str:
        """Whatever decides which rows and columns are read. A credential does not, and may change with each run."""
        settings = {key: getattr(self, key) for key in sorted(self.model_fields_set - {"description"})}
        for key in settings.keys() & {"headers", "params"}:
            settings[key] = {name: value for name, value in settings[key].items() if not SECRET_NAME.search(name)}
        return repr(settings)


DatasetField = Annotated[Dataset, Leaf.DATASET]
OptionalDataset = Annotated[Dataset | None, Leaf.DATASET]
