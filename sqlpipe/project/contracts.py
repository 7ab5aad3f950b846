"""A model's contract, from its YAML."""

import re
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from sqlpipe.project.properties import Described
from sqlpipe.spec.base import Keys, Spec, Text, Texts
from sqlpipe.spec.contracts import Constraint, Contract
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown, unsupported
from sqlpipe.spec.models import ModelConfig

_OLDER_FOREIGN_KEY = re.compile(r"\s*(?P<to>.+?)\s*(?:\((?P<columns>[^()]*)\))?\s*", re.DOTALL)


class _Entry(Spec):
    inert_keys: ClassVar[Keys] = ("warn_unenforced", "warn_unsupported")

    type: Literal["not_null", "unique", "primary_key", "foreign_key", "check"]
    """What it checks."""
    name: Text = ""
    """Its name in the database."""
    expression: Text = ""
    """The SQL of a `check`."""
    columns: Texts = ()
    """Which columns, if it is not written under one."""
    to: Text = ""
    """What a `foreign_key` points to, as in `ref('customers')`."""
    to_columns: Texts = ()
    """The columns that a `foreign_key` points to."""


def read(
    config: ModelConfig,
    described: Described | None,
    dialect: str,
    render: Callable[[Any, Place], Any],
    node_named: Callable[[str, Place], str],
) -> Contract | None:
    """`node_named` takes the text of a ref() or source() call."""
    if not config.contract.enforced or config.materialized == "ephemeral":
        return None
    if not (described and described.entry.columns):
        raise SqlpipeError("a contract needs its columns", hint="List each, with its 'data_type', in the model's YAML.")
    if config.materialized == "incremental" and config.on_schema_change not in ("append_new_columns", "fail"):
        raise SqlpipeError("an incremental model with a contract needs on_schema_change 'append_new_columns' or 'fail'")
    entry, place, problems = described.entry, described.place, Problems()
    written: list[tuple[Any, Place, tuple[str, ...]]] = []
    for index, column in enumerate(entry.columns):
        spot = place / "columns" / index
        if not column.data_type:
            problems.add(f"the column '{column.name}' has no 'data_type', which a contract needs", spot)
        written += ((tree, spot / "constraints" / at, (column.name,)) for at, tree in enumerate(column.constraints))
    written += ((tree, place / "constraints" / at, ()) for at, tree in enumerate(entry.constraints))
    names, constraints, parents = [column.name for column in entry.columns], [], []
    for tree, spot, own in written:
        with problems.gather(spot):
            if isinstance(tree, dict) and tree.get("type") == "custom":
                raise unsupported("a 'custom' constraint", spot, "Use a 'check', or a post-hook.")
            given = _Entry.parse(tree, spot)
            given = given.model_copy(update={"expression": str(render(given.expression, spot / "expression"))})
            parents.append(node_named(given.to, spot) if given.to else "")
            constraints += _constraints(given, own or given.columns, parents[-1])
            if stray := [name for name in given.columns if name.lower() not in map(str.lower, names)]:
                raise unknown("column", stray[0], names, spot / "columns")
    if sum(each.type == "primary_key" for each in constraints) > 1:
        problems.add("a model has one primary key", place, "Name its columns in the model's own 'constraints'.")
    problems.refuse()
    types = (str(render(column.data_type, place / "columns")) for column in entry.columns)
    return Contract(tuple(zip(names, types, strict=True)), tuple(constraints), dialect, frozenset(parents) - {""})


def _constraints(given: _Entry, columns: tuple[str, ...], to: str) -> list[Constraint]:
    if given.type == "check":
        if not given.expression:
            raise SqlpipeError("a check needs an 'expression'")
        return [Constraint("check", columns, given.expression, name=given.name)]
    if not columns:
        raise SqlpipeError(f"a model's {given.type} constraint needs 'columns'")
    if given.type == "not_null":
        return [Constraint("not_null", (column,)) for column in columns]
    to_columns = given.to_columns
    if given.type == "foreign_key" and not to:
        if not (older := _OLDER_FOREIGN_KEY.fullmatch(given.expression)):
            raise SqlpipeError("a foreign key needs 'to' and 'to_columns'")
        to, to_columns = older["to"], tuple(re.findall(r'[^,\s"]+', older["columns"] or ""))
    return [Constraint(given.type, columns, to=to, to_columns=to_columns, name=given.name)]
