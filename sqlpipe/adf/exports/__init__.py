"""Finds the objects of an export: a factory's git folder, an ARM template, or a template's zip."""

import json
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlpipe.adf.exports import arm
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown

MAX_FILE_BYTES = 64 * 2**20
KINDS = ("pipeline", "dataset", "linkedservice", "dataflow", "trigger", "factory", "notebook", "sparkjobdefinition")
_DEPTH = 3


@dataclass(frozen=True)
class Resource:
    kind: str
    name: str
    properties: dict[str, Any]
    file: str


class Export:
    """In a git folder an object is read when it is asked for, so one pipeline of many starts quickly."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems = Problems()
        """Files that could not be read."""
        self._all: dict[str, dict[str, Resource]] = {}
        self._files: dict[Path, list[Resource]] = {}

    @cached_property
    def _folders(self) -> dict[str, list[Path]]:
        """By kind, the JSON files of a git folder. Empty for any other form."""
        folders = (entry for entry in self.path.iterdir() if entry.is_dir()) if self.path.is_dir() else ()
        found = {kind: sorted(folder.rglob("*.json")) for folder in folders if (kind := _kind_named(folder.name))}
        return found if found.get("pipeline") or found.get("dataflow") else {}

    @cached_property
    def _loose(self) -> list[Resource]:
        """The objects of a template, or of a folder that is not laid out by kind."""
        if self.path.is_file():
            resources = self._read(self.path)
            if not resources:
                raise (
                    self.problems[0]
                    if self.problems
                    else SqlpipeError("this is not an ARM template of a factory", Place(self.path.name))
                )
            return resources
        return [resource for file in _json_files(self.path) for resource in self._read(file)]

    def all(self, kind: str) -> list[Resource]:
        return list(self._index(kind).values())

    def _index(self, kind: str) -> dict[str, Resource]:
        if kind not in self._all:
            files = self._folders.get(kind, ())
            found = (each for file in files for each in self._read(file, kind)) if self._folders else self._loose
            self._all[kind] = {each.name.lower(): each for each in found if each.kind == kind}
        return self._all[kind]

    def find(self, kind: str, name: str) -> Resource | None:
        for file in (file for file in self._folders.get(kind, ()) if file.stem == name):
            if found := next((each for each in self._read(file, kind) if each.name.lower() == name.lower()), None):
                return found
        return self._index(kind).get(name.lower())

    def get(self, kind: str, name: str) -> Resource:
        if found := self.find(kind, name):
            return found
        torn = (problem for problem in self.problems if problem.place and Path(problem.place.file).stem == name)
        raise next(torn, None) or unknown(kind, name, (each.name for each in self.all(kind)))

    @cached_property
    def factory_name(self) -> str:
        return next((each.name for each in self.all("factory") if each.name), self.path.stem)

    @cached_property
    def global_parameters(self) -> dict[str, Any]:
        tables = (each.properties.get("globalParameters") or {} for each in self.all("factory"))
        return {
            name: entry.get("value") for table in tables for name, entry in table.items() if isinstance(entry, dict)
        }

    def _read(self, file: Path, kind: str | None = None) -> list[Resource]:
        if file not in self._files:
            name = os.path.relpath(file, self.path if self.path.is_dir() else self.path.parent)
            found: list[Resource] = []
            with self.problems.gather(Place(name)):
                documents = _documents(file, name)
                found = [each for shown, document in documents for each in _resources(document, shown, kind, file)]
            # Stored only once it is whole, since steps on other threads may be asking too.
            self._files[file] = found
        return self._files[file]


def _kind_named(word: str) -> str | None:
    word = word.lower().replace("_", "").replace("-", "").replace(" ", "")
    word = "factory" if word == "factories" else word.removesuffix("s")
    return word if word in KINDS else None


def _json_files(folder: Path) -> Iterator[Path]:
    for home, inner, names in os.walk(folder):
        is_deep = len(Path(home).relative_to(folder).parts) >= _DEPTH
        inner[:] = sorted(name for name in inner if not (is_deep or name.startswith(".")))
        for file in (Path(home, name) for name in sorted(names) if name.lower().endswith(".json")):
            with file.open("rb") as stream:
                start = stream.read(2**16).replace(b"\0", b"")
            # Other JSON, such as a project's data, is not worth parsing.
            if b'"properties"' in start or b"deploymentTemplate" in start:
                yield file


def _documents(file: Path, name: str) -> Iterator[tuple[str, Any]]:
    try:
        if file.suffix.lower() != ".zip":
            with file.open("rb") as stream:
                yield name, _parse(stream.read(MAX_FILE_BYTES + 1), name)
            return
        with zipfile.ZipFile(file) as archive:
            for member in (
                each for each in archive.namelist() if each.lower().endswith(".json") and "__MACOSX" not in each
            ):
                with archive.open(member) as packed:
                    yield f"{name}!{member}", _parse(packed.read(MAX_FILE_BYTES + 1), f"{name}!{member}")
    except (OSError, zipfile.BadZipFile) as error:
        raise SqlpipeError(f"cannot read the file: {error}", Place(name)) from error


def _parse(content: bytes, name: str) -> Any:
    if len(content) > MAX_FILE_BYTES:
        raise SqlpipeError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB", Place(name))
    try:
        return json.loads(content, strict=False)
    except json.JSONDecodeError as error:
        raise SqlpipeError(
            f"JSON: {error.msg}", Place.at(name, error.lineno), "Export it again, or mend it here."
        ) from None
    except (UnicodeDecodeError, RecursionError):
        raise SqlpipeError("this is not JSON that can be read", Place(name), "Save it as UTF-8.") from None


def _resources(document: Any, name: str, kind: str | None, file: Path) -> Iterator[Resource]:
    if not isinstance(document, dict):
        return
    if isinstance(document.get("resources"), list):
        for type_name, own_name, properties in arm.resources(document, _template_parameters(file)):
            if type_name.lower() == "globalparameters":
                yield Resource("factory", "", {"globalParameters": properties}, name)
            elif found := _kind_named(type_name):
                yield Resource(found, own_name, properties, name)
    elif (has_properties := isinstance(document.get("properties"), dict)) or kind:
        properties = document["properties"] if has_properties else document
        if found := _kind_named(str(document.get("type", "")).rpartition("/")[2]) or _kind_by_shape(properties) or kind:
            # An older trigger names its one pipeline beside its properties.
            beside = {key: document[key] for key in ("pipeline", "pipelines") if key in document}
            yield Resource(found, str(document.get("name") or file.stem), beside | properties, name)


def _kind_by_shape(properties: dict[str, Any]) -> str | None:
    type_name = str(properties.get("type", ""))
    shapes = {
        "pipeline": "activities" in properties,
        "dataset": "linkedServiceName" in properties,
        "trigger": type_name.endswith("Trigger"),
        "dataflow": type_name.endswith(("DataFlow", "Flowlet")),
        "factory": "globalParameters" in properties,
    }
    return next((kind for kind, fits in shapes.items() if fits), None)


def _template_parameters(template: Path) -> dict[str, Any]:
    """The values in the parameters file that ADF writes beside a template."""
    file = template.with_name(
        template.name.replace("TemplateFor", "TemplateParametersFor").replace("template.", "template_parameters.")
    )
    document = next(_documents(file, file.name))[1] if file != template and file.is_file() else {}
    given = document.get("parameters") if isinstance(document, dict) else None
    return {
        name: entry["value"]
        for name, entry in (given or {}).items()
        if isinstance(entry, dict) and entry.get("value") not in (None, "")
    }
