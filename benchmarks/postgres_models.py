"""500 small models on Postgres: as written, transpiled, and under dbt-postgres. Give a count to build fewer."""

import sys

import yaml
from harness import BASE_TABLE, ROOT, SQLPIPE, Contender, compare, layered_models, once, peer, remove, scratch, write

sys.path.insert(0, str(ROOT / "tests"))
import servers

THREADS = 4


def main(count: int, runs: int) -> None:
    dbt = peer("dbt-postgres", "dbt-postgres", "dbt-core<1.12") / "dbt"
    models = layered_models(count)
    with servers.running({}) as server, scratch() as folder:
        database = server.create_database()
        for name, sql in models.items():
            write(folder / "models" / f"{name}.sql", sql)
        output = database.profile | {"schema": "public", "threads": THREADS}
        write(folder / "profiles.yml", yaml.safe_dump({"bench": {"target": "prod", "outputs": {"prod": output}}}))
        write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
        selects = {
            name: sql.partition("\n")[2].replace("{{ ref('", "").replace("') }}", "") for name, sql in models.items()
        }
        script = write(
            folder / "floor.sql", "".join(f"create table {name} as {sql};\n" for name, sql in selects.items())
        )

        def contender(name: str, *command: object, dialect: str = "postgres") -> Contender:
            def prepare() -> None:
                database.sql(f"drop schema public cascade; create schema public; {BASE_TABLE}; analyze base")
                write(folder / "sqlpipe.yml", f"dialect: {dialect}\n")
                remove(folder / ".sqlpipe")

            def result() -> object:
                return database.sql(f"select count(*), sum(id * amount) from m{count - 1}")

            return Contender(name, command, folder, prepare, result)

        once(contender("dbt's parse cache", dbt, "parse"))
        medians = compare(
            f"{count} models on Postgres",
            contender(
                "floor: psql", servers.binaries() / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script, database.url
            ),
            contender("sqlpipe, in Postgres's dialect", SQLPIPE, "run"),
            contender("sqlpipe, transpiled", SQLPIPE, "run", dialect="duckdb"),
            contender("dbt-postgres", dbt, "run"),
            runs=runs,
            warm_up=False,
        )
    *_, native, transpiled, peers = (measure.seconds for measure in medians.values())
    print(f"  faster than dbt-postgres: {peers / native:.1f}x as written, {peers / transpiled:.1f}x transpiled")


if __name__ == "__main__":
    given = list(map(int, sys.argv[1:]))
    main(*given, *(500, 3)[len(given) :])
