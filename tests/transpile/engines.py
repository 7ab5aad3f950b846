"""The same tables on DuckDB and on a real Postgres, each queried through the API."""

import math
from contextlib import contextmanager
from pathlib import Path

from conftest import Shop

import sqlpipe

HERE = Path(__file__).parent


def cases(name):
    """Each case of a data file, with the heading that it stands under."""
    heading = ""
    for line in (HERE / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("#"):
            heading = line.removeprefix("# ")
        elif line:
            yield heading, line


def two_targets(shop, postgres, **options):
    outputs = {"dev": {"type": "duckdb", "path": "warehouse.duckdb"}, "prod": postgres.profile | options}
    shop.write("profiles.yml", {"shop": {"target": "dev", "outputs": outputs}})


def load_tables(shop, postgres):
    tables = (HERE / "tables.sql").read_text(encoding="utf-8")
    shop.sql(tables)
    postgres.sql(tables)


@contextmanager
def both(folder, server):
    shop, postgres = Shop(folder), server.create_database()
    two_targets(shop, postgres)
    load_tables(shop, postgres)
    tables = (HERE / "tables.sql").read_text(encoding="utf-8")
    # In memory, so that each query need not open a file.
    shop.write("memory/profiles.yml", {"shop": {"outputs": {"dev": {"type": "duckdb"}}}})
    with sqlpipe.Project(folder / "memory") as duck, sqlpipe.Project(folder, "prod") as prod:
        duck.query(raw(tables))
        yield duck, prod
    postgres.drop()


def raw(sql):
    return f"{{% raw %}}{sql}{{% endraw %}}"


def rows(project, sql):
    table = project.query(raw(sql))
    return table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def same(got, want):
    """Equal, and of the same kind of type. Doubles may differ in their last digits."""
    if isinstance(want, list | tuple):
        return isinstance(got, list | tuple) and len(got) == len(want) and all(map(same, got, want))
    if isinstance(want, float) and isinstance(got, float):
        return math.isclose(got, want, rel_tol=1e-12, abs_tol=1e-13) or (math.isnan(got) and math.isnan(want))
    return type(got) is type(want) and got == want
