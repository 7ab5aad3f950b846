"""For `compile`: sources as a person would write them in a model, with the columns that they really have."""

import re
from collections.abc import Mapping
from typing import Any

from sqlpipe.adf.dataflow.ground import Rows
from sqlpipe.adf.dataflow.running.engine import Endpoint, Engine
from sqlpipe.adf.dataflow.sources import Source
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.delimited import Marks
from sqlpipe.adf.files import Place
from sqlpipe.adf.stores import Store
from sqlpipe.connections.reader import Reader
from sqlpipe.runner.context import Context
from sqlpipe.spec.tables import Column, Columns, Table
from sqlpipe.sql.values import string


class Showing(Engine):
    prefix, keeps = "", False

    def __init__(self, datasets: Mapping[str, Endpoint], reader: Reader, context: Context, *, as_tables: bool) -> None:
        """`as_tables` is for a target that cannot read files: each source is then a table there."""
        super().__init__(datasets, reader, context)
        self._as_tables, self._real = as_tables, dict[str, str]()
        self.tables: dict[Table, Columns] = {}
        queries = " ".join(str(each.query or "") for each in datasets.values())
        self.reserved_names = [f'"{word}"' for word in re.findall(r"\w+", queries)]

    def read(self, source: Source) -> Rows | None:
        endpoint = self.endpoint(source.name, source.settings)
        try:
            real = super().read(source)
        except Mistake:
            if not source.declared:
                raise
            real = None
        if real is None or not real.columns:
            is_text = isinstance(endpoint, Store) and endpoint.format in ("csv", "excel")
            real = Rows(
                "", tuple(Column(name, "VARCHAR" if is_text else kind.sql) for name, kind in source.declared.items())
            )
        table = self._table(endpoint, source)
        if self._as_tables or not (shown := self._reader(endpoint, source, real)):
            self.tables[table], shown = real.columns, str(table)
        if real.relation:
            self._real[f"FROM {shown}"] = f"FROM {real.relation}"
        return real._replace(relation=shown)

    def _table(self, endpoint: Endpoint, source: Source) -> Table:
        database = self._database(endpoint) if endpoint.table and not endpoint.query else None
        if database and isinstance(endpoint, Store):
            return endpoint.table_in(database)
        return database.table(endpoint.table or "") if database else Table(source.name, "sources")

    def _reader(self, endpoint: Endpoint, source: Source, real: Rows) -> str:
        if endpoint.query:
            return real.relation if "_sqlpipe" not in real.relation else ""
        if not isinstance(endpoint, Store):
            return real.relation if endpoint.path else ""
        if endpoint.format not in ("csv", "json", "parquet"):
            return ""
        place, marks = Place.of(endpoint, self.context), Marks(endpoint)
        paths = [place.locate(each) for each in source.wildcards] or [place.path if endpoint.file else place.path / "*"]
        options = [f"[{', '.join(string(str(path)) for path in paths)}]" if len(paths) > 1 else string(str(paths[0]))]
        if endpoint.format == "csv":
            texts = {"delim": marks.delimiter, "quote": marks.quote, "nullstr": endpoint.null_value or ""}
            options += [f"header = {endpoint.header}".lower(), "all_varchar = true", f"skip = {endpoint.skip}"]
            options += [f"{name} = {string(text)}" for name, text in texts.items()]
            options += [f"names = [{', '.join(string(each.name) for each in real.columns)}]"] * (not endpoint.header)
        return f"read_{endpoint.format}({', '.join(options)})"

    def look(self, sql: str) -> list[tuple[Any, ...]] | None:
        for shown, real in self._real.items():
            sql = sql.replace(shown, real)
        return super().look(sql)
