"""A project's models, datasets and pipelines by name. Each part is read when it is first needed."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.vaults import Vaults
from sqlpipe.dbt.context import Flags
from sqlpipe.project import dataflows, datasets, homes, packages, yaml
from sqlpipe.project.datasets import Datasets
from sqlpipe.project.documents import SUFFIXES, Documents
from sqlpipe.project.functions import UNSET, Vars, plain, project_vars
from sqlpipe.project.nodes import NodeFiles
from sqlpipe.project.profiles import Target
from sqlpipe.project.properties import Properties
from sqlpipe.project.relations import Relations, Uses
from sqlpipe.project.settings import Layout
from sqlpipe.project.sql_files import ref_name, source_name
from sqlpipe.project.trees import Reader, Trees
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, Problems, unknown
from sqlpipe.spec.expressions import Expression, Leaf, Scope, Unknown
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.once import once
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.secrets import Secrets
from sqlpipe.sql import jinja
from sqlpipe.sql.templates import SqlTemplate

if TYPE_CHECKING:
    from sqlpipe.project.compat import Compat
    from sqlpipe.spec.alerts import Alert
    from sqlpipe.spec.freshness import FreshnessCheck
    from sqlpipe.spec.selection import Choice


class ProjectCatalog:
    def __init__(
        self,
        layout: Layout,
        target: Target,
        dialect: str,
        basics: Mapping[str, Any],
        command_vars: Mapping[str, Any],
        export: Path,
        secrets: Secrets,
        vaults: Vaults,
    ) -> None:
        self.layout, self.target, self.dialect = layout, target, dialect
        self._export, self._secrets, self._problems = export, secrets, Problems()
        self._vaults = vaults
        self._functions = {
            **basics,
            "target": target.facts,
            "project_name": layout.name,
            "run_started_at": basics["now"](),
            "invocation_id": os.urandom(16).hex(),
            "ref": lambda *names, **which: self._relation(ref_name(*names, **which)),
            "source": lambda *names: self._relation(source_name(*names)),
            "dataset": lambda name, /, **given: jinja.current().hold(
                self.dataset(plain(name), plain(given), jinja.current().names)
            ),
        }
        self.trees = Trees(self._functions)
        self.trees.readers[Leaf.DATASET] = lambda tree, place: datasets.read_use(tree, place, self.trees, self.dataset)
        command_vars = yaml.as_dbt_reads(dict(command_vars)) if layout.is_dbt else command_vars
        self.listen: Callable[[str], None] = lambda _: None
        self.flags = Flags(layout.settings.flags, which="build", full_refresh=False, empty=False, vars=command_vars)
        self.selected: list[str] = []
        layouts = [layout]
        with self._problems.gather():
            layouts = packages.installed(layout, self.trees)
        self.vars = Vars(project_vars(layouts, self.trees, secrets), layout.name, command_vars)
        naming, macros = homes.naming_of(layouts, target, dialect), homes.read_macros(layouts, dialect, self._problems)
        self._functions |= {"var": self.vars.var, "selected_resources": self.selected}
        self._functions |= homes.shared_names(macros, naming, target, self.flags, self.say)
        self.homes = [homes.Home(each, macros, self._functions, naming, lambda: self.datasets) for each in layouts]
        self._pipelines: dict[str, tuple[Pipeline, Problems]] = {}
        self._guard = threading.RLock()

    @property
    def folder(self) -> Path:
        return self.layout.folder

    def leave_out_database(self) -> None:
        """For SQL that is to run elsewhere. It must come before the graph is first asked for."""
        self.homes = [replace(home, naming=replace(home.naming, shows_database=False)) for home in self.homes]

    def say(self, text: str) -> None:
        """What a template logs."""
        self.listen(self._secrets.mask(text))

    @once
    def _documents(self) -> Documents:
        return Documents(self.layout, self._problems)

    def trigger_documents(self, problems: Problems) -> list[tuple[str | None, yaml.Document]]:
        """Each file that may declare triggers, after its pipeline if it is one. `problems` gets those not readable."""
        documents = self._documents
        shared = [*self.layout.documents, *documents.others, *documents.adf_triggers]
        shared += self.compat.trigger_documents(problems) if self.has_export else ()
        problems += [*self._problems, *documents.unreadable.values()]
        if (file := self.folder / "triggers.yml").is_file():
            with problems.gather():
                tree, place = yaml.read(file, file.name)
                entries = yaml.entries(yaml.mapping(tree, place, "the file").get("triggers"), place, "'triggers'")
                # The first release's `import` left a record here, by ADF's type names, of triggers that never start.
                if not any(isinstance(each, dict) and str(each.get("type")).endswith("Trigger") for each, _ in entries):
                    shared.append(yaml.Document(tree, place))
        return [*documents.pipelines.items(), *((None, document) for document in shared if document.tree)]

    @once
    def datasets(self) -> Datasets:
        others, pipelines = self._documents.others, self._documents.pipelines
        project_files = [document for document in self.layout.documents if document.tree]
        return Datasets([*project_files, *others, *pipelines.values()], self.trees, self._problems)

    def shared_problems(self) -> Problems:
        """Those of the files that everything shares: macros, datasets, and any YAML that is not a pipeline."""
        _ = self.datasets
        return Problems([*self._problems, *self._project_alerts[1]])

    @once
    def _project_alerts(self) -> tuple[list["Alert"], Problems]:
        problems = Problems()
        return [each for document in self.layout.documents for each in self._alerts(document, None, problems)], problems

    def _alerts(self, document: yaml.Document, pipeline: str | None, problems: Problems) -> list["Alert"]:
        if not (document.tree or {}).get("alerts"):
            return []
        from sqlpipe.project import alerts

        return alerts.read(document, pipeline, self, problems)

    def alerts(self, problems: Problems, pipelines: Iterable[str] | None = None) -> list["Alert"]:
        """The project's, and those in the files of these pipelines, or of all. No pipeline need be sound."""
        (shared, wrong), own = self._project_alerts, self._documents.pipelines
        problems += wrong
        names = own if pipelines is None else filter(own.__contains__, pipelines)
        return [*shared, *(each for name in names for each in self._alerts(own[name], name, problems))]

    def freshness(self, choice: "Choice", parameters: Mapping[str, Any]) -> list["FreshnessCheck"]:
        from sqlpipe.project import freshness

        return freshness.checks(self, choice, parameters)

    def dataset(self, name: str, given: Mapping[str, Any], scope: Scope) -> Dataset:
        return self.datasets[name].bind(given, replace(self.vars, parameters=scope.get("params", {})).for_dataset)

    def fixed_datasets(self) -> Mapping[str, Dataset]:
        found = {}
        for name, declaration in self.datasets.items():
            if all(default is not UNSET for default in declaration.parameters.values()):
                with Problems().gather():
                    found[name] = self.dataset(name, {}, {})
        return found

    @once
    def _node_files(self) -> NodeFiles:
        documents = {self.layout.name: self._documents.others}
        for layout in (home.layout for home in self.homes[1:]):
            files = layout.files(layout.settings.resource_paths, *SUFFIXES)
            read = (yaml.read(file, name, is_dbt=True) for file, name, _ in files)
            documents[layout.name] = [each for each in read if isinstance(each.tree, dict)]
        return NodeFiles(self.homes, self.target, documents, self.trees, self.vars)

    @property
    def properties(self) -> Properties:
        return self._node_files.properties

    @once
    def _graph(self) -> Graph:
        return self._node_files.graph(self.vars)

    def graph(self, passed: Mapping[str, Any] | None = None, parameters: Mapping[str, Any] | None = None) -> Graph:
        for name, value in (passed or {}).items():
            if not isinstance(value, Unknown):
                self._secrets.add_setting(name, value)
        with self._guard:
            if not passed and not parameters:
                return self._graph
            return self._node_files.graph(replace(self.vars, passed=passed or {}, parameters=parameters or {}))

    def _relation(self, name: str) -> Any:
        return Uses(Relations(self.graph().nodes, self.homes[0].naming), {})(plain(name))

    @once
    def compat(self) -> "Compat":
        from sqlpipe.project.compat import Compat

        name, now = self.layout.settings.name, self._functions["now"]
        return Compat(
            self._export,
            name,
            self._documents.adf_datasets,
            self.vars,
            now,
            self._secrets,
            self._vaults,
            is_live=self.target.is_live,
        )

    def linked_service(self, name: str, parameters: Mapping[str, Any]) -> ConnectionEntry:
        return self.compat.linked_service(name, parameters)

    @once
    def has_export(self) -> bool:
        """Whether to look for one. A native project's JSON is data, unless it is laid out as a factory's."""
        if self._export.is_file() or any(folder.is_dir() for folder in self._export.glob("[Pp]ipeline")):
            return True
        has_pipelines = self._documents.pipelines or self._documents.unreadable
        return not (has_pipelines or self.layout.files(self.layout.settings.model_paths, ".sql"))

    @property
    def pipeline_names(self) -> list[str]:
        exported = (each.name for each in self.compat.export.all("pipeline")) if self.has_export else ()
        return sorted({*self._documents.pipelines, *self._documents.unreadable, *exported})

    def _pipeline_document(self, name: str) -> yaml.Document:
        if name in self._documents.pipelines:
            return self._documents.pipelines[name]
        if name not in self._documents.unreadable and self.has_export:
            return self.compat.document(name)
        raise self._documents.unreadable.get(name) or unknown("pipeline", name, self.pipeline_names)

    def read_pipeline(self, name: str) -> tuple[Pipeline, Problems]:
        """As much of the pipeline as could be read, and what is wrong with it."""
        with self._guard:
            if name not in self._pipelines:
                document = self._pipeline_document(name)
                _, problems = self._pipelines[name] = self._read(name, document)
                self._alerts(document, name, problems)
            return self._pipelines[name]

    def read_flow(self, name: str) -> tuple[Pipeline, Problems]:
        """A pipeline that runs only this data flow of the export."""
        return self._read(name, self.compat.flow_document(name), substitutes={})

    def _read(
        self, name: str, document: yaml.Document, substitutes: Mapping[str, yaml.Document] | None = None
    ) -> tuple[Pipeline, Problems]:
        from sqlpipe.adf.activities import NATIVE_ACTIVITIES
        from sqlpipe.project import references
        from sqlpipe.project.pipelines import Language, PipelineReader

        problems, substitutes = Problems(), self.target.substitutes if substitutes is None else substitutes
        files: dict[Leaf, Reader] = {
            Leaf.SQL_FILE: self._sql_file,
            Leaf.SCRIPT: partial(dataflows.scripts, self.folder),
        }
        reader = PipelineReader(Language(self.trees, NATIVE_ACTIVITIES), problems, files, substitutes)
        if document.tree.get("compat") == "adf":
            reader = PipelineReader(self.compat.language, problems, files, substitutes, reader)
        pipeline = reader.read(name, document)
        with problems.gather():
            problems.extend(references.problems_of(pipeline))
        return pipeline, problems

    def pipeline(self, name: str) -> Pipeline:
        pipeline, problems = self.read_pipeline(name)
        problems.refuse()
        return pipeline

    def _sql_file(self, name: Any, place: Place) -> Expression:
        return self.sql(yaml.read_named(self.folder, str(name), place), str(name))

    def sql(self, text: str, name: str) -> SqlTemplate:
        return SqlTemplate(text, Place.at(name, 1), self._functions)
