"""`sqlpipe copy`: one copy, or one for each table that a pattern matches."""

import glob
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from sqlpipe.connections.reader import Reader
from sqlpipe.runner.activities.data import Copy, keyed_as
from sqlpipe.runner.context import Context
from sqlpipe.runner.steps import Step, raise_for_failure, run_steps
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Problems, SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.tables import Table


def plan(
    source: Dataset, to: Dataset, options: Mapping[str, Any], reader: Reader, *, is_retry: bool = False
) -> dict[str, Copy]:
    """The copies by name. A destination that does not exist yet needs no mode."""
    problems, copies = Problems(), {}
    for name, (origin, destination) in _pairs(source, to, reader).items():
        with problems.gather():
            mode, options = options.get("mode"), keyed_as(options, destination, reader.connections)
            if not (mode or options.get("unique_key") or options.get("replace_by")):
                if not is_retry and _exists(destination, reader):
                    hint = "Say --mode append or --mode replace, or give --unique-key to merge by."
                    raise SqlpipeError(f"{destination.label} already exists", hint=hint)
                mode = "append" if options.get("cursor") or options.get("new_files") else "replace"
            copies[name] = Copy.parse({**options, "from": origin, "to": destination, "mode": mode})
            copies[name].as_write()
    problems.refuse()
    return copies


def run(copies: Mapping[str, Copy], context: Context) -> None:
    steps = [Step(name, "copy", None, {}, copy.run) for name, copy in copies.items()]
    raise_for_failure(run_steps(steps, context, context.workspace.threads).values(), context)


def _exists(dataset: Dataset, reader: Reader) -> bool:
    if service := reader.connections.service(dataset.connection):
        return service.exists(dataset, reader.control)
    if dataset.path:
        return bool(reader.connections.files(dataset.connection).match(dataset).files)
    with reader.connections.session(reader.connections.database(dataset.connection), reader.control) as session:
        return session.kind(session.find(session.database.table(dataset.table or ""))) is not None


def _pairs(source: Dataset, to: Dataset, reader: Reader) -> dict[str, tuple[Dataset, Dataset]]:
    if not (source.table and "*" in source.table):
        name = _name_of(source)
        return {"copy": (source, _within(to, name) if to.table and to.table.endswith("*") else to)}
    if service := reader.connections.service(source.connection):
        pattern, found = Table(source.table), list(map(Table, service.tables(reader.control)))
    else:
        database = reader.connections.database(source.connection)
        pattern = database.table(source.table)
        found = reader.session(database).tables(pattern.schema)
    tables = [
        table for table in found if fnmatchcase(table.name, pattern.name) and not table.name.startswith("_sqlpipe")
    ]
    if not tables:
        raise SqlpipeError(f"no table matches {source.label}")
    if to.path and not to.path.text.endswith("/"):
        raise SqlpipeError(
            f"{len(tables)} tables cannot all go to '{to.path.text}'", hint="End it with / for a folder."
        )
    pairs, taken = {}, dict[str, Table]()
    for table in tables:
        place = _within(to, table.name)
        # Engines, and some file systems, take names that differ only in case for one.
        if (other := taken.setdefault(place.label.lower(), table)) != table:
            hint = "Copy one of them by name, to another place."
            raise SqlpipeError(f"{other.label} and {table.label} would both go to {place.label}", hint=hint)
        pairs[table.name] = source.model_copy(update={"table": table.name if service else _spelled(table)}), place
    return pairs


def _name_of(source: Dataset) -> str:
    """That of its table, or of its file or folder up to the first dot."""
    if source.table:
        return Table.parse(source.table).name
    return source.path.text.rstrip("/").rpartition("/")[2].partition(".")[0] if source.path else "copy"


def _spelled(table: Table) -> str:
    return table.label if (table.name + (table.schema or "")).replace("_", "").isalnum() else str(table)


def _within(to: Dataset, name: str) -> Dataset:
    """The place of one table in a folder, or in a schema written as `raw` or `raw.*`."""
    if to.path:
        folder = f"{to.path.text}{name.replace('/', '_').lstrip('.') or '_'}/"
        return to.model_copy(update={"path": PathText(folder, glob.escape(folder))})
    schema = (to.table or "").removesuffix("*").removesuffix(".")
    return to.model_copy(update={"table": _spelled(Table(name, Table.parse(schema).name if schema else None))})
