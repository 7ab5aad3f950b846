"""HDInsightHive, which needs no binding."""

from sqlpipe.adf.hive import activity
from sqlpipe.adf.stores import files_of
from sqlpipe.connections.files import Files
from sqlpipe.runner.context import Context


class Hive(activity.Hive):
    def files(self, context: Context) -> Files:
        return files_of(self.storage, context)

    def spark(self, context: Context) -> str | None:
        entries, wanted = context.workspace.connections.entries, str(self.connection).lower()
        return next((name for name, each in entries.items() if name.lower() == wanted and each.type == "spark"), None)
