"""Where a node's table is: dbt's names for it, or those that the project's own macros give."""

from collections.abc import Mapping
from typing import Any

from sqlpipe.dbt.context import Facts
from sqlpipe.dbt.library import default_schema
from sqlpipe.project import facts
from sqlpipe.project.functions import Vars
from sqlpipe.project.homes import Home
from sqlpipe.spec.expressions import Origin
from sqlpipe.spec.models import Node, StoredConfig
from sqlpipe.spec.tables import Table
from sqlpipe.sql import jinja
from sqlpipe.sql.templates import written


def table_of(node: Node, config: StoredConfig, home: Home, variables: Vars) -> Table:
    target = home.functions["target"]
    given = {"database": config.database, "schema": config.custom_schema, "alias": config.alias}
    chosen = {"database": config.database, "schema": default_schema(config.custom_schema, target)}
    chosen["alias"] = (config.alias or node.short_name).strip()
    for part in home.naming_macros:
        subject = Facts(lambda: facts.of(node, {}, home.naming))
        names = home.names({"var": variables.within(home.name).var, "execute": False})
        text = written(
            lambda part=part, names=names, subject=subject: names[f"generate_{part}_name"](given[part], subject),  # type: ignore[misc]
            Origin("", node.place),
            names,
            jinja.Manner(is_dbt=home.naming.is_dbt, is_dry=True),
        )
        chosen[part] = repr(text).strip()
    quoting = {**home.naming.quoting, **config.quoting}
    return as_stored(Table(chosen["alias"] or "", chosen["schema"], chosen["database"]), quoting, home)


def as_stored(table: Table, quoting: Mapping[str, Any], home: Home) -> Table:
    """Postgres keeps a name that is not quoted in lower case. The target's own database needs no naming."""
    naming = home.naming
    name, schema, database = (
        text.lower() if text and naming.dialect == "postgres" and quoting.get(part) is False else text
        for part, text in (("identifier", table.name), ("schema", table.schema), ("database", table.database))
    )
    if (database or "None").lower() in ("none", naming.database.lower()):
        # DuckDB cannot tell a schema from a database of the same name.
        is_ambiguous = naming.has_views_of_files and (schema or "").lower() == naming.database.lower()
        database = naming.database if is_ambiguous else None
    return Table(name or "", schema, database)
