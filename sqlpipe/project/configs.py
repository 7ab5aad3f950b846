"""A node's config, gathered from project files, YAML properties and `config()`, the last winning."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlpipe.project import yaml
from sqlpipe.project.settings import DBT_FILE, Layout
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Spec, fields_by_key
from sqlpipe.spec.errors import Place, Problems, Refused, unknown
from sqlpipe.spec.expressions import Unknown

T = TypeVar("T", bound=Spec)
Setting = tuple[str, Any, Place]


def settings_of(tree: Mapping[str, Any], place: Place) -> list[Setting]:
    return [(key, value, place / key) for key, value in tree.items()]


def merged(settings: Iterable[Setting]) -> dict[str, Any]:
    """Tags add up, and so do keys and values; anything else is replaced."""
    values: dict[str, Any] = {}
    for key, value, _ in settings:
        if key == "tags":
            values[key] = [*values.get(key, ()), *(value if isinstance(value, list) else [value] if value else [])]
        elif not isinstance(value, Unknown):
            values[key] = (
                values[key] | value if isinstance(value, dict) and isinstance(values.get(key), dict) else value
            )
    return values


def combine(spec: type[T], settings: Sequence[Setting], place: Place) -> T:
    """A problem points to where its key was last set."""
    try:
        return spec.parse(merged(settings), Place(""))
    except Refused as refusal:
        places: dict[str | int, Place] = {key: spot for key, _, spot in settings}
        for problem in refusal.problems:
            problem.place = places.get(problem.place.path[0], place) if problem.place and problem.place.path else place
        raise Refused(*refusal.problems) from None


class FolderConfigs:
    """The `models:`, `seeds:` or `tests:` trees of the project files."""

    def __init__(self, layout: Layout, sections: tuple[str, ...], spec: type[Spec], trees: Trees) -> None:
        self._keys = {*fields_by_key(spec), *spec.inert_keys, *spec.unsupported_keys}
        self._trees, self._project = trees, layout.name
        self._by_folder: dict[tuple[str, ...], list[Setting]] = {}
        self._places: dict[tuple[str, ...], Place] = {}
        self._unrendered = {*spec.inert_keys, *spec.unsupported_keys, "where"}
        for tree, place in layout.documents:
            for section in sections:
                self._read(
                    yaml.mapping((tree or {}).get(section), place / section, f"'{section}'"), place / section, ()
                )

    def _read(self, tree: dict[str, Any], place: Place, folder: tuple[str, ...]) -> None:
        inner = {
            key: value
            for key, value in tree.items()
            if key[:1] != "+" and key not in self._keys and isinstance(value, dict | None)
        }
        self._by_folder.setdefault(folder, []).extend(
            (name, value if name in self._unrendered else self._trees.render(value, place / key), place / key)
            for key, value in tree.items()
            if key not in inner and (name := key.removeprefix("+"))
        )
        for key, value in inner.items():
            is_project = key == self._project and len(place.path) == 1
            if not is_project and place.file != DBT_FILE:
                self._places[*folder, key] = place / key
            # In dbt's file, any other name at the top is a package's.
            if is_project or place.file != DBT_FILE or len(place.path) > 1:
                self._read(value or {}, place / key, folder if is_project else (*folder, key))

    def of(self, path: tuple[str, ...]) -> Iterator[Setting]:
        """`path` is a node's folders, and then its name."""
        return (setting for depth in range(len(path) + 1) for setting in self._by_folder.get(path[:depth], ()))

    def check_used(self, paths: Iterable[tuple[str, ...]], problems: Problems) -> None:
        used = {path[:depth] for path in paths for depth in range(len(path) + 1)}
        for folder, place in self._places.items():
            if folder not in used and folder[:-1] in used:
                beside = (path[-1] for path in used if path and path[:-1] == folder[:-1])
                problems.append(unknown("folder or model", folder[-1], beside, place))
