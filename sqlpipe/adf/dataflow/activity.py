"""The `dataflow` activity."""

import datetime as dt
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import InstanceOf

from sqlpipe.adf.dataflow import checking
from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.parameters import Given, names_in
from sqlpipe.adf.dataflow.program import Program
from sqlpipe.adf.dataflow.running.engine import Endpoint, Engine
from sqlpipe.adf.dataflow.running.sinks import Written, shown, write
from sqlpipe.adf.dataflow.sinks import REJECTED
from sqlpipe.adf.dataflow.texts import Script, Texts
from sqlpipe.connections.reader import Reader
from sqlpipe.runner.activities import Action, Portable, Statement
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import BadRow, Cancelled, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Leaf
from sqlpipe.sql.layout import laid_out

if TYPE_CHECKING:
    import pyarrow as pa


class Dataflow(Action):
    """Runs a Mapping Data Flow or a Power Query. The output has, by sink, its `rows_written`."""

    outputs = None

    script: Annotated[InstanceOf[Script], Leaf.SCRIPT]
    """A `.dfs` or `.pq` file in the project, or the script itself."""
    datasets: Annotated[Mapping[str, Dataset], Leaf.DATASETS] = {}
    """Datasets by the name of a source or sink; for one in a flowlet, `flowlet/name`."""
    parameters: dict[str, Any] = {}
    """The script's, by name. `step/name` passes an expression to the flowlet that a step calls."""
    flowlets: Annotated[dict[str, InstanceOf[Script]], Leaf.SCRIPT] = {}
    """Scripts, by name."""
    functions: Annotated[list[InstanceOf[Script]], Leaf.SCRIPT] = []
    """Scripts that are libraries of functions."""
    sinks: dict[Text, Text] = {}
    """For Power Query: by a query's name, the sink() statement that takes its rows."""
    sources: dict[Text, Text] = {}
    """For Power Query: by a dataset's name, the source() statement that says how it is read."""
    locale: Text = "en-US"
    """For Power Query: how text spells numbers and dates."""
    continue_on_error: bool = False
    """The other sinks are written before the activity fails."""
    engine: Literal["duckdb"] | None = None
    """On a Spark target, `duckdb` computes the flow on this machine."""

    @classmethod
    def problems(cls, tree: Mapping[str, Any]) -> Problems:
        return checking.problems(tree)

    def run(self, context: Context) -> dict[str, Any]:
        return {name: each.output for name, each in self.write(context).items()}

    def write(self, context: Context, *, counts_sources: bool = False) -> dict[str, Written]:
        try:
            return self._write(context, counts_sources=counts_sources)
        except BadRow:
            # Only reading all of a large file shows one. As in a retry, no sink repeats its rows.
            return self._write(context, counts_sources=counts_sources, mends=True)

    def _write(self, context: Context, *, counts_sources: bool, mends: bool = False) -> dict[str, Written]:
        written, failures = {}, Problems()
        with context.reader() as reader:
            engine = self._engine(reader, context, counts_sources=counts_sources, mends=mends)
            flow = self._flow(engine)
            for step in flow.sinks():
                try:
                    written[step.name] = write(flow.sink(step), flow, engine)
                except SqlpipeError as error:
                    if isinstance(error, Cancelled | BadRow) or not self.continue_on_error:
                        raise
                    failures.append(error)
            if failures:
                raise SqlpipeError("\n".join(map(str, failures)))
            for tidy in engine.afterwards:
                tidy()
        context.result.rows = sum(each.count for each in written.values() if each.rows is None)
        return written

    def overridden(self, parameters: Mapping[str, Any]) -> Self:
        """With values that a person gave, which stay what they are under `compat: adf` too."""
        known = {name.lower() for name in (*self.program.parameters, *self.parameters, *names_in(self.program))}
        if stray := next((name for name in parameters if name.lower() not in known), None):
            raise unknown("parameter", stray, [*self.program.parameters, *self.parameters])
        return self.model_copy(update={"parameters": self.parameters | {k: Given(v) for k, v in parameters.items()}})

    def steps(self) -> "pa.Table":
        import pyarrow as pa

        steps = ((name, step) for step in self.program.steps for name in step.outputs)
        rows = [{"step": name, "does": step.operation, "reads": ", ".join(step.inputs)} for name, step in steps]
        return pa.Table.from_pylist(rows)

    def preview(self, context: Context, step: str, limit: int) -> "pa.Table":
        """The first rows that leave a step. Nothing is written, moved or deleted."""
        with context.reader() as reader:
            engine = self._engine(reader, context)
            stream = (flow := self._flow(engine)).rows_of(step)
            sql = engine.query(f"{flow.query(stream)} LIMIT {limit}").sql
            with flow.blaming(stream), engine.near.run(sql) as batches:
                return batches.read_all()

    def statements(self, context: Context) -> Iterator[Statement]:
        return ((each.name, each.sql) for each in self.portable(context, as_tables=False))

    def portable(self, context: Context, *, as_tables: bool = True) -> Iterator[Portable]:
        from sqlpipe.adf.dataflow.running.showing import Showing

        with context.reader() as reader:
            showing = Showing(self._endpoints(), reader, context, as_tables=as_tables)
            flow = self._flow(showing)
            for sink in map(flow.sink, flow.sinks()):
                if sink.is_output or not sink.is_cache:
                    sql = laid_out(flow.query(sink.stream, shown(sink)))
                    yield Portable(f"{context.path}/{sink.name}", sql, showing.tables)

    @property
    def program(self) -> Program:
        return Texts.of(dict(self)).program()

    def passed(self) -> Mapping[str, Any]:
        return self.parameters

    def _endpoints(self) -> dict[str, Endpoint]:
        found, program = {name.lower(): each for name, each in self.datasets.items()}, self.program
        keys = {step.name: program.dataset_key(step) for step in program.steps}
        keys |= {name + REJECTED: key + REJECTED for name, key in keys.items()}
        return {name: found[key] for name, key in keys.items() if key in found}

    def _engine(self, reader: Reader, context: Context, *, counts_sources: bool = False, mends: bool = False) -> Engine:
        if self.engine or reader.connections.entries[TARGET].type != "spark":
            return Engine(self._endpoints(), reader, context, counts_sources=counts_sources, mends=mends)
        from sqlpipe.adf.dataflow.running.cluster import Cluster

        return Cluster(self._endpoints(), reader, context, counts_sources=counts_sources, mends=mends)

    def _flow(self, engine: Engine) -> Flow:
        run = engine.context.run
        return Flow(self.program, engine, run.now or dt.datetime.now(dt.UTC), self.passed())
