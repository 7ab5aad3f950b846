"""The Python API. It wires the parts together, and the command line is a layer over it."""

import datetime as dt
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.scripts import Script
from sqlpipe.project import functions, inspection, profiles, settings, yaml
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.preflight import Preflight
from sqlpipe.project.trees import Trees
from sqlpipe.runner import builds, preview, retries
from sqlpipe.runner.context import Outside, Workspace
from sqlpipe.runner.history import History
from sqlpipe.runner.runs import Runner, in_background
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Refused, SqlpipeError, refusing, unknown, unsupported
from sqlpipe.spec.runs import Listener, Run
from sqlpipe.spec.secrets import Secrets
from sqlpipe.sql.file_names import with_datasets
from sqlpipe.sql.lexer import DIALECTS
from sqlpipe.sql.locate import located

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.load.checkpoints import Entry
    from sqlpipe.runner.diff import Difference

Selectors = str | Sequence[str] | None
Values = Mapping[str, Any] | None


@dataclass(frozen=True)
class _Call:
    """One call's view of the project's files, as they are at that moment."""

    catalog: ProjectCatalog
    workspace: Workspace
    preflight: Preflight
    runner: Runner

    def reader(self) -> Reader:
        return Reader(self.workspace.connections, Control(lambda text: self.workspace.listener.notice("", text)))


