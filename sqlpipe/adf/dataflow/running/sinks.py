"""Writes a sink of any kind."""

from dataclasses import dataclass
from typing import Any

from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.running import to_files, to_tables
from sqlpipe.adf.dataflow.running.engine import Engine
from sqlpipe.adf.dataflow.scope import CHANGE
from sqlpipe.adf.dataflow.sinks import Sink
from sqlpipe.adf.dataflow.streams import named
from sqlpipe.adf.stores import Store
from sqlpipe.spec.errors import Cancelled, SqlError, SqlpipeError

MAX_OUTPUT_ROWS = 50_000


@dataclass(frozen=True)
class Written:
    count: int
    sources: dict[str, int]
    """How many rows each of its sources gave, if they were counted."""
    rows: list[dict[str, Any]] | None = None
    """Those of a cache sink that writes to the activity's output."""

    @property
    def output(self) -> dict[str, Any]:
        if self.rows is None:
            return {"rows_written": self.count}
        return {"rows": self.rows, "first": next(iter(self.rows), None), "count": self.count}


def write(sink: Sink, flow: Flow, engine: Engine) -> Written:
    rows = None
    if (rejected := sink.rejected) and flow.look(rejected.stream, f"SELECT 1 FROM {rejected.stream.alias} LIMIT 1"):
        write(rejected, flow, engine)
    try:
        with flow.blaming(sink.stream):
            if sink.is_cache:
                # Now, so that it holds what was there before later sinks wrote.
                flow.keep(sink.stream)
                count, rows = engine.rows_kept[sink.stream], _output(sink, flow, engine) if sink.is_output else None
            elif isinstance(endpoint := engine.endpoint(sink.name, sink.settings), Store) and endpoint.format:
                count = to_files.write(sink, endpoint, flow, engine)
            else:
                count = to_tables.write(sink, endpoint, flow, engine)
    except SqlpipeError as error:
        if not isinstance(error, Cancelled | SqlError) and error.place is None:
            error.message = f"sink '{sink.name}': {error.message}"
        if sink.would_skip_errors and not isinstance(error, Cancelled):
            error.hint = (
                "errorHandlingOption: 'allErrors' skips no rows in sqlpipe. Split such rows off before the sink."
            )
        raise
    read = {
        each.name: engine.rows_kept.get(each, engine.rows_read.get(each.name))
        for each in sink.stream.lineage()
        if not each.inputs
    }
    return Written(count, {name: size for name, size in read.items() if size is not None}, rows)


def _output(sink: Sink, flow: Flow, engine: Engine) -> list[dict[str, Any]]:
    if engine.rows_kept[sink.stream] > MAX_OUTPUT_ROWS:
        hint = "Write the rows to a file or table, and read them with a lookup."
        raise SqlpipeError(
            f"the activity's output would have more than the limit of {MAX_OUTPUT_ROWS:,} rows", hint=hint
        )
    names = [each.name for each in sink.stream.fields]
    return [dict(zip(names, row, strict=True)) for row in engine.look(flow.query(sink.stream)) or ()]


def shown(sink: Sink) -> str:
    """For `compile`: its last SELECT, which says what is to be done with each row if alterRow has."""
    if not sink.stream.hidden:
        return sink.stream.select("*")
    items = named(sink.stream.fields)[1] + [f"{CHANGE} AS _change"] * (CHANGE in sink.stream.hidden)
    return sink.stream.select(", ".join(items))
