"""A Spark session for a user's own script or notebook, which no other step shares."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError

if TYPE_CHECKING:
    from sqlpipe.connections.spark.database import Spark
    from sqlpipe.connections.spark.line import Line


def spark_of(name: str, context: Context) -> "Spark":
    connection = context.workspace.connections[name]
    if getattr(connection, "dialect", "") != "spark":
        raise SqlpipeError(f"connection '{name}' is not of type spark")
    return connection  # type: ignore[return-value]


@contextmanager
def own_line(spark: "Spark", context: Context, conf: Mapping[str, str] = {}) -> Iterator["Line"]:
    """In the connection's schema, whose own `conf` wins. Its end stops whatever it still runs on the cluster."""
    from sqlpipe.sql.spark_types import backticked

    control, schema = context.control, backticked(spark.schema)
    with closing(spark.open(control, as_it_comes=True)) as line:
        line.call(
            lambda: [line.spark.conf.set(*each) for each in conf.items() if each[0] not in spark.settings.conf], control
        )
        if spark.schema != "default":
            if not line.call(lambda: line.spark.catalog.databaseExists(schema), control):
                line.send(f"CREATE SCHEMA IF NOT EXISTS {schema}", control)
            line.send(f"USE SCHEMA {schema}", control)
        yield line
