"""selectors.yml: selections that have a name."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeInt

from sqlpipe.project import yaml
from sqlpipe.project.trees import Trees
from sqlpipe.spec import selection
from sqlpipe.spec.base import Keys, Spec, Text
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.selection import Combined, Indirect, NamedSelector, Selector, Term

FILE = "selectors.yml"


class _File(Spec):
    inert_keys: ClassVar[Keys] = ("version", "anchors")

    selectors: list[Any] = []


class _Entry(Spec):
    name: Text
    description: Text = ""
    default: bool = False
    definition: Any


class _Criteria(Spec):
    method: Text
    value: Text
    parents: bool = False
    parents_depth: NonNegativeInt | None = None
    children: bool = False
    children_depth: NonNegativeInt | None = None
    childrens_parents: bool = False
    indirect_selection: Indirect | None = None
    exclude: list[Any] = []


def read(folder: Path, trees: Trees) -> dict[str, NamedSelector]:
    if not (folder / FILE).is_file():
        return {}
    tree, place = yaml.read(folder / FILE, FILE)
    found: dict[str, NamedSelector] = {}
    for each, spot in yaml.entries(_File.parse(tree or {}, place).selectors, place / "selectors", "'selectors'"):
        entry = _Entry.parse(trees.render(each, spot), spot)
        if entry.name in found:
            raise SqlpipeError(f"the selector '{entry.name}' is defined twice", spot, "Rename one.")
        if entry.default and any(other.is_default for other in found.values()):
            raise SqlpipeError("only one selector can be the default", spot / "default")
        found[entry.name] = NamedSelector(_definition(entry.definition, spot / "definition"), entry.default)
    return found


def _definition(tree: Any, place: Place) -> Selector:
    if isinstance(tree, str):
        return selection.parse([tree], place)
    tree = yaml.mapping(tree, place, "a selector's definition")
    if len(tree) == 1:
        ((key, value),) = tree.items()
        if key in ("union", "intersection"):
            parts, left_out = [], []
            for part, spot in yaml.entries(value, place / key, f"'{key}'"):
                if isinstance(part, dict) and part.keys() == {"exclude"}:
                    left_out += _excluded(part["exclude"], spot)
                else:
                    parts.append(_definition(part, spot))
            return _without(Combined("union" if key == "union" else "intersection", tuple(parts)), left_out)
        if key not in _Criteria.model_fields:
            return Term.parse(f"{key}:{value}", place)
    given = _Criteria.parse(tree, place)
    term = replace(
        Term.parse(f"{given.method}:{given.value}", place),
        up=given.parents_depth if given.parents else 0,
        down=given.children_depth if given.children else 0,
        parents_of_children=given.childrens_parents,
        indirect=given.indirect_selection,
    )
    return _without(term, _excluded(given.exclude, place))


def _excluded(tree: Any, place: Place) -> list[Selector]:
    return [_definition(*each) for each in yaml.entries(tree, place / "exclude", "'exclude'")]


def _without(wanted: Selector, left_out: list[Selector]) -> Selector:
    return Combined("difference", (wanted, *left_out)) if left_out else wanted
