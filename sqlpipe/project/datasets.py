"""Declared datasets, and the ways that an activity names one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlpipe.project import yaml
from sqlpipe.project.functions import UNSET
from sqlpipe.project.trees import Trees
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, nearest, unknown
from sqlpipe.spec.expressions import Deferred, Expression, Reference, Scope, evaluate, references
from sqlpipe.spec.freshness import Freshness
from sqlpipe.sql.templates import has_jinja


class Declaration(NamedTuple):
    name: str
    settings: Deferred[Dataset]
    parameters: Mapping[str, Any]
    """Each with its own default, or UNSET."""
    freshness: Freshness | None = None

    def arguments(self, given: Mapping[str, Any], fallback: Callable[[str], Any]) -> dict[str, Any]:
        """Each parameter's value, or UNSET if it has none."""
        if stray := [name for name in given if name not in self.parameters]:
            raise unknown(f"parameter of the dataset '{self.name}':", stray[0], self.parameters)
        found = {name: given[name] if name in given else fallback(name) for name in self.parameters}
        return {name: evaluate(self.parameters[name], {}) if value is UNSET else value for name, value in found.items()}

    def bind(self, given: Mapping[str, Any], fallback: Callable[[str], Any]) -> Dataset:
        arguments = self.arguments(given, fallback)
        if missing := [name for name, value in arguments.items() if value is UNSET]:
            hint = f"Pass it, or have a pipeline parameter or a var named '{missing[0]}'."
            raise SqlpipeError(f"the dataset '{self.name}' needs its parameter '{missing[0]}'", hint=hint)
        return self.settings.evaluate(arguments | {"params": arguments})


class Datasets(dict[str, Declaration]):
    def __init__(self, documents: Iterable[yaml.Document], trees: Trees, problems: Problems) -> None:
        super().__init__()
        for tree, place in documents:
            with problems.gather():
                for name, entry in yaml.mapping(tree.get("datasets"), place / "datasets", "'datasets'").items():
                    with problems.gather(place / "datasets" / name):
                        if name in self:
                            raise SqlpipeError(
                                f"the dataset '{name}' is also declared at {self[name].settings.place}",
                                hint="Rename one.",
                            )
                        self[name] = _declaration(name, entry, place / "datasets" / name, trees, problems)

    def __missing__(self, name: str) -> Declaration:
        raise unknown("dataset", name, self)


def _declaration(name: str, entry: Any, place: Place, trees: Trees, problems: Problems) -> Declaration:
    tree = dict(yaml.mapping(entry, place, f"the dataset '{name}'"))
    listed = tree.pop("parameters", None) or []
    if isinstance(listed, dict):
        parameters = {
            key: UNSET if value is None else trees.values(value, place / "parameters" / key)
            for key, value in listed.items()
        }
    else:
        parameters = dict.fromkeys(map(str, listed if isinstance(listed, list) else [listed]), UNSET)
    aging = {key: tree.pop(key) for key in ("freshness", "loaded_at_field") if key in tree}
    freshness = Freshness.parse(trees.render(aging, place), place) if aging else None
    limits = freshness.freshness if freshness and not freshness.loaded_at_field else None
    if limits and (limits.filter or "path" not in tree):
        problems.add("this 'freshness' needs a 'loaded_at_field'", place / "freshness", "Name the column of its times.")
    settings = inline(tree, place, trees, problems)
    for root, member, spot, _ in settings.references():
        if (member if root == "params" else root) not in (*parameters, None, "ref", "source", "dataset"):
            used = member if root == "params" else root
            problems.add(
                f"'{used}' is not a parameter of the dataset '{name}'", spot, f"Declare it: parameters: [{used}]"
            )
    return Declaration(name, settings, parameters, freshness)


def inline(tree: dict[str, Any], place: Place, trees: Trees, problems: Problems) -> Deferred[Dataset]:
    before = len(problems)
    settings = trees.settings(Dataset, tree, place, problems)
    places = [tree[key] for key in ("path", "table", "query") if tree.get(key)]
    if len(problems) == before and (not places or sum(not has_jinja(str(each)) for each in places) > 1):
        problems.add("a dataset needs exactly one of 'path', 'table' and 'query'", place)
    return settings


class Named(Expression):
    """A declared dataset, as an activity names it."""

    def __init__(
        self, name: Any, given: Any, place: Place, find: Callable[[str, Mapping[str, Any], Scope], Dataset]
    ) -> None:
        self.name, self.given, self.place, self.find = name, given, place, find
        self.source = str(name)

    def references(self) -> Iterator[Reference]:
        if isinstance(self.name, str):
            yield Reference("dataset", self.name, self.place)
        yield from references([self.name, self.given])

    def evaluate(self, scope: Scope) -> Dataset:
        return self.find(
            str(evaluate(self.name, scope)), yaml.mapping(evaluate(self.given, scope), self.place, "'with'"), scope
        )


def read_use(
    tree: Any, place: Place, trees: Trees, find: Callable[[str, Mapping[str, Any], Scope], Dataset]
) -> Expression:
    """`sales`, `{dataset: sales, with: {...}}`, or a dataset's own keys."""
    if isinstance(tree, str):
        if "/" in tree or tree.lower().endswith((".csv", ".parquet", ".json")):
            raise SqlpipeError(
                f"'{tree}' is read as the name of a dataset", place, f'For a file, write {{path: "{tree}"}}.'
            )
        return Named(trees.values(tree, place), {}, place, find)
    problems, tree = Problems(), yaml.mapping(tree, place, "a dataset")
    use: Expression
    if "dataset" in tree:
        for key in tree.keys() - {"dataset", "with"}:
            problems.add(f"unknown key '{key}' beside 'dataset'", place / key, nearest(key, ["with"]))
        use = Named(
            trees.values(tree["dataset"], place / "dataset"),
            trees.values(tree.get("with") or {}, place / "with"),
            place,
            find,
        )
    else:
        use = inline(tree, place, trees, problems)
    problems.refuse()
    return use
