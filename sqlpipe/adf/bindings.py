"""The connection behind a linked service: one that the profile binds, a live one, or a sandbox."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator

from sqlpipe.connections.base import Database
from sqlpipe.connections.files import Files
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import as_text
from sqlpipe.spec.protocols import ConnectionEntry, binding


class ServiceName(str):
    """A linked service's name, with what a reference passes to it. Only a live one evaluates that."""

    parameters: Callable[[], Mapping[str, Any]]


def _as_service(value: Any) -> str:
    if not isinstance(name := as_text(value), str):
        raise ValueError("expected the name of a linked service")
    return name


ServiceField = Annotated[str, PlainValidator(_as_service)]


def live(name: str, context: Context) -> ConnectionEntry:
    """By the linked service's own settings."""
    return context.workspace.catalog.linked_service(name, name.parameters() if isinstance(name, ServiceName) else {})


def sandbox(name: str, state: Path, kind: str) -> ConnectionEntry:
    place = state / "sandbox" / (re.sub(r"[^\w -]", "_", name) + ".duckdb" * (kind == "duckdb"))
    return ConnectionEntry(name, kind, lambda: {"path": str(place)})


def is_sandbox(name: str, context: Context) -> bool:
    return context.workspace.connections.entries[name].place is None


def files_of(name: str, context: Context) -> Files:
    return context.workspace.connections.files(bound_as_files(name, context))


def database_of(name: str, context: Context) -> Database:
    return context.workspace.connections.database(bound_as_database(name, context))


def bound_as_files(name: str, context: Context) -> str:
    """The name of a linked service's connection, whose sandbox is a folder."""
    return _bound(name, context, "files")


def bound_as_database(name: str, context: Context) -> str:
    return _bound(name, context, "duckdb")


def _bound(name: str, context: Context, kind: str) -> str:
    workspace = context.workspace
    if entry := binding(name, workspace.connections.entries):
        return entry.name
    entry = live(name, context) if workspace.outside.is_live else sandbox(name, workspace.history.folder, kind)
    return workspace.connections.add(entry)
