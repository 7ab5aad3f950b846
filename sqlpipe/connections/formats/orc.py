"""ORC, through pyarrow."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import orc

from sqlpipe.connections.duckdb import BATCH_ROWS, DuckDBSession
from sqlpipe.connections.formats.arrow import STORED_AS, Converted, rescanned, storable
from sqlpipe.spec.errors import SqlpipeError

_STORED_AS = STORED_AS | {"TIMESTAMP_NS": "TIMESTAMP_NS"}
_TIMES = "pyarrow reads an ORC timestamp only between the years 1678 and 2261"
_STRIPE_BYTES = 2**24


class Orc(Converted):
    extension = ".orc"
    failures = (OSError, pa.ArrowException)

    def select(self, session: DuckDBSession, file: Path) -> str:
        def batches() -> Iterator[pa.RecordBatch]:
            with self.reading(file):
                yield from _batches(file)

        return rescanned(session, orc.ORCFile(str(file)).schema, batches)

    def save(self, session: DuckDBSession, sql: str, file: Path) -> int:
        rows = 0
        with (
            session.run(storable(session, sql, _STORED_AS)) as batches,
            orc.ORCWriter(str(file), compression="snappy", stripe_size=_STRIPE_BYTES) as writer,
        ):
            writer.write(batches.schema.empty_table())
            for batch in batches:
                for name, values in zip(batch.schema.names, batch.columns, strict=True):
                    _check_times(name, values)
                writer.write(pa.Table.from_batches([batch]))
                rows += batch.num_rows
        return rows


def _batches(file: Path) -> Iterator[pa.RecordBatch]:
    source = orc.ORCFile(str(file))
    if source.nrows <= BATCH_ROWS:
        yield from map(source.read_stripe, range(source.nstripes))
        return
    # Slow to import, but it alone reads less than a stripe, and DuckDB would hold several of those.
    from pyarrow import dataset

    yield from dataset.dataset(file, format="orc").to_batches(
        batch_size=BATCH_ROWS, batch_readahead=1, use_threads=False
    )


def _check_times(name: str, values: pa.Array) -> None:
    """Refuses what could be written and never read back."""
    if pa.types.is_timestamp(values.type):
        try:
            values.cast(pa.timestamp("ns", values.type.tz))
        except pa.ArrowInvalid as error:
            raise SqlpipeError(f"column '{name}': {_TIMES}", hint="Cast it to a date or to text.") from error
    elif pa.types.is_nested(values.type):
        for inner in values.flatten() if pa.types.is_struct(values.type) else [values.values]:
            _check_times(name, inner)
