"""The page of docs/reference/ that lists the functions of each language."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from sqlpipe.adf.dataflow.expressions import functions as flow
from sqlpipe.adf.expressions import functions as pipeline
from sqlpipe.adf.hive import functions as hive
from sqlpipe.adf.hive.generators import GENERATORS
from sqlpipe.adf.powerquery import functions as power_query
from sqlpipe.adf.powerquery import tables
from sqlpipe.connections.tsql import functions as tsql
from sqlpipe.sql import transpile
from tools.markdown import code, page, table

_TOPICS = (
    "[Dialects](../dialects.md), [ADF expressions](../adf-expressions.md), "
    "[Data flow expressions](../dataflow-expressions.md), [Power Query](../power-query.md), [T-SQL](../t-sql.md) and "
    "[Hive](../hive-and-notebooks.md)"
)


def _families(families: Iterable[tuple[str, Iterable[str]]]) -> str:
    rows = ((family, code(*sorted(set(names), key=str.lower))) for family, names in families)
    return table(("Family", "Functions"), rows)


def _family(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2].title()


def _power_query() -> Iterable[tuple[str, list[str]]]:
    families = defaultdict[str, list[str]](list)
    for name in sorted({*tables.STEPS, *tables.OF_TABLES, *power_query.FUNCTIONS}):
        family, dot, own = name.rpartition(".")
        families[code(family + dot) or "Constructors"].append(own)
    return families.items()


def _transpiled() -> str:
    """A name that starts with an underscore is one of the transpiler's own."""
    dialects = (each.name for each in iter_modules(transpile.__path__) if each.ispkg)
    targets = [import_module(f"{transpile.__name__}.{dialect}").TARGET for dialect in dialects]
    groups = defaultdict[tuple[str, ...], list[str]](list)
    names = {name for target in targets for name in target.rules if isinstance(name, str)}
    for name in sorted(name for name in names if name.isidentifier() and name[0] != "_"):
        groups[tuple(target.title for target in targets if name in target.rules)].append(name)
    ordered = sorted(groups.items(), key=lambda group: (-len(group[0]), group[0]))
    return table(("Written for", "Functions"), ((", ".join(titles), code(*names)) for titles, names in ordered))


def _parts() -> Iterator[str]:
    yield "## DuckDB's SQL on other targets"
    yield "Each has its main name here. Some forms of one may be refused, and a few others are rewritten into these."
    yield _transpiled()
    yield "## ADF's pipeline expressions"
    yield _families((_family(each), (row.name for row in each.FUNCTIONS)) for each in pipeline._FAMILIES)
    yield "## Data flow expressions"
    modules = (import_module(f"{flow.__name__}.{name}") for name in flow._MODULES.split())
    yield _families(
        (_family(each), (name for row in each.FUNCTIONS for name in row.names.split() if name.isidentifier()))
        for each in modules
    )
    yield "## Power Query"
    yield _families(_power_query())
    yield "## T-SQL on DuckDB and Postgres"
    scalars = (tsql.strings, tsql.numbers, tsql.dates, tsql.logic, tsql.json, tsql.system, tsql.tables)
    sets = {"Aggregates": tsql.aggregates.AGGREGATES, "Windows": tsql.aggregates.WINDOWS}
    yield _families([*((_family(each), each.TABLE) for each in scalars), *sets.items()])
    yield "## Hive on DuckDB"
    yield _families([("Values", filter(str.isidentifier, hive.table())), ("Generators", GENERATORS)])


def files() -> dict[str, str]:
    return {"functions.md": page("Functions", _TOPICS, _parts())}
