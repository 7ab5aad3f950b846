"""A MongoDB dataset: on the service, or on a database whose table stands in for it."""

from typing import TYPE_CHECKING, Any

from sqlpipe.adf import databases
from sqlpipe.adf.copying.mappings import Mapped
from sqlpipe.adf.stores import Store
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.runner.context import Context
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.json import path_steps

if TYPE_CHECKING:
    from sqlpipe.connections.services import Service

_WRAPPERS = ("$oid", "$date", "$numberDecimal", "$numberLong", "$numberInt", "$numberDouble")


def found(service: "Service", dataset: Dataset, store: Store, reader: Reader) -> Query | None:
    from sqlpipe.connections.mongodb import filters
    from sqlpipe.connections.mongodb.service import MongoDB

    if not isinstance(service, MongoDB):
        raise SqlpipeError(f"'{service.name}' is a MongoDB linked service, and its connection is of another type")
    methods = {name: value for name, value in store.cursor_methods.items() if value not in (None, "")}
    options: dict[str, Any] = {name: int(methods[name]) for name in ("skip", "limit") if name in methods}
    for name, argument in (("project", "projection"), ("sort", "sort")):
        if document := filters.document(methods.get(name), name):
            options[argument] = document
    return service.find(dataset, reader.engine(), None, **options)


def standing_in(store: Store, reader: Reader, context: Context) -> Query:
    if (store.filter or "").strip() not in ("", "{}") or store.cursor_methods:
        hint = f"Bind '{store.connection}' to a mongodb connection in profiles.yml."
        raise SqlpipeError("a table cannot stand in for a collection that has a filter or cursor methods", hint=hint)
    return databases.rows(store, reader, context)


def unwrapped(mapped: Mapped) -> Mapped:
    """ADF maps `$._id.$oid`, since it sees Extended JSON. Here a top-level field is its value already."""

    def path(text: str | None) -> str | None:
        steps = path_steps(text or "")
        is_wrapped = len(steps) == 2 and steps[1] in _WRAPPERS and (text or "").startswith("$")
        return f"$['{steps[0]}']" if is_wrapped else text

    pairs = tuple(pair.model_copy(update={"path": path(pair.path)}) for pair in mapped.columns)
    return mapped.model_copy(update={"columns": pairs})
