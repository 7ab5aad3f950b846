"""An exported notebook, run on a Spark connection. Its Python runs on this machine, in a child process."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any

from sqlpipe.runner.notebooks import checking
from sqlpipe.runner.notebooks.jobs import Job
from sqlpipe.spec.errors import SqlpipeError

if TYPE_CHECKING:
    from sqlpipe.runner.context import Context

_SHOWN_CHARACTERS = 2000
_MAX_PRINTED = 2**30


def run_notebook(context: "Context", connection_name: str, file: Path, parameters: Mapping[str, Any]) -> str | None:
    """Gives its exit value. A relative `file` starts at the project's folder."""
    from sqlpipe.runner.spark_lines import own_line, spark_of
    from sqlpipe.sql.values import is_list

    project = context.workspace.catalog.folder
    database, file = spark_of(connection_name, context), (project / file).resolve()
    homes = ((project / getattr(database.settings, "code", ".")).resolve(), project.resolve(), file.parent)
    root = next(home for home in homes if file.is_relative_to(home))
    checking.check(file, root)
    given = {name: list(value) if is_list(value) else value for name, value in parameters.items()}
    with own_line(database, context) as line:
        # The child joins this session, so ending it ends whatever the child has started on the cluster.
        url = database.settings.remote
        url += f"{'/' * (url.count('/') < 3)};session_id={line.spark.session_id}"
        return _in_child(Job(url, root, file, given), context)


def _in_child(job: Job, context: "Context") -> str | None:
    from sqlpipe.runner import processes

    with TemporaryDirectory(prefix="sqlpipe-") as folder, TemporaryFile() as stdin, TemporaryFile() as printed:
        pickle.dump(job, stdin)
        stdin.seek(0)
        reply = Path(folder, "reply")
        status = processes.execute(job.command(reply), context, printed, printed, stdin=stdin, limit=_MAX_PRINTED)
        value, failure = job.outcome(reply, status)
        if failure:
            last = context.workspace.secrets.mask(processes.tail(printed)).strip()[-_SHOWN_CHARACTERS:]
            raise SqlpipeError(failure, hint=last and f"It printed:\n{last}".replace("\n", "\n  "))
        return value
