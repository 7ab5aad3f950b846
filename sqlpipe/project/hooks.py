"""What runs around a model or a seed: its hooks, header, indexes, comments and grants; and around a whole build."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlpipe.connections.answers import runs_alone
from sqlpipe.connections.reader import Reader
from sqlpipe.load.state import digest
from sqlpipe.project import facts, footprints
from sqlpipe.project.configs import Setting
from sqlpipe.project.functions import Vars
from sqlpipe.project.homes import Home
from sqlpipe.project.relations import Relations
from sqlpipe.project.sql_files import SqlFile
from sqlpipe.spec.base import Spec, Text, Texts
from sqlpipe.spec.errors import Place, unsupported
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.hooks import Hook, Operation
from sqlpipe.spec.models import Node
from sqlpipe.spec.runs import StepResult
from sqlpipe.spec.tables import Table, find_column, quote
from sqlpipe.sql.values import string

KEYS = ("pre-hook", "post-hook", "sql_header", "indexes", "persist_docs", "grants")
_WRAPPED = re.compile(r"""\s*\{\{-?\s*(?:before_begin|after_commit)\(\s*(["'])(.*)\1\s*\)\s*-?\}\}\s*""", re.DOTALL)

_PLAIN = {"tsql": "SQL Server", "spark": "Spark"}
"""Targets with no indexes, comments or grants of sqlpipe's making."""


class _Written(Spec):
    inert_keys = ("index",)

    sql: Text = ""
    transaction: bool = True


class Index(Spec):
    columns: Texts
    unique: bool = False
    type: Text | None = None


def _written(tree: Any, place: Place) -> Iterator[_Written]:
    for each in tree if isinstance(tree, list) else [tree] if tree else []:
        if isinstance(each, str) and each.startswith('{"'):
            with suppress(ValueError):
                each = json.loads(each)
        if isinstance(each, str) and (wrapped := _WRAPPED.fullmatch(each)):
            each = {"sql": wrapped[2], "transaction": False}
        yield _Written.parse(each if isinstance(each, dict) else {"sql": each}, place)


def read(
    owner: SqlFile, table: Table, settings: Sequence[Setting], variables: Vars, relations: Relations
) -> tuple[list[Hook], dict[str, Place]]:
    """A node's hooks, and the nodes that they refer to."""
    headers = [setting for setting in settings if setting[0] == "sql_header"][-1:]
    hooks, parents = list[Hook](), dict[str, Place]()
    for key, tree, place in (*(setting for setting in settings if setting[0].endswith("hook")), *headers):
        for each in _written(tree, place):
            file = SqlFile.of(owner.name, owner.folders, owner.home, each.sql, place, owner.kind)
            if (needs := file.needs(variables, table)).error:
                raise needs.error
            parents |= needs.parents
            render = relations.renderer(partial(file.render, variables, table), inlines=True)
            is_inside = each.transaction and not runs_alone(each.sql, relations.naming.dialect)
            hooks.append(Hook(render, key.startswith("post"), is_inside))
    return hooks, parents


def finishing(node: Node, descriptions: Mapping[str, str], dialect: str) -> list[Hook]:
    """The hooks that `indexes`, `persist_docs` and `grants` come to."""
    table, config, kind = node.table, node.config, "TABLE" if node.write else "VIEW"
    steps: list[Callable[[], Iterator[str]]] = []
    for key in ("indexes", "persist_docs", "grants") if table and not node.elsewhere else ():
        wanted = config.get(key)
        if wanted and dialect in _PLAIN and (key != "persist_docs" or any(wanted.values())):
            raise unsupported(f"'{key}' on {_PLAIN[dialect]}", node.place, "Use a post-hook.")
        assert table is not None
        if wanted and key == "indexes" and node.write:
            steps.append(partial(_indexes, table, [Index.parse(each, node.place) for each in wanted], dialect))
        elif wanted and key == "persist_docs":
            own = descriptions.get("", "") if wanted.get("relation") else ""
            steps.append(partial(_comments, table, kind, own, descriptions if wanted.get("columns") else {}))
        elif wanted and key == "grants" and dialect == "postgres":
            steps.append(partial(_grants, table, wanted))
    return [Hook(partial(_script, step), is_after=True, dialect=dialect) for step in steps]


def _script(statements: Callable[[], Iterator[str]], *, incremental: bool = False) -> SqlText:
    return SqlText(";\n".join(statements()))


def _indexes(table: Table, indexes: Sequence[Index], dialect: str) -> Iterator[str]:
    for index in indexes:
        name = quote(f"{table.name[:30]}_{digest(table.label, index.model_dump())[:16]}")
        method = f" USING {index.type}" if index.type and dialect == "postgres" else ""
        columns = ", ".join(index.columns)
        yield f"CREATE {'UNIQUE ' * index.unique}INDEX IF NOT EXISTS {name} ON {table}{method} ({columns})"


def _comments(table: Table, kind: str, own: str, of_columns: Mapping[str, str]) -> Iterator[str]:
    if own:
        yield f"COMMENT ON {kind} {table} IS {string(own)}"
    columns = (of_columns and Reader.active().target.columns(table)) or ()
    for name, text in of_columns.items():
        if name and text and (column := find_column(columns, name)):
            yield f"COMMENT ON COLUMN {table}.{column.sql} IS {string(text)}"


def _grants(table: Table, wanted: Mapping[str, Any]) -> Iterator[str]:
    """As in dbt, whoever is not named loses the privileges that they had."""
    holders = Reader.active().target.fetch(
        "SELECT DISTINCT grantee::text FROM information_schema.role_table_grants WHERE grantee <> current_role "
        f"AND table_schema = {string(table.schema or '')} AND table_name = {string(table.name)}"
    )
    yield from (f"REVOKE ALL ON {table} FROM {name if name == 'PUBLIC' else quote(name)}" for (name,) in holders)
    for privilege, grantees in wanted.items():
        if names := [grantees] if isinstance(grantees, str) else grantees:
            yield f"GRANT {privilege} ON {table} TO {', '.join(names)}"


def operations(homes: Sequence[Home], schema: str, variables: Vars, relations: Relations) -> Iterator[Operation]:
    """Those of packages come first."""
    for home in (*homes[1:], homes[0]):
        for document in home.layout.documents:
            for key in ("on-run-start", "on-run-end"):
                for index, each in enumerate(_written((document.tree or {}).get(key), document.place / key)):
                    name, place = f"{home.name}-{key}-{index}", document.place / key / index
                    file = SqlFile.of(name, (), home, each.sql, place, "operation")
                    render = partial(_render_operation, file, Table(name, schema), variables, relations)
                    yield Operation(name, place, render, key == "on-run-end", footprints.of(each.sql, home, variables))


def _render_operation(
    file: SqlFile, this: Table, variables: Vars, relations: Relations, results: Mapping[str, StepResult]
) -> SqlText:
    nodes, naming = relations.nodes, relations.naming
    ran = [(nodes[name], result) for name, result in results.items() if name in nodes]
    stored = (node.table for node, result in ran if node.table and result.status.is_good)
    homes = list(dict.fromkeys((table.database or naming.database, table.schema) for table in stored))
    more = {
        "results": [_result(result) | {"node": facts.of(node, nodes, naming)} for node, result in ran],
        "schemas": list(dict.fromkeys(schema for _, schema in homes)),
        "database_schemas": homes,
    }
    return relations.renderer(partial(file.render, variables, this), inlines=True)(scope=more)


def _result(result: StepResult) -> dict[str, Any]:
    return {
        "status": result.dbt_status,
        "execution_time": result.duration,
        "message": result.error or "OK",
        "failures": result.failures,
        "adapter_response": {"rows_affected": result.rows},
        "thread_id": "main",
        "timing": [],
    }
