"""A project's YAML files, sorted into pipelines and the rest."""

import os

from sqlpipe.project import yaml
from sqlpipe.project.settings import Layout
from sqlpipe.spec.errors import Problems, SqlpipeError

SUFFIXES = (".yml", ".yaml")


class Documents:
    def __init__(self, layout: Layout, problems: Problems) -> None:
        self.pipelines: dict[str, yaml.Document] = {}
        self.unreadable: dict[str, SqlpipeError] = {}
        """By pipeline. They are kept from `problems`, so that one pipeline's slip does not stop the others."""
        self.others: list[yaml.Document] = []
        self.adf_datasets: dict[str, yaml.Document] = {}
        self.adf_triggers: list[yaml.Document] = []
        settings = layout.settings
        beside = (*settings.model_paths, *settings.seed_paths, *settings.snapshot_paths)
        beside_models = layout.files(settings.resource_paths if layout.is_dbt else beside, *SUFFIXES)
        pipeline_folders = tuple(f"{os.path.normpath(path)}/" for path in settings.pipeline_paths)
        for file, name, _ in dict.fromkeys(beside_models + layout.files(settings.pipeline_paths, *SUFFIXES)):
            is_among_pipelines = name.startswith(pipeline_folders)
            try:
                tree, place = yaml.read(file, name, is_dbt=layout.is_dbt and not is_among_pipelines)
                document = yaml.Document(yaml.mapping(tree, place, "the file"), place)
            except SqlpipeError as error:
                if is_among_pipelines:
                    self.unreadable[file.stem] = error
                else:
                    problems.append(error)
            else:
                self._sort(file.stem, document, problems, is_among_pipelines=is_among_pipelines)

    def _sort(self, stem: str, document: yaml.Document, problems: Problems, *, is_among_pipelines: bool) -> None:
        tree, place = document
        if tree.get("compat") == "adf":
            declared = yaml.mapping(tree.pop("datasets", None), place / "datasets", "'datasets'")
            self.adf_datasets |= {key: yaml.Document(each, place / "datasets" / key) for key, each in declared.items()}
            if tree.keys() <= {"compat", "triggers"}:
                self.adf_triggers.append(document)
                return
        is_pipeline = "activities" in tree or (is_among_pipelines and tree.keys() - {"datasets", "triggers", "version"})
        if not is_pipeline:
            self.others.append(document)
        elif (first := self.pipelines.setdefault(stem, document)) is not document:
            problems.add(f"the pipeline '{stem}' is also at {first.place.file}", place, "Rename one.")
