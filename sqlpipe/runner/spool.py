"""A lookup's rows. Few are kept as they are; many go to a file, and are read as they are needed."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.connections import streams
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.secrets import Secrets

if TYPE_CHECKING:
    import pyarrow as pa

Row = dict[str, Any]
_FEW_ROWS = 100
_CHUNK = 2048


class Spool(Sequence[Row]):
    """Rows in an Arrow file, in batches of one size so that any row can be found."""

    def __init__(self, file: Path, length: int) -> None:
        self.file, self.length = file, length
        self._last: tuple[int, list[Row]] = (-1, [])

    def __len__(self) -> int:
        return self.length

    def _chunk(self, number: int) -> list[Row]:
        import pyarrow as pa

        last = self._last
        if last[0] != number:
            try:
                with pa.OSFile(str(self.file)) as file:
                    last = self._last = (number, _rows(pa.ipc.open_file(file).get_batch(number)))
            except FileNotFoundError:
                raise SqlpipeError(f"the rows of a lookup are gone from {self.file}", hint="Start a new run.") from None
        return last[1]

    def __getitem__(self, index: Any) -> Any:
        position = range(self.length)[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        return self._chunk(position // _CHUNK)[position % _CHUNK]

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(map(self._chunk, range(-(-self.length // _CHUNK))))


def _rows(batch: "pa.RecordBatch") -> list[Row]:
    names = batch.schema.names
    return [dict(zip(names, row, strict=True)) for row in streams.python_rows(batch)]


def keep(batches: "pa.RecordBatchReader", file: Path | None, secrets: Secrets) -> Sequence[Row]:
    """Every row of the stream. With no `file`, or a secret among them, they stay in memory."""
    import pyarrow as pa

    names = batches.schema.names
    if twice := [name for name in names if names.count(name) > 1]:
        raise SqlpipeError(f"the rows have two columns named '{twice[0]}'", hint="Give one of them an alias.")
    chunks = (table.combine_chunks().to_batches()[0] for table in streams.rechunk(batches, _CHUNK))
    chunk, length = next(chunks, None), 0
    if chunk and file and chunk.num_rows > _FEW_ROWS:
        file.parent.mkdir(parents=True, exist_ok=True)
        with pa.ipc.new_file(str(file), batches.schema) as writer:
            while chunk and not secrets.may_occur_in(
                filter(None, (data for column in chunk.columns for data in column.buffers()))
            ):
                writer.write_batch(chunk)
                length += chunk.num_rows
                chunk = next(chunks, None)
        if chunk is None:
            return Spool(file, length)
    rows = list(Spool(file, length)) if file and length else []
    return rows + [row for batch in chain([chunk] if chunk else [], chunks) for row in _rows(batch)]
