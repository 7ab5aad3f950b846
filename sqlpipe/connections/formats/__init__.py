"""File formats. Each is a module with a `Format`, and a row in the table here."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from sqlpipe.spec.datasets import Dataset, FileOptions
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.registry import Registry
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    from sqlpipe.connections.duckdb import DuckDBSession
    from sqlpipe.connections.session import Query, Session

T = TypeVar("T")
PART_SIZE = "32MB"
DELTA_LOG = "_delta_log"


class NoView(SqlpipeError):
    """DuckDB alone cannot read these files, so no view can."""

    def __init__(self, dataset: Dataset, why: str = "has to be converted for DuckDB on each read") -> None:
        super().__init__(f"a view cannot read {dataset.label}, which {why}", hint="Use materialized='table'.")


class Reject(NamedTuple):
    """A row that was set aside."""

    file: str
    line: int
    reason: str
    text: str


class Format(ABC):
    """Reads and writes one dataset's files, in a DuckDB session."""

    extension: ClassVar[str]
    endings: ClassVar[str] = ""
    """A glob for the ends of its files' names in a folder, if there are several."""
    options: ClassVar[tuple[str, ...]] = ()
    """The settings of a dataset that it obeys. Those of other formats are refused."""
    tells_file: ClassVar[bool] = False
    """Whether `read` obeys `path_column`. If not, files that must be told apart are read one by one."""
    sets_rows_aside: ClassVar[bool] = False
    """Whether `read` obeys `rejects`."""
    casts: ClassVar[bool] = False
    """Whether `read` gives declared columns their types by its own rules."""
    is_table: ClassVar[bool] = False
    """Whether a folder is one table, whose files mean nothing apart."""
    reads_in_parts: ClassVar[bool] = False
    """Whether only DuckDB opens the files, and reads no more of each than it needs."""
    bulk: ClassVar[int] = 1
    """How many times the usual memory its writer needs to keep every thread busy."""
    inspects_existing: ClassVar[bool] = False
    """Whether `prepare_to_write` is given the files that are there, which in a store means fetching them."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.is_own = False
        """The files may be sqlpipe's own, written with the types in `dataset.columns`."""
        self.path_column: str | None = None
        """A last column to add, with the path of each row's file."""
        self.rejects: list[Reject] | None = None
        """Where bad rows go, in place of being errors."""
        self.labels: dict[Path, str] = {}
        """What errors call those files that are temporary copies."""

    @abstractmethod
    def read(self, session: "Session", files: list[Path], pattern: str | None = None) -> "Query":
        """The rows of these files. With `pattern`, SQL fit for a view, which also reads files that match later."""

    def remembered(self, session: "DuckDBSession", files: list[Path], work: Callable[[], T], variant: object) -> T:
        """The result of costly `work` on files, which one step may open several times. `variant` also decides it."""
        versions = [(file, (status := file.stat()).st_size, status.st_mtime_ns, status.st_ino) for file in files]
        key = (type(self), repr(self.dataset), self.is_own, variant, *versions)
        if key not in session.memo:
            session.memo[key] = work()
        result: T = session.memo[key]
        return result

    def place(self, file: Path, line: int | None = None) -> Place:
        name = self.labels.get(file, str(file))
        return Place.at(name, line) if line else Place(name)

    def detected(self, session: "Session", files: list[Path]) -> dict[str, Any]:
        """The settings that reading these files found out for itself."""
        return {}

    def prepare_to_write(self, existing: list[Path]) -> None:  # noqa: B027
        """Raises if the dataset cannot be written, or if writing over these files would lose more than its rows."""

    def copy_options(self) -> str:
        """The options of DuckDB's COPY that write this format. One that it cannot write has its own `write`."""
        raise NotImplementedError

    def write(self, session: "Session", sql: str, file: Path, *, in_parts: bool = False) -> int:
        """Writes a SELECT to `file`, whatever that is called, and counts the rows.

        With `in_parts`, `file` is a new folder, and gets files of a size that a merge can afford to rewrite.
        """
        options = [self.copy_options()]
        options.append(f"FILE_SIZE_BYTES '{PART_SIZE}', FILE_EXTENSION 'staged'" if in_parts else "USE_TMP_FILE false")
        if self.compression:
            options.append(f"COMPRESSION {self.compression}")
        return session.execute(f"COPY (\n{sql}\n) TO {string(str(file))} ({', '.join(options)})")

    @property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(PurePath(self.dataset.path.text if self.dataset.path else "").suffix.lower())


FORMATS: Registry[type[Format]] = Registry(
    "format",
    "sqlpipe.formats",
    {
        **dict.fromkeys(("csv", "txt", "psv"), "sqlpipe.connections.formats.csv:Csv"),
        "dbt_seed": "sqlpipe.connections.formats.dbt_seed:DbtSeed",
        "dbt_seed_folded": "sqlpipe.connections.formats.dbt_seed:FoldedDbtSeed",
        "tsv": "sqlpipe.connections.formats.csv:Tsv",
        "json": "sqlpipe.connections.formats.json:Json",
        "jsonl": "sqlpipe.connections.formats.json:JsonLines",
        "ndjson": "sqlpipe.connections.formats.json:JsonLines",
        "parquet": "sqlpipe.connections.formats.parquet:Parquet",
        **dict.fromkeys(("xlsx", "xlsm", "xls", "excel"), "sqlpipe.connections.formats.excel:Excel [excel]"),
        "delta": "sqlpipe.connections.formats.delta:Delta [delta]",
        "orc": "sqlpipe.connections.formats.orc:Orc",
        "avro": "sqlpipe.connections.formats.avro:Avro [avro]",
        "xml": "sqlpipe.connections.formats.xml:Xml",
        "binary": "sqlpipe.connections.formats.binary:Binary",
        "zip": "sqlpipe.connections.formats.zip:Zip",
    },
    refused=("xlsb", "ods"),
)
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}


def of(dataset: Dataset, *, is_own: bool = False) -> Format:
    assert dataset.path is not None
    is_zipped = dataset.path.text.lower().endswith(".zip") and dataset.format != "binary"
    name = "zip" if is_zipped else name_of(dataset)
    kind = FORMATS.load(name)
    if stray := dataset.model_fields_set & FileOptions.model_fields.keys() - {"format", *kind.options}:
        hint = f"Its settings are: {', '.join(kind.options)}." if kind.options else "It has no settings."
        raise SqlpipeError(f"'{min(stray)}' does not apply to {dataset.label}, which is {name}", hint=hint)
    made = kind(dataset)
    made.is_own = is_own
    return made


def name_of(dataset: Dataset) -> str:
    assert dataset.path is not None
    name = dataset.format or ("parquet" if dataset.path.text.endswith("/") else None)
    if name is None:
        suffixes = [suffix for suffix in PurePath(dataset.path.text.lower()).suffixes if suffix not in _COMPRESSIONS]
        name = suffixes[-1][1:] if suffixes else ""
        name = "excel" if name == "xls*" else name
        if name not in FORMATS:
            hint = f"Set 'format' to one of: {', '.join(each for each in FORMATS if not each.startswith('dbt_'))}."
            raise SqlpipeError(f"the name '{dataset.path.text}' does not tell its format", hint=hint)
    return name.lower()


def file_list(files: list[Path], pattern: str | None = None) -> str:
    """The first argument of a DuckDB reader, which takes each name as a glob."""
    return string(pattern) if pattern else f"[{', '.join(string(glob.escape(str(file))) for file in files)}]"
