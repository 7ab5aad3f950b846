"""`sqlpipe import`: writes the trees that an export runs as, so that they can be kept as YAML."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from sqlpipe.adf.exports import Export
from sqlpipe.adf.exports.arm import Secret
from sqlpipe.adf.translate import pipelines, triggers
from sqlpipe.adf.translate.activities import SQL_FILE
from sqlpipe.adf.translate.dataflows import FlowText, script_of
from sqlpipe.adf.translate.datasets import Uses
from sqlpipe.adf.translate.properties import credentials, service_name, unwrap, with_secrets
from sqlpipe.spec.errors import Problems, SqlpipeError
from sqlpipe.spec.tables import free_name

_SQL_KEYS = ("query", "sql", "before")
_LONG_SQL = 160


@dataclass
class Imported:
    files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        if taken := [name for name in self.files if (folder / name).exists() and name != "profiles.yml"]:
            raise SqlpipeError(f"{folder} already has {taken[0]}", hint="Import into a new folder.")
        for name, text in self.files.items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(text.encode())


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def text(self, value: str) -> yaml.ScalarNode:
        style = "|" if "\n" in value else '"' if "'" in value and "\\" not in value and '"' not in value else None
        # YAML would read these as line breaks.
        style = '"' if re.search("[\x85\u2028\u2029]", value) else style
        return self.represent_scalar("tag:yaml.org,2002:str", str(value), style)

    def short(self, value: Any) -> yaml.Node:
        """A few plain values stand on one line."""
        items = list(value.values()) if isinstance(value, dict) else value
        is_short = len(repr(value)) < 80 and not any(
            isinstance(item, dict | list) or "\n" in str(item) for item in items
        )
        if isinstance(value, dict):
            return self.represent_mapping("tag:yaml.org,2002:map", value.items(), is_short)
        return self.represent_sequence("tag:yaml.org,2002:seq", value, is_short)


_Dumper.add_multi_representer(str, _Dumper.text)
_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(dict, _Dumper.short)
_Dumper.add_representer(list, _Dumper.short)


def _dump(tree: dict[str, Any]) -> str:
    return "".join(
        yaml.dump(_Block({key: value}), Dumper=_Dumper, allow_unicode=True, width=2**30) for key, value in tree.items()
    )


class _Block(dict[str, Any]):
    pass


_Dumper.add_representer(_Block, lambda dumper, value: dumper.represent_mapping("tag:yaml.org,2002:map", value, False))


def _file_name(name: str) -> str:
    return re.sub(r'[\\/:*?"<>|]', "_", name).lstrip(".")


class _Importer:
    def __init__(self, export: Export) -> None:
        self.export, self.imported, self.uses = export, Imported(), Uses(export)
        self._vars: dict[str, Any] = {}

    def run(self) -> Imported:
        export, files, problems = self.export, self.imported.files, Problems()
        for resource in export.all("pipeline"):
            with problems.gather():
                tree = self._tidied(pipelines.pipeline(resource, self.uses), [_file_name(resource.name)])
                files[f"pipelines/{_file_name(resource.name)}.yml"] = _dump(tree)
        for resource in export.all("dataflow"):
            with problems.gather():
                self._script(script_of(resource))
        if not files:
            raise (*export.problems, *problems, SqlpipeError(f"there is no pipeline in {export.path}"))[0]
        for resource in (each for each in export.all("notebook") if "cells" in each.properties):
            text = json.dumps({"name": resource.name, "properties": resource.properties}, indent=2, ensure_ascii=False)
            self._code(f"notebook/{_file_name(resource.name)}.json", text)
        datasets = self._tidied(dict(sorted(self.uses.declarations.items())), ["datasets"])
        if datasets:
            files["pipelines/_datasets.yml"] = _dump({"compat": "adf", "datasets": datasets})
        if found := [tree for each in export.all("trigger") if (tree := triggers.trigger(each, export))]:
            files["pipelines/_triggers.yml"] = _dump({"compat": "adf", "triggers": self._tidied(found, ["triggers"])})
            self.imported.notes += [str(tree["unsupported"]) for tree in found if "unsupported" in tree]
        for name, value in with_secrets(unwrap(export.global_parameters)).items():
            self._vars[name] = self._from_environment(name) if isinstance(value, Secret) else _as_var(value)
        files["sqlpipe.yml"] = _dump({"name": export.factory_name} | ({"vars": self._vars} if self._vars else {}))
        files["profiles.yml"] = _profile(datasets)
        files[".gitignore"] = ".sqlpipe/\n*.duckdb\n*.duckdb.wal\n*.ticks\n"
        self.imported.notes += [f"left out: {problem}" for problem in (*export.problems, *problems)]
        return self.imported

    def _tidied(self, tree: Any, trail: list[str], key: str = "") -> Any:
        """The tree with no secret in it, and its long SQL in files."""
        if isinstance(tree, list):
            return [self._tidied(item, trail, key) for item in tree]
        if isinstance(tree, dict):
            if key in ("activities", "then", "else", "default") or "name" in tree.keys() - {key}:
                trail = [trail[0], str(tree.get("name", trail[-1]))]
            if "unsupported" in tree and isinstance(tree["unsupported"], dict):
                self.imported.notes.append(f"{trail[0]}: '{trail[-1]}' will not run: {tree['unsupported']['reason']}")
            return {name: self._tidied(value, trail, name) for name, value in tree.items()}
        if isinstance(tree, FlowText):
            return self._script(tree)
        if isinstance(tree, Secret):
            for credential in credentials(tree):
                name = free_name(re.sub(r"\W+", "_", f"{trail[-1]}_{key}").lower().lstrip("_0123456789"), self._vars)
                self._vars[name] = self._from_environment(name)
                tree = _without(tree, credential, f"pipeline().globalParameters.{name}")
        if key in _SQL_KEYS and isinstance(tree, str) and len(tree) > _LONG_SQL:
            name = free_name(f"sql/{trail[0]}/{_file_name(trail[-1])}", self.imported.files, ".sql")
            self.imported.files[name] = tree
            return {SQL_FILE: name}
        return tree

    def _script(self, text: FlowText) -> str:
        """The path of its file."""
        return self._code(f"dataflows/{_file_name(text.resource.name)}{text.suffix}", str(text))

    def _code(self, name: str, script: str) -> str:
        if isinstance(marked := unwrap(script), Secret):
            for credential in credentials(marked):
                script = script.replace(credential, "<left out>")
            self.imported.notes += [f"a credential was left out of {name}"] * (name not in self.imported.files)
        self.imported.files[name] = script.rstrip() + "\n"
        return name

    def _from_environment(self, name: str) -> str:
        variable = re.sub(r"\W+", "_", name).upper() + "_SECRET"
        self.imported.notes.append(f"a credential was left out: set the environment variable {variable}")
        return f"{{{{ env_var('{variable}') }}}}"


def _without(text: str, credential: str, operand: str) -> str:
    """Text or an expression that gives the same value, with `operand` in the credential's place."""
    if text.startswith("@") and not text.startswith(("@{", "@@")):
        return f"@replace({text[1:].replace(credential, '<secret>')}, '<secret>', {operand})"
    return f"@{operand}" if text == credential else text.replace(credential, f"@{{{operand}}}")


def _as_var(value: Any) -> Any:
    """A var is Jinja, and a global parameter is not."""
    return f"{{% raw %}}{value}{{% endraw %}}" if isinstance(value, str) and re.search(r"\{[{%#]", value) else value


def _profile(datasets: dict[str, Any]) -> str:
    kinds = {
        str(service_name(each["connection"])): "format" in each for each in datasets.values() if each.get("connection")
    }
    lines = (
        f"  #   {name}: {{type: files, path: data/{name}}}"
        if is_files
        else f"  #   {name}: {{type: duckdb, path: {name}.duckdb}}"
        for name, is_files in sorted(kinds.items())
    )
    return "\n".join(
        [
            "factory:",
            "  target: dev",
            "  outputs:",
            "    dev: {type: duckdb, path: warehouse.duckdb}",
            "  # A linked service with no connection of its name gets a sandbox under .sqlpipe/. To bind them:",
            "  # connections:",
            *lines,
            "",
        ]
    )


def plan(export: Export) -> Imported:
    return _Importer(export).run()
