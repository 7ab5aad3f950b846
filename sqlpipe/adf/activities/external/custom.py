"""A Custom activity's command line, in a folder laid out as Azure Batch would have it."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import IO, Any

from sqlpipe.adf.activities.external.code import Code
from sqlpipe.adf.bindings import ServiceField
from sqlpipe.connections.programs import program_of
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.programs import MAX_OUTPUT_BYTES
from sqlpipe.runner.context import Context
from sqlpipe.runner.processes import execute, exit_failure, tail
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.json import dumps


class Custom(Action):
    connection: Text
    command: Text
    storage: ServiceField | None = None
    folder: Text | None = None
    properties: dict[Text, Any] = {}
    passes: dict[str, Any] = {}

    def run(self, context: Context) -> dict[str, Any]:
        connection = context.workspace.connections[self.connection]
        command = [*program_of(connection, "shell"), "-c", self.command]
        with Code.of(self.storage, connection, context) as code, TemporaryFile() as stdout, TemporaryFile() as stderr:
            folder = Path(mkdtemp(dir=code.scratch))
            self._lay_out(folder, code, context.result.name)
            env = connection.settings.env | {"AZ_BATCH_TASK_WORKING_DIR": str(folder)}
            status = execute(command, context, stdout, stderr, env=env, folder=folder, limit=MAX_OUTPUT_BYTES)
            output = {"exitcode": status, "outputs": _kept({"stdout": stdout, "stderr": stderr}, context)}
            if status:
                context.result.output = output
                raise exit_failure("the command", status, [tail(stderr) or tail(stdout)], context)
            return output | _returned(folder / "outputs.json")

    def _lay_out(self, folder: Path, code: Code, name: str) -> None:
        # ADF flattens the folder.
        for file in code.files(self.folder) if self.folder else ():
            if (copy := folder / Path(file).name).exists():
                raise SqlpipeError(f"'{self.folder}' has two files named {copy.name}, and they must share one folder")
            shutil.copyfile(file, copy).chmod(0o700)
        own = {"command": self.command, "folderPath": self.folder, "extendedProperties": self.properties}
        (folder / "activity.json").write_text(dumps({"name": name, "type": "Custom", "typeProperties": own}), "utf-8")
        for key in ("linkedServices", "datasets"):
            (folder / f"{key}.json").write_text(dumps(self.passes.get(key, [])), "utf-8")


def _kept(streams: dict[str, IO[bytes]], context: Context) -> list[str]:
    """The paths of what it printed, among the run's files. A secure step keeps nothing."""
    if not (spool := context.spool_file):
        return []
    spool.parent.mkdir(parents=True, exist_ok=True)
    files = {spool.with_suffix(f".{name}.txt"): stream for name, stream in streams.items()}
    for file, stream in files.items():
        stream.seek(0)
        file.write_text(context.workspace.secrets.mask(stream.read().decode(errors="replace")), "utf-8")
    return list(map(str, files))


def _returned(file: Path) -> dict[str, Any]:
    try:
        return {"customOutput": json.loads(file.read_bytes())} if file.exists() else {}
    except (ValueError, RecursionError) as error:
        raise SqlpipeError(f"the command's outputs.json is not JSON: {error}") from None
