"""Copy."""

import time
from collections.abc import Iterator
from typing import Any

from sqlpipe.adf import databases
from sqlpipe.adf.copying import to_collection, to_entities, to_files, to_table
from sqlpipe.adf.copying.settings import Settings
from sqlpipe.adf.copying.source import Source
from sqlpipe.adf.stores import MONGODB, ODATA, REST
from sqlpipe.connections import moving
from sqlpipe.connections.formats import Reject
from sqlpipe.runner.activities import Action, Statement
from sqlpipe.runner.context import Context


class Copy(Action, Settings):
    outputs = None

    def run(self, context: Context) -> dict[str, Any]:
        started = time.monotonic()
        with context.reader() as reader:
            source = Source(self, reader, context)
            output: dict[str, Any] = {"dataRead": sum(file.stat().st_size for file in source.files), "dataWritten": 0}
            output |= {"filesRead": len(source.files)} if source.place else {}
            output |= self._write(source)
        skipped = list(dict.fromkeys(source.rejects or ()))
        if "rowsCopied" in output:
            output["rowsRead"] = output["rowsCopied"] + len(skipped)
        if self.skip_bad_rows:
            output |= self._report(skipped, context)
        moving.remove(source.files if self.source.delete_after else ())
        context.result.rows, seconds = output.get("rowsCopied"), time.monotonic() - started
        return output | {
            "copyDuration": round(seconds),
            "throughput": round(output["dataRead"] / 1024 / seconds, 3),
            "errors": [],
            "executionDetails": [{"status": "Succeeded", "duration": round(seconds)}],
        }

    def _write(self, source: Source) -> dict[str, int]:
        if self.to.format == REST:
            from sqlpipe.adf.copying import to_rest

            return to_rest.write(source)
        writer = {ODATA: to_entities, MONGODB: to_collection}.get(
            self.to.dialect, to_files if self.to.format else to_table
        )
        counts: dict[str, int] = writer.write(source)
        return counts

    def _report(self, skipped: list[Reject], context: Context) -> dict[str, Any]:
        output: dict[str, Any] = {"rowsSkipped": len(skipped)}
        if skipped:
            context.control.notice(f"{len(skipped):,} rows were skipped, the first because {skipped[0].reason}")
        if skipped and self.log:
            lines = (("Warning", "TabularRowSkip", each.text, each.reason) for each in skipped)
            output["logFilePath"] = self.log.write(
                ("Level", "OperationName", "OperationItem", "Message"), lines, context
            )
        return output

    def statements(self, context: Context) -> Iterator[Statement]:
        if text := databases.text_of(self.source):
            yield context.path, databases.shown(text, self.source.dialect)
        if self.before:
            yield context.path, self.before
