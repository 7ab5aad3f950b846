"""What `check` can say of a script that is on this machine, with none of the values that only a run has."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlpipe.adf import bindings
from sqlpipe.adf.hive import on_duckdb, script, spark_edits, syntax
from sqlpipe.adf.hive.activity import Hive
from sqlpipe.adf.hive.storage import Storage
from sqlpipe.connections.files import Files
from sqlpipe.connections.pool import connection_of
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import Problems, SqlpipeError
from sqlpipe.spec.expressions import Expression
from sqlpipe.spec.pipelines import Activity
from sqlpipe.spec.protocols import binding


def problems(activity: Activity, context: Context) -> Problems:
    found = Problems()
    if not (hive := _settings(activity)):
        return found
    files = _local_files(hive.storage, context)
    with found.gather(activity.place):
        storage, key = hive.located(files or context.workspace.connections.files(None))
        # One that is not there may be an earlier activity's to put there.
        if key and not (files and storage.path(key).is_file()):
            return found
        variables, is_on_spark = hive.values(), bool(hive.spark(context))
        for piece in script.pieces(hive.text(storage, key), key or f"the query of '{activity.name}'"):
            with found.gather():
                _check(piece, variables, storage, is_on_spark=is_on_spark)
    return found


def _settings(activity: Activity) -> Hive | None:
    """None if only a run can tell which script it is, or which names have values."""
    tree: dict[str, Any] = dict(activity.settings.tree)
    for key in ("defines", "variables"):
        if isinstance(given := tree.get(key), Mapping):
            tree[key] = {name: script.UNKNOWN if isinstance(each, Expression) else each for name, each in given.items()}
    for key in ("storage", "connection"):
        if isinstance(tree.get(key), Expression):
            tree[key] = tree[key].source
    with suppress(SqlpipeError):
        hive: Hive = activity.settings.spec.parse(tree)
        return hive
    return None


def _local_files(name: str, context: Context) -> Files | None:
    workspace, connections = context.workspace, context.workspace.connections
    entry = binding(name, connections.entries)
    if not (entry or workspace.outside.is_live):
        entry = bindings.sandbox(name, workspace.history.folder, "files")
    if entry and entry.type == "files" and not entry.asks_vault:
        with suppress(SqlpipeError):
            files = connection_of(entry, connections.folder, connections.secrets)
            return files if isinstance(files, Files) and not files.store else None
    return None


def _check(piece: script.Piece, variables: script.Variables, storage: Storage, *, is_on_spark: bool) -> None:
    if not (statement := script.read(piece, variables)):
        return
    with script.blaming(statement.text, statement.place):
        if is_on_spark:
            if script.UNKNOWN not in statement.text:
                list(spark_edits.edits_of(statement.tree, storage, is_here=False))
            return
        for node in statement.tree.iter_subtrees():
            if not (node.data in ("path", "create_table") and script.UNKNOWN in _spelled(node)):
                on_duckdb.require_built(node, storage)


def _spelled(node: syntax.Node) -> str:
    """A table's layout, or all of anything else."""
    own = on_duckdb.layout_parts(node) if node.data == "create_table" else [node]
    return "".join(token for each in own if each for token in syntax.tokens(each))
