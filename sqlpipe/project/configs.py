"""A node's config, gathered from project files, YAML properties and `config()`, the last winning."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from sqlpipe.project import yaml
from sqlpipe.project.functions import Vars
from sqlpipe.project.settings import Layout, is_dbt_file
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Spec, fields_by_key
from sqlpipe.spec.errors import Place, Problems, Refused, unknown
from sqlpipe.spec.expressions import Unknown
from sqlpipe.spec.models import HOOK_KEYS, NodeConfig

T = TypeVar("T", bound=Spec)
Setting = tuple[str, Any, Place]
Render = Callable[[Any, Place], Any]
_LATE = (*HOOK_KEYS, "sql_header", "where", "docs", "description", "loaded_at_query")


def settings_of(tree: Mapping[str, Any], place: Place) -> list[Setting]:
    return [(key, value, place / key) for key, value in tree.items()]


def merged(settings: Iterable[Setting]) -> dict[str, Any]:
    """Tags and hooks add up, and so do keys and values; anything else is replaced."""
    values: dict[str, Any] = {}
    for key, value, _ in settings:
        if key == "tags" or key in HOOK_KEYS:
            key = key.replace("_", "-")
            values[key] = [*values.get(key, ()), *_listed(value)]
        elif key == "grants" and isinstance(value, dict):
            before = values.get(key, {})
            values[key] = before | {
                name.lstrip("+"): [*(before.get(name[1:], ()) if name.startswith("+") else ()), *_listed(grantees)]
                for name, grantees in value.items()
            }
        elif not isinstance(value, Unknown):
            is_joined = isinstance(value, dict) and isinstance(values.get(key), dict) and key != "persist_docs"
            values[key] = values[key] | value if is_joined else value
    return values


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def is_enabled(settings: Sequence[Setting], place: Place) -> bool:
    """Asked first, since nothing else about a disabled node matters."""
    last = [setting for setting in settings if setting[0] == "enabled"][-1:]
    return not last or combine(NodeConfig, last, place).enabled


def combine(spec: type[T], settings: Sequence[Setting], place: Place, *, lenient: bool = False) -> T:
    """A problem points to where its key was last set. dbt lets a config have keys of the user's own: `lenient`."""
    values = merged(settings)
    if isinstance(values.get("enabled"), str):
        values["enabled"] = values["enabled"].strip()
    try:
        return spec.parse(values, Place(""), lenient=lenient)
    except Refused as refusal:
        places: dict[str | int, Place] = {key: spot for key, _, spot in settings}
        for problem in refusal.problems:
            problem.place = places.get(problem.place.path[0], place) if problem.place and problem.place.path else place
        raise Refused(*refusal.problems) from None


def slips(spec: type[Spec], settings: Sequence[Setting]) -> Iterator[str]:
    """dbt takes any key as the user's own. One that is nearly a real key is worth a word."""
    for key, _, place in settings:
        if meant := _meant(spec, key):
            yield f"{place}: the config '{key}' does nothing. Did you mean '{meant}'?"


@cache
def _meant(spec: type[Spec], key: str) -> str | None:
    if key in (known := (*fields_by_key(spec), *spec.inert_keys)):
        return None
    from difflib import get_close_matches

    return next(iter(get_close_matches(key, known, 1, 0.88)), None)


def rendered(tree: Mapping[str, Any], place: Place, render: Render) -> list[Setting]:
    """The settings of a `config:` block. Those that are SQL wait until their node is rendered."""
    return [
        (key, value if key in _LATE else render(value, spot), spot) for key, value, spot in settings_of(tree, place)
    ]


class FolderConfigs:
    """The `models:`, `seeds:` or other such trees of the project files of a project and its packages."""

    def __init__(
        self, layouts: Sequence[Layout], sections: tuple[str, ...], spec: type[Spec], trees: Trees, variables: Vars
    ) -> None:
        self._keys = {*fields_by_key(spec), *spec.inert_keys, *spec.unsupported_keys}
        self._root, self._packages = layouts[0].name, {layout.name for layout in layouts}
        self._trees, self._variables = trees, variables
        self._by_folder: defaultdict[tuple[str, ...], list[Setting]] = defaultdict(list)
        """By whose file it is, the package that it is for or none, and the folders."""
        self._places: dict[tuple[str, ...], Place] = {}
        for layout in layouts:
            for tree, place in layout.documents:
                for section in sections:
                    top = yaml.mapping((tree or {}).get(section), place / section, f"'{section}'")
                    self._read(top, place / section, (layout.name,))

    def _read(self, tree: dict[str, Any], place: Place, path: tuple[str, ...]) -> None:
        owner, is_dbt = path[0], is_dbt_file(place)
        # To dbt, keys and values with no + before them are always a folder.
        inner = {
            key: value
            for key, value in tree.items()
            if key[:1] != "+" and isinstance(value, dict | None) and ((is_dbt and value) or key not in self._keys)
        }
        variables = self._variables.within(owner)
        scope = {"var": variables.var_in_dbt_file if is_dbt else variables.var}
        for key, value in tree.items():
            if key not in inner:
                name = key.removeprefix("+").strip()
                value = value if name in _LATE else self._trees.render(value, place / key, scope)
                self._by_folder[path].append((name, value, place / key))
        for key, value in inner.items():
            if len(path) > 1 or key in self._packages:
                below = (*path, key)
            elif is_dbt:
                continue  # It is for a package that is not installed.
            else:
                below = (owner, owner, key)
            if not is_dbt and below[:2] == (self._root, self._root) and below[2:]:
                self._places[below[2:]] = place / key
            self._read(value or {}, place / key, below)

    def _of(self, owner: str, path: tuple[str, ...]) -> list[Setting]:
        levels = ((owner, *path[:depth]) for depth in range(len(path) + 1))
        return [setting for level in levels for setting in self._by_folder.get(level, ())]

    def around(self, package: str, path: tuple[str, ...], own: Iterable[Setting] = ()) -> list[Setting]:
        """`path` is a node's folders, and then its name. What the project says of a package's node wins over `own`."""
        over = self._of(self._root, (package, *path)) if package != self._root else []
        return [*self._of(package, (package, *path)), *own, *over]

    def check_used(self, paths: Iterable[tuple[str, ...]], problems: Problems) -> None:
        used = {path[:depth] for path in paths for depth in range(len(path) + 1)}
        for folder, place in self._places.items():
            if folder not in used and folder[:-1] in used:
                beside = (path[-1] for path in used if path and path[:-1] == folder[:-1])
                problems.append(unknown("folder or model", folder[-1], beside, place))
