"""HDInsightHive, which needs no binding."""

from sqlpipe.adf.bindings import files_of
from sqlpipe.adf.hive import activity
from sqlpipe.connections.files import Files
from sqlpipe.runner.context import Context
from sqlpipe.spec.protocols import binding


class Hive(activity.Hive):
    def files(self, context: Context) -> Files:
        return files_of(self.storage, context)

    def spark(self, context: Context) -> str | None:
        entry = binding(self.connection or "", context.workspace.connections.entries)
        return entry.name if entry and entry.type == "spark" else None
