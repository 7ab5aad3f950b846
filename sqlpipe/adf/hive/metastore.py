"""The tables and views that scripts on DuckDB have made. They are kept in the warehouse, beside managed tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.hive.storage import WAREHOUSE, Storage
from sqlpipe.adf.hive.tables import Layout, Table
from sqlpipe.connections import publishing
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import nearest

DEFAULT = "default"


class Metastore:
    def __init__(self, record: dict[str, Any], warehouse: str) -> None:
        self.databases: dict[str, str] = record.get("databases", {DEFAULT: warehouse})
        """The folder of each."""
        self.tables = {name: _table(each) for name, each in record.get("tables", {}).items()}

    def record(self) -> dict[str, Any]:
        return {"databases": self.databases, "tables": {name: asdict(each) for name, each in self.tables.items()}}

    def folder_of(self, database: str) -> str:
        if database not in self.databases:
            raise Mistake(f"unknown database '{database}'", nearest(database, self.databases))
        return self.databases[database]

    def find(self, name: str) -> Table:
        if name not in self.tables:
            raise Mistake(f"unknown table '{name}'", nearest(name, self.tables))
        return self.tables[name]

    def with_files(self, name: str) -> Table:
        if (table := self.find(name)).view:
            raise Mistake(f"'{name}' is a view")
        return table


@contextmanager
def opened(storage: Storage, control: Control) -> Iterator[Metastore]:
    """For one statement, whose changes are saved if it succeeds. Scripts side by side take turns."""
    warehouse = storage.key(WAREHOUSE)
    sidecar = publishing.sidecar_of(storage.path(f"{warehouse}/_metastore"), is_folder=True)
    with sidecar.locked(control):
        metastore = Metastore(sidecar.read(), warehouse)
        before = metastore.record() | {"databases": dict(metastore.databases)}
        yield metastore
        if (after := metastore.record()) != before:
            with Control().as_current():
                sidecar.save(after)


def _table(record: dict[str, Any]) -> Table:
    typed: dict[str, Any] = {
        key: {name: _type(kind) for name, kind in record[key].items()} for key in ("columns", "keys")
    }
    typed["layout"] = Layout(**record["layout"])
    return Table(**record | typed)


def _type(record: dict[str, Any]) -> Type:
    inner = tuple(map(_type, record["parts"]))
    return Type(record["name"], record["precision"], record["scale"], inner, tuple(record["names"]))
