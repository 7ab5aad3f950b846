"""Small models on Postgres: as written, transpiled, and under dbt-postgres."""

from functools import partial

import servers
import yaml

from benchmarks.environments import SQLPIPE, versions
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import remove, scaled, write
from benchmarks.projects import BASE_TABLE, dbt, every_model, layered_models, write_models
from benchmarks.targets import faster


@workload(2)
def postgres_500(folder):
    count, dbt_postgres = scaled(500), partial(dbt, adapter="dbt-postgres==1.11.0")
    with servers.running({}) as server:
        database = server.create_database()
        versions["PostgreSQL"] = database.sql("show server_version")[0][0].split()[0]
        output = database.profile | {"schema": "public", "threads": 4}
        write_models(folder, count)
        write(folder / "profiles.yml", yaml.safe_dump({"bench": {"target": "prod", "outputs": {"prod": output}}}))
        statements = "".join(f"create table {name} as {sql};\n" for name, sql in layered_models(count).items())
        script = write(folder / "floor.sql", statements)
        run(*dbt_postgres("parse"), cwd=folder)

        def contender(name, command, dialect="postgres", runs=None):
            def prepare():
                database.sql(f"drop schema public cascade; create schema public; {BASE_TABLE}; analyze base")
                write(folder / "sqlpipe.yml", f"dialect: {dialect}\n")
                remove(folder / ".sqlpipe")

            result = partial(
                database.sql, f"select count(*), sum(hashtext(m::text)) from {every_model(count, 'public')} m"
            )
            return Contender(name, command, folder, prepare, result, runs=runs)

        floor = contender("psql", [servers.binaries() / "psql", "-Xq", "-vON_ERROR_STOP=1", "-f", script, database.url])
        peers = [contender("dbt-postgres", dbt_postgres("run"), runs=1)]
        native, transpiled = (contender("sqlpipe", [SQLPIPE, "run"], dialect) for dialect in ("postgres", "duckdb"))
        yield (
            Row(f"{count} models on Postgres, in its dialect", native, floor, peers, [faster(5)], runs=2),
            Row(f"{count} models on Postgres, transpiled", transpiled, floor, peers, [faster(3)], runs=2),
        )
