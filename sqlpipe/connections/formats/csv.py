"""Delimited text. DuckDB reads every field as text, and a type holds only if every value survives it."""

import csv
import gzip
from itertools import groupby
from pathlib import Path

from sqlpipe.connections.formats import Format, file_list
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.tables import Column
from sqlpipe.sql.casts import exact_cast, infer_types
from sqlpipe.sql.values import string


class Csv(Format):
    extension = ".csv"
    default_delimiter = ","

    @property
    def delimiter(self) -> str:
        return self.dataset.delimiter or self.default_delimiter

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        groups = [(header, list(alike)) for header, alike in groupby(files, self._header)]
        text = " UNION ALL BY NAME ".join(self._reader(header, alike) for header, alike in groups)
        columns = [Column(name, "VARCHAR") for name in dict.fromkeys(name for header, _ in groups for name in header)]
        declared = {name.lower() for name in self.dataset.columns}
        types = infer_types(session.fetch, text, [column for column in columns if column.name.lower() not in declared])
        if pattern and not Path(pattern).is_file():
            options = f"{self._options()}, all_varchar = true, union_by_name = true, skip = 0"
            text = f"SELECT * FROM read_csv({string(pattern)}, {options})"
        fields = ", ".join(
            f"{exact_cast(column, types.get(column.name, 'VARCHAR'))} AS {column.sql}" for column in columns
        )
        return Query(session, f"SELECT {fields} FROM ({text})", inferred=True)

    def _header(self, file: Path) -> tuple[str, ...]:
        with (gzip.open if self.compression == "gzip" else open)(file, "rt", encoding="utf-8-sig", newline="") as text:
            try:
                fields = next(csv.reader(text, delimiter=self.delimiter), [])
            except (UnicodeDecodeError, csv.Error) as error:
                raise SqlpipeError(f"this is not UTF-8 delimited text: {error}", Place(str(file))) from error
        if not fields:
            raise SqlpipeError("the file has no header line", Place.at(str(file), 1))
        if not self.dataset.header:
            return tuple(self.dataset.columns) or tuple(f"column{index}" for index in range(len(fields)))
        return tuple(field.strip() for field in fields)

    def _options(self) -> str:
        return (
            f"delim = {string(self.delimiter)}, header = {self.dataset.header}, quote = '\"', escape = '\"', "
            "allow_quoted_nulls = false, hive_partitioning = false, "
            f"compression = {string(self.compression or 'none')}"
        )

    def _reader(self, header: tuple[str, ...], files: list[Path]) -> str:
        columns = ", ".join(f"{string(name)}: 'VARCHAR'" for name in header)
        options = f"{self._options()}, auto_detect = false, columns = {{{columns}}}"
        return f"SELECT * FROM read_csv({file_list(files)}, {options})"

    def copy_options(self) -> str:
        return f"FORMAT csv, HEADER {self.dataset.header}, DELIMITER {string(self.delimiter)}"


class Tsv(Csv):
    extension = ".tsv"
    default_delimiter = "\t"
