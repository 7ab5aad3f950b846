"""Starting runs, and going on from one that failed."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlpipe.api.base import Call, Selectors, Values, listed
from sqlpipe.api.freshness import FRESHNESS, Freshening
from sqlpipe.project import facts, operations
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.runner import blocks, builds, preview, retries
from sqlpipe.runner.plans import Plan
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import SqlpipeError, explained, refusing
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.runs import Run


class Running(Freshening):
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
        **options: Any,
    ) -> Run:
        """Builds seeds and models and runs their tests; or, as `command` says, only "seed", "run" or "test".

        The other options are the command's flags, such as `selector`, `resource_types` and `fail_fast`.
        """
        arguments = {"select": listed(select), "exclude": listed(exclude), "full_refresh": full_refresh}
        arguments |= {name: value for name, value in options.items() if value}
        return self._run_nodes(command, arguments, vars or {})

    def run_operation(self, macro: str, args: Values = None, *, vars: Values = None) -> Run:
        """Calls a macro. The output of the run's one step has what it `printed`, and what it `returned`."""
        return self._run_operation({"macro": macro, "args": dict(args or {})}, vars or {})

    def copy(self, source: str, to: str, **options: Any) -> Run:
        """Copies a file, dataset, table or schema. The options are the keys of the `copy` activity.

        `read` and `write` hold settings of the two datasets, such as `delimiter`.
        """
        return self._run_copy({"source": source, "to": to, **options})

    def retry(self, run_id: str | None = None, parameters: Values = None, *, vars: Values = None) -> Run:
        """Goes on from where a run failed. `parameters` and `vars` supply secret ones, which history does not keep."""
        with self._masking(), refusing():
            earlier = retries.find(self._history, run_id, self.target.name)
            arguments = retries.arguments(earlier, parameters or {})
            variables = retries.restore(earlier.vars, vars or {})
        if earlier.pipeline:
            return self._run_pipeline(earlier.pipeline, arguments, variables, earlier)
        if earlier.command == FRESHNESS:
            return self._run_freshness(arguments, variables, earlier)
        if earlier.command == "run-operation":
            return self._run_operation(arguments, variables, earlier)
        if earlier.command == "copy":
            return self._run_copy(arguments, earlier)
        return self._run_nodes(earlier.command, arguments, variables, earlier)

    def _run_pipeline(
        self, name: str, given: Mapping[str, Any], variables: Mapping[str, Any], earlier: Run | None = None
    ) -> Run:
        with self._call(variables, earlier) as call:
            if pipeline := call.preflight.pipeline(name):
                with call.preflight.problems.gather():
                    if earlier and earlier.firing:
                        given = {**self._from_trigger(call, pipeline, earlier), **given}
                    self.secrets.add(pipeline.secrets_among(given))
                    facts = blocks.facts_of(earlier or call.runner.new_run("run", {}), name)
                    parameters = pipeline.bind(given, facts)
            call.preflight.refuse()
            assert pipeline is not None
            with refusing():
                preview.refusals(
                    call.workspace, {each: {} for each in call.preflight.pipelines} | {name: given}
                ).refuse()
            return call.runner.wait(call.runner.pipeline(pipeline, parameters, earlier))

    def _from_trigger(self, call: Call, pipeline: Pipeline, run: Run) -> dict[str, Any]:
        from sqlpipe.project import triggers
        from sqlpipe.runner.triggers import lanes

        return lanes.arguments(triggers.of_run(call.catalog, self._history, run), pipeline, run)

    def _run_nodes(
        self, command: str, arguments: dict[str, Any], variables: Mapping[str, Any], earlier: Run | None = None
    ) -> Run:
        with self._call(variables, earlier) as call:
            call.catalog.flags.update(arguments, which=command)
            options = dict(arguments)
            folder, is_silent = options.pop("target_path", None), options.pop("no_write_json", False)
            plan = call.preflight.plan(command, **options)
            call.catalog.selected += map(facts.unique_id, plan.nodes)
            with refusing():
                preview.refusals(call.workspace, plan).refuse()
            run = call.runner.wait(
                call.runner.start(command, arguments, lambda context: builds.build(plan, context), earlier)
            )
            if (folder or call.catalog.layout.is_dbt) and not is_silent:
                with ThreadPoolExecutor(1) as thread:
                    # DuckDB writes its checkpoint as it closes, which takes long and needs no Python.
                    closing = thread.submit(call.workspace.connections.let_go)
                    self._write_artifacts(call.catalog, folder, plan, run)
                    closing.result()
            return run

    def _write_artifacts(self, catalog: ProjectCatalog, folder: str | None, plan: Plan, run: Run) -> None:
        from sqlpipe.report import artifacts

        try:
            path = self.folder / (folder or catalog.layout.settings.target_path)
            artifacts.write(path, catalog, self.secrets, plan.rendered, run)
        except (OSError, SqlpipeError) as error:
            # The tables are built, and a folder that cannot be written is no reason to say otherwise.
            self._listener.notice("", self.secrets.mask(f"manifest.json was not written: {explained(error)}"))

    def _run_operation(
        self, arguments: dict[str, Any], variables: Mapping[str, Any], earlier: Run | None = None
    ) -> Run:
        with self._call(variables, earlier) as call:
            call.catalog.flags["which"] = "run-operation"
            call.preflight.connection(TARGET)
            with call.preflight.problems.gather():
                work = operations.step(call.catalog, arguments["macro"], arguments["args"])
            call.preflight.refuse()
            return call.runner.wait(call.runner.start("run-operation", arguments, work, earlier))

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
