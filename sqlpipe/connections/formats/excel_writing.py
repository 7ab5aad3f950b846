"""Writes a sheet. Whatever Excel has no exact number or date for goes into its cell as text."""

from pathlib import Path

import xlsxwriter

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats.excel_package import MAX_COLUMNS, MAX_ROWS
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.statements import subquery

MAX_CELL_CHARACTERS = 32_767
_DAY = 86_400_000_000
_EPOCH_SERIAL = 25_569


class _Exact(float):
    """xlsxwriter formats a number with 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def write(session: DuckDBSession, sql: str, file: Path, name: str, *, header: bool) -> int:
    columns = session.describe(sql)
    if len(columns) > MAX_COLUMNS:
        raise SqlpipeError(f"a sheet holds {MAX_COLUMNS:,} columns, and there are {len(columns):,}")
    fields = ", ".join(f"{_number(column)}, {_text(column)}" for column in columns)
    scratch = session.scratch_file().parent
    book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
    sheet = book.add_worksheet(name)
    styles = [book.add_format({"num_format": code}) if (code := _format(column)) else None for column in columns]

    def write_text(row: int, index: int, text: str) -> None:
        if len(text) > MAX_CELL_CHARACTERS // 2 and len(text.encode("utf-16-le")) > 2 * MAX_CELL_CHARACTERS:
            message = (
                f"column '{columns[index].name}' has text longer than the {MAX_CELL_CHARACTERS:,} characters of a cell"
            )
            raise SqlpipeError(f"{message}, in row {row + 1}")
        if text.startswith("<r>"):  # xlsxwriter would take it for markup of its own.
            sheet.write_rich_string(row, index, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, index, text)

    try:
        for index, column in enumerate(columns):
            sheet.set_column(index, index, min(max(len(column.name), len(_format(column)), 10) + 2, 60))
            if header:
                write_text(0, index, column.name)
        writers = [sheet.write_boolean if column.type == "BOOLEAN" else sheet.write_number for column in columns]
        is_double = [column.type in ("DOUBLE", "FLOAT") or types.family(column.type) == "time" for column in columns]
        row = int(header)
        with session.run(f"SELECT {fields} FROM {subquery(sql)}") as batches:
            for batch in batches:
                if row + batch.num_rows > MAX_ROWS:
                    raise SqlpipeError(
                        f"a sheet holds {MAX_ROWS:,} rows, and there are more", hint="Use CSV or Parquet."
                    )
                values = [array.to_pylist() for array in batch.columns]
                cells = list(
                    zip(range(len(columns)), values[::2], values[1::2], writers, styles, is_double, strict=True)
                )
                for offset in range(batch.num_rows):
                    for index, numbers, texts, write_number, style, needs_digits in cells:
                        if (number := numbers[offset]) is not None:
                            write_number(row, index, _Exact(number) if needs_digits else number, style)
                        elif (text := texts[offset]) is not None:
                            write_text(row, index, text)
                    row += 1
        if row > header and sheet.dim_rowmax != row - 1:
            # So that the sheet's stated size counts its last rows, which are all NULL.
            sheet.write_blank(row - 1, 0, None, book.add_format())
        book.close()
    finally:
        sheet._opt_close()
    return row - header


def _number(column: Column) -> str:
    """SQL for the number that stands for a value exactly, or NULL."""
    value = column.sql
    if column.type == "BOOLEAN":
        return value
    if column.type in ("DOUBLE", "FLOAT"):
        return f"if(abs({value}) BETWEEN 1e-307 AND 1e308 OR {value} = 0, {value}::VARCHAR::DOUBLE, NULL)"
    if digits := types.digits(column.type):
        is_short = f"strlen(trim(replace({value}::VARCHAR, '.', ''), '-0')) <= 15 AND abs({value}::DOUBLE) < 1e15"
        return f"{value}::DOUBLE" if sum(digits) <= 15 else f"if({is_short}, {value}::VARCHAR::DOUBLE, NULL)"
    if column.type == "TIME":
        return f"if(epoch_us({value}) % 1000 = 0 AND epoch_us({value}) < {_DAY}, epoch_us({value}) / {_DAY}, NULL)"
    if types.family(column.type) == "time":
        # Excel counts a 29 February 1900, and keeps milliseconds.
        is_held = f"try(epoch({value})) BETWEEN epoch(DATE '1905-01-01') AND epoch(TIMESTAMP '9999-12-31 23:59:59')"
        fraction = f"epoch_ns({value}) % 1000000" if column.type == "TIMESTAMP_NS" else f"epoch_us({value}) % 1000"
        return f"if({is_held}, if({fraction} = 0, epoch_us({value}) / {_DAY} + {_EPOCH_SERIAL}, NULL), NULL)"
    return "NULL"


def _text(column: Column) -> str:
    return f"if({_number(column)} IS NULL, {column.sql}::VARCHAR, NULL)"


def _format(column: Column) -> str:
    if digits := types.digits(column.type):
        return f"0.{'0' * min(digits[1], 15)}".rstrip(".")
    formats = {"DATE": "yyyy-mm-dd", "TIME": "hh:mm:ss"}
    return formats.get(column.type, "yyyy-mm-dd hh:mm:ss" if types.family(column.type) == "time" else "")