class Project:
    """A project folder and one of its targets.

    Bad input raises `Refused`, with nothing run. A run that fails is returned, with its `status` and `error`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] = ".",
        target: str | None = None,
        *,
        profiles_dir: str | os.PathLike[str] | None = None,
        now: dt.datetime | None = None,
        threads: int | None = None,
        listener: Listener | None = None,
        stub_external: bool = False,
        debug: bool = False,
    ) -> None:
        self._export, self._is_stubbed, self.secrets = Path(path).resolve(), stub_external, Secrets()
        self.folder = self._export.parent if self._export.is_file() else self._export
        self.now = now and (now.astimezone(dt.UTC) if now.tzinfo else now.replace(tzinfo=dt.UTC))
        self._threads, self._listener, self._debug = threads, listener or Listener(), debug
        self._trees = Trees(functions.basics(self.secrets, self.now))
        with self._masking(), refusing():
            if not self._export.exists():
                raise SqlpipeError(f"{path} is not a folder", hint="Give a project's folder, or an ADF export.")
            layout = settings.load(self.folder, self._trees)
            self.profiles_file = profiles.find(
                self.folder, Path(profiles_dir) if profiles_dir else None, is_dbt=layout.is_dbt
            )
            self.target = profiles.without_profile(target)
            if self.profiles_file:
                document = yaml.read(self.profiles_file, os.path.relpath(self.profiles_file, self.folder))
                self.target = profiles.load(document, layout.settings.profile, target, self._trees, self.secrets)
        self.dialect = layout.settings.dialect or (self.target.dialect if layout.is_dbt else "duckdb")
        self._connections = self._connect()
        self._history = History(self.folder / Path(self.target.state).expanduser())

    def run(self, pipeline: str, parameters: Values = None, *, vars: Values = None) -> Run:
        """Runs a pipeline."""
        return self._run_pipeline(pipeline, parameters or {}, vars or {})

    def build(
        self,
        select: Selectors = None,
        exclude: Selectors = None,
        *,
        vars: Values = None,
        full_refresh: bool = False,
        command: str = "build",
    ) -> Run:
        """Builds seeds and models and runs their tests; or, as `command` says, only "seed", "run" or "test"."""
        arguments = {"select": _listed(select), "exclude": _listed(exclude), "full_refresh": full_refresh}
        return self._run_nodes(command, arguments, vars or {})

    def copy(self, source: str, to: str, **options: Any) -> Run:
        """Copies a file, dataset, table or schema. The options are the keys of the `copy` activity.

        `read` and `write` hold settings of the two datasets, such as `delimiter`.
        """
        return self._run_copy({"source": source, "to": to, **options})

    def retry(self, run_id: str | None = None, parameters: Values = None, *, vars: Values = None) -> Run:
        """Goes on from where a run failed. `parameters` and `vars` supply secret ones, which history does not keep."""
        with self._masking(), refusing():
            earlier = retries.find(self._history, run_id, self.target.name)
            arguments, variables = (
                retries.restore(earlier.arguments, parameters or {}),
                retries.restore(earlier.vars, vars or {}),
            )
        if earlier.pipeline:
            return self._run_pipeline(earlier.pipeline, arguments, variables, earlier)
        return (
            self._run_copy(arguments, earlier)
            if earlier.command == "copy"
            else self._run_nodes(earlier.command, arguments, variables, earlier)
        )

    def _run_pipeline(
        self, name: str, given: Mapping[str, Any], variables: Mapping[str, Any], earlier: Run | None = None
    ) -> Run:
        with self._call(variables, earlier) as call:
            if pipeline := call.preflight.pipeline(name):
                self.secrets.add(pipeline.secrets_among(given))
                with call.preflight.problems.gather():
                    parameters = pipeline.bind(given, {})
            call.preflight.refuse()
            assert pipeline is not None
            with refusing():
                preview.refusals(
                    call.workspace, {each: {} for each in call.preflight.pipelines} | {name: given}
                ).refuse()
            return call.runner.wait(call.runner.pipeline(pipeline, parameters, earlier))

    def _run_nodes(
        self, command: str, arguments: dict[str, Any], variables: Mapping[str, Any], earlier: Run | None = None
    ) -> Run:
        with self._call(variables, earlier) as call:
            plan = call.preflight.plan(command, **arguments)
            with refusing():
                preview.refusals(call.workspace, plan).refuse()
            return call.runner.wait(
                call.runner.start(command, arguments, lambda context: builds.build(plan, context), earlier)
            )

    def _run_copy(self, arguments: dict[str, Any], earlier: Run | None = None) -> Run:
        from sqlpipe.project import endpoints, loose_files
        from sqlpipe.runner import transfers

        with self._call({}, earlier) as call:
            options = dict(arguments)
            with refusing(), call.reader() as reader:
                source, to = (
                    endpoints.parse(options.pop(side), call.catalog, self._connections) for side in ("source", "to")
                )
                source = loose_files.with_settings(source, options.pop("read", None))
                to = loose_files.with_settings(to, options.pop("write", None))
                if isinstance(options.get("rejects"), str):
                    options["rejects"] = endpoints.parse(options["rejects"], call.catalog, self._connections)
                copies = transfers.plan(source, to, options, reader, is_retry=earlier is not None)
            return call.runner.wait(
                call.runner.start("copy", arguments, lambda context: transfers.run(copies, context), earlier)
            )

    def query(
        self,
        sql: str,
        *,
        connection: str | None = None,
        dialect: str | None = None,
        vars: Values = None,
        read: Values = None,
    ) -> "pa.Table":
        """Runs templated SQL, and returns the rows of its last statement.

        A file that it names as a table is read as a dataset is, with the settings in `read`.
        """
        from sqlpipe.project import loose_files

        with self._call(vars or {}) as call, call.reader() as reader:
            with refusing():
                if dialect and dialect not in DIALECTS:
                    raise unknown("dialect", dialect, DIALECTS)
                text = call.catalog.sql(sql, "query").evaluate({})
                if (dialect or self.dialect) == "duckdb":
                    text = with_datasets(text, lambda name: loose_files.named(name, self.folder, read))
                connections = self._connections
                database = connections.database(connection) if connection or self.profiles_file else connections.engine

            def fetch() -> "pa.Table":
                script = Script(reader, reader.session(database), dialect or self.dialect)
                with located(text), script.rows(text) as batches:
                    return batches.read_all()

            return in_background(fetch, reader.control)

    def describe(self, file: str, *, read: Values = None) -> dict[str, Any]:
        """The keys of a dataset that reads a file, a folder or a pattern: its layout and columns, as detected."""
        from sqlpipe.project import endpoints, loose_files

        # Its answer says what a notice would.
        with self._call({}) as call, Reader(self._connections, Control()) as reader, refusing():
            dataset = loose_files.with_settings(endpoints.parse(file, call.catalog, self._connections), read)
            return in_background(lambda: loose_files.describe(reader, dataset), reader.control)

    def compile(
        self,
        pipeline: str | None = None,
        parameters: Values = None,
        *,
        select: Selectors = None,
        exclude: Selectors = None,
        inline: str | None = None,
        to: str | None = None,
        vars: Values = None,
    ) -> list[tuple[str, str]]:
        """The name and SQL of each statement of a pipeline, of inline SQL, or of the models. It changes nothing.

        They are in the target's dialect, or in the dialect `to`.
        """
        with self._call(vars or {}, read_only=True) as call, refusing(), call.reader() as reader:
            context = preview.context_of(call.workspace)
            writer = preview.writer_for(reader, context, to)
            if inline is not None:
                statements = writer.inline(call.catalog.sql(inline, "inline").evaluate({}))
            elif pipeline:
                call.preflight.pipeline(pipeline)
                call.preflight.refuse()
                chosen = call.catalog.pipeline(pipeline)
                statements = preview.pipeline_statements(chosen, parameters or {}, context, writer.activity)
            else:
                plan = builds.Plan(inspection.guessed_graph(call.catalog), "build", _listed(select), _listed(exclude))
                call.preflight.refuse()
                statements = writer.plan(plan)
            found = [(name, self.secrets.mask(sql)) for name, sql in statements]
            (writer.refusals if pipeline else writer.problems).refuse()
            return found

    def diff(self, model: str, against: str, *, vars: Values = None) -> "Difference":
        """The rows of a model that differ between this target and another. It is true if any do."""
        from sqlpipe.runner.diff import Side, compare

        if against == self.target.name:
            raise Refused(SqlpipeError(f"'{against}' is this very target", hint="Give --target another."))
        folder = self.profiles_file and self.profiles_file.parent
        with ExitStack() as stack, self._masking(), refusing():
            other = stack.enter_context(Project(self.folder, against, profiles_dir=folder, now=self.now))
            sides = []
            for project in (self, other):
                call = stack.enter_context(project._call(vars or {}, read_only=True))
                stored = {name: node for name, node in call.catalog.graph().nodes.items() if node.kind != "test"}
                if model not in stored:
                    raise unknown("model", model, stored)
                sides.append(Side(project.target.name, stack.enter_context(call.reader()), stored[model]))
            return in_background(lambda: compare(*sides), sides[0].reader.control)

    def check(self, *, connect: bool = False, vars: Values = None) -> inspection.Findings:
        """Validates the whole project offline; with `connect`, its columns and types too."""
        with self._call(vars or {}, read_only=True) as call:
            return inspection.check(call.catalog, call.workspace, connect=connect)

    def eval(self, expression: str, context: Values = None, *, dataflow: bool = False) -> Any:
        """The value of an ADF expression. `context` holds its `parameters`, `variables`, `activities` and so on."""
        from sqlpipe.adf.expressions.context import evaluate_alone

        if dataflow:
            raise Refused(unsupported("the data flow expression language"))
        with self._masking():
            return evaluate_alone(expression, context or {}, self.now)

    def ls(
        self, select: Selectors = None, exclude: Selectors = None, *, vars: Values = None
    ) -> list[inspection.Resource]:
        """The selected nodes; with no selection, the datasets and pipelines too."""
        with self._call(vars or {}) as call, refusing():
            return inspection.resources(call.catalog, _listed(select), _listed(exclude))

    def debug(self) -> list[inspection.Probe]:
        """Tries each connection of the target."""
        with self._call({}, read_only=True) as call:
            return inspection.probes(call.workspace.connections)

    def runs(self, limit: int = 20) -> list[Run]:
        """The latest runs, newest first."""
        with self._masking():
            return self._history.runs(limit=limit)

    def find_run(self, run_id: str) -> Run:
        with refusing():
            return self._history.run(run_id)

    def checkpoints(self, connection: str | None = None) -> list["Entry"]:
        """The checkpoints on one connection, or on all of them and in the project folder."""
        from sqlpipe.load import checkpoints

        with self._call({}, read_only=True) as call, call.reader() as reader:
            named = list(self.target.connections) if self.profiles_file else []
            return checkpoints.listing(reader, [connection] if connection else [*named, ""])

    def set_checkpoint(self, destination: str, value: str | None) -> None:
        """Sets the checkpoint of a model or any other destination. None resets it."""
        from sqlpipe.load import checkpoints
        from sqlpipe.project import endpoints

        with self._call({}) as call, call.reader() as reader, refusing():
            checkpoints.move(reader, endpoints.destination(destination, call.catalog, self._connections), value)

    def close(self) -> None:
        self._connections.close()
        self._history.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, *, read_only: bool = False) -> Connections:
        entries, is_exact = self.target.connections, self.target.collation == "exact"
        return Connections(entries, self.folder, self.secrets, self.dialect, read_only=read_only, exact_text=is_exact)

    @contextmanager
    def _call(
        self, variables: Mapping[str, Any], earlier: Run | None = None, *, read_only: bool = False
    ) -> Iterator[_Call]:
        now = self.now or (earlier.now if earlier else None)
        connections = self._connect(read_only=True) if read_only else self._connections
        with self._masking():
            for name, value in variables.items():
                self.secrets.add_setting(name, value)
            with refusing():
                layout = settings.load(self.folder, self._trees)
                catalog = ProjectCatalog(
                    layout,
                    self.target,
                    self.dialect,
                    functions.basics(self.secrets, now),
                    variables,
                    self._export,
                    self.secrets,
                )
            threads = self._threads or self.target.threads
            workspace = Workspace(
                catalog,
                connections,
                self._history,
                self._listener,
                self.target.name,
                threads,
                self._debug,
                Outside(self.target.is_live, self._is_stubbed),
            )
            try:
                yield _Call(catalog, workspace, Preflight(catalog, connections), Runner(workspace, now, variables))
            finally:
                connections.close() if read_only else connections.release()

    @contextmanager
    def _masking(self) -> Iterator[None]:
        try:
            yield
        except SqlpipeError as error:
            if self.secrets.occur_in(str(error)) or self.secrets.occur_in(str(error.__cause__)):
                raise error.masked(self.secrets.mask) from None
            raise


def _listed(selectors: Selectors) -> list[str]:
    return [selectors] if isinstance(selectors, str) else list(selectors or ())
