"""The page of docs/reference/ that lists the functions of each language."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType

from sqlpipe.adf.dataflow.expressions import functions as flow
from sqlpipe.adf.expressions import functions as pipeline
from sqlpipe.adf.powerquery import functions as power_query
from sqlpipe.adf.powerquery import tables
from sqlpipe.connections.tsql import functions as tsql
from tools.markdown import code, page, table

_TOPICS = (
    "[ADF expressions](../adf-expressions.md), [Data flow expressions](../dataflow-expressions.md), "
    "[Power Query](../power-query.md) and [T-SQL](../t-sql.md)"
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


def _parts() -> Iterator[str]:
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


def files() -> dict[str, str]:
    return {"functions.md": page("Functions", _TOPICS, _parts())}
