"""The methods of a selector, such as `tag:` and `path:`. Each says whether a node matches a value."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, get_args

from sqlpipe.spec.errors import SqlpipeError, unknown, unsupported
from sqlpipe.spec.models import Kind, Node

Matcher = Callable[[Node, str], bool]
_NEVER_HERE = ("metric", "semantic_model", "saved_query", "function", "operation")
_ELSEWHERE = {
    "state": "`build --changed` builds what changed, with no state folder.",
    "result": "`retry` goes on from a failure.",
    "source_status": "`build --changed` builds what reads a source that changed.",
}


def _fqn(node: Node, value: str) -> bool:
    names = (node.short_name, *((node.name, f"{node.short_name}.v{node.version}") if node.version else ()))
    spellings = (*names, ".".join(node.fqn), ".".join(node.fqn[1:]))
    return node.kind != "source" and any(_within(name, value, ".") for name in spellings)


def _within(name: str, pattern: str, separator: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}{separator}*")


def _path(node: Node, value: str) -> bool:
    """A file or folder that holds the node, or the YAML that describes it."""
    wanted = PurePosixPath(value).parts
    for file in filter(None, (node.place.file, node.described_in)):
        parts = PurePosixPath(file).parts
        if "**" in wanted:
            if any(_within(file, "/".join(wanted).replace("**/", each), "/") for each in ("*/", "")):
                return True
        elif len(parts) >= len(wanted) and all(map(fnmatchcase, parts, wanted)):
            return True
    return False


def _file(node: Node, value: str) -> bool:
    file = PurePosixPath(node.place.file)
    return fnmatchcase(file.name, value) or fnmatchcase(file.stem, value)


def _named(kind: str) -> Matcher:
    """By its name, with or without its package's in front."""

    def matches(node: Node, value: str) -> bool:
        if node.kind != kind:
            return False
        name = node.name.removeprefix("source:") if kind == "source" else node.short_name
        is_qualified = value.count(".") > name.count(".")
        return _within(f"{node.package}.{name}" if is_qualified else name, value, ".")

    return matches


def _test_type(node: Node, value: str) -> bool:
    generic, singular = node.kind == "test" and bool(node.test_name), node.kind == "test" and not node.test_name
    types = {"generic": generic, "schema": generic, "singular": singular, "data": generic or singular}
    types["unit"] = node.kind == "unit_test"
    if value not in types:
        raise unknown("test type", value, types)
    return types[value]


def _test_name(node: Node, value: str) -> bool:
    name = node.short_name if node.kind == "unit_test" else node.test_name.rpartition(".")[2]
    return bool(name) and fnmatchcase(name, value)


def is_of_type(node: Node, value: str) -> bool:
    if value not in (*get_args(Kind), *_NEVER_HERE):
        raise unknown("resource type", value, get_args(Kind))
    return node.kind == value


def _version(node: Node, value: str) -> bool:
    if value not in (known := ("latest", "prerelease", "old", "none")):
        raise unknown("version selector", value, known)
    return node.kind == "model" and (node.version_status or "none") == value


def _setting(node: Node, path: Iterable[str]) -> Any:
    value: Any = {"enabled": True, **node.config, "tags": list(node.tags), "materialized": node.materialized or None}
    if node.kind == "seed":
        value["materialized"] = "seed"
    if node.kind == "test":
        value |= {"materialized": "test", "severity": "warn" if node.warns else "error"}
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _config(path: list[str]) -> Matcher:
    def matches(node: Node, value: str) -> bool:
        found = _setting(node, path)
        return any(
            str(each).lower() == value.lower() if isinstance(each, bool) or path == ["severity"] else str(each) == value
            for each in (found if isinstance(found, list | tuple) else [found])
            if each is not None
        )

    return matches


_METHODS: dict[str, Matcher] = {
    "fqn": _fqn,
    "tag": lambda node, value: any(fnmatchcase(tag, value) for tag in node.tags),
    "path": _path,
    "file": _file,
    "package": lambda node, value: fnmatchcase(node.package, value),
    "source": _named("source"),
    "exposure": _named("exposure"),
    "unit_test": _named("unit_test"),
    "resource_type": is_of_type,
    "test_type": _test_type,
    "test_name": _test_name,
    "group": lambda node, value: "group" in node.config and fnmatchcase(str(node.config["group"]), value),
    "access": lambda node, value: node.kind == "model" and node.config.get("access", "protected") == value,
    "version": _version,
    **dict.fromkeys(_NEVER_HERE[:-1], lambda node, value: False),
}


def matcher(method: str) -> Matcher:
    name, *path = method.split(".")
    if name == "config":
        if not path:
            raise SqlpipeError("'config' needs a key", hint="Write it as config.materialized:table.")
        return _config(path)
    if name in _ELSEWHERE:
        raise unsupported(f"the selector method '{name}'", hint=_ELSEWHERE[name])
    if method not in _METHODS:
        raise unknown("selector method", method, (*_METHODS, "config.materialized", "selector"))
    return _METHODS[method]
