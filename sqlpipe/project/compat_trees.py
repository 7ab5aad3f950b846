"""The settings of a `compat: adf` activity as trees of ADF's expressions, and what they need bound."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from sqlpipe.adf.bindings import ServiceName
from sqlpipe.adf.exports.arm import Secret
from sqlpipe.adf.expressions import is_expression
from sqlpipe.adf.scope import Setting
from sqlpipe.adf.stores import Store
from sqlpipe.adf.translate.activities import SQL_FILE
from sqlpipe.adf.translate.properties import credentials
from sqlpipe.project import yaml
from sqlpipe.project.trees import Trees
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import Expression, Lazy, Leaf, Reference, Scope, evaluate, references
from sqlpipe.spec.pipelines import Activity
from sqlpipe.spec.protocols import ConnectionEntry

if TYPE_CHECKING:
    from sqlpipe.project.compat import Compat


class Use(Expression):
    """A dataset with its parameters, and what one activity adds to it."""

    def __init__(
        self, declared: dict[str, Any], parameters: Mapping[str, Any], given: Any, more: dict[str, Any], place: Place
    ) -> None:
        self.declared, self.parameters, self.given, self.more, self.place = declared, parameters, given, more, place
        self.source = str(place)

    def references(self) -> Iterator[Reference]:
        return references([self.given, self.more])

    def evaluate(self, scope: Scope) -> Store:
        given = {name.lower(): value for name, value in evaluate(self.given, scope).items()}
        arguments = {
            name: given[name.lower()] if name.lower() in given else evaluate(default, scope)
            for name, default in self.parameters.items()
        }
        # With no name for its file, a dataset would mean the whole folder, which a Delete would empty.
        where = [self.declared.get(key) for key in ("container", "folder", "file")]
        used = {str(name).lower() for root, name, *_ in references(where) if root == "dataset"}
        if unset := [
            name for name, value in arguments.items() if value is None and name.lower() in used - given.keys()
        ]:
            raise SqlpipeError(f"the dataset's parameter '{unset[0]}' is given no value, and has no default")
        return Store.parse(
            evaluate(dict(self.declared), {**scope, "dataset": arguments}) | evaluate(self.more, scope), self.place
        )


class _Service(Expression):
    """A linked service with parameters."""

    def __init__(self, name: str, given: Any) -> None:
        self.source, self._given = name, given

    def references(self) -> Iterator[Reference]:
        return iter(())

    def evaluate(self, scope: Scope) -> ServiceName:
        name = ServiceName(self.source)
        name.parameters = lambda: evaluate(self._given, scope)
        return name


class AdfTrees(Trees):
    def __init__(self, compat: "Compat", readers: Mapping[Leaf, Any] | None = None) -> None:
        plain = dict.fromkeys((Leaf.SQL, Leaf.PATH, Leaf.URL), self.values)
        super().__init__({}, {**plain, Leaf.CONDITION: self._condition, Leaf.DATASET: compat.use, **(readers or {})})
        self._compat = compat

    def with_readers(self, readers: Mapping[Leaf, Any]) -> Trees:
        return AdfTrees(self._compat, readers)

    def values(self, tree: Any, place: Place) -> Any:
        if isinstance(tree, dict) and tree.keys() == {SQL_FILE}:
            tree = yaml.read_bytes(self._compat.folder / tree[SQL_FILE], tree[SQL_FILE]).decode("utf-8-sig", "replace")
        if isinstance(tree, dict) and tree.keys() == {"linked_service", "with"}:
            return _Service(str(tree["linked_service"]), self.values(tree["with"], place))
        if not isinstance(tree, str):
            return super().values(tree, place)
        if isinstance(tree, Secret):
            self._compat.secrets.add(credentials(tree))
        return Setting(tree, place, self._compat.factory) if is_expression(tree) else str(tree)

    def _condition(self, tree: Any, place: Place) -> Lazy:
        return _Condition(self.values(tree, place))


class _Condition(Lazy):
    def holds(self, scope: Scope) -> bool:
        value = self.value(scope)
        if str(value).lower() not in ("true", "false"):
            raise SqlpipeError(f"the condition must be true or false, and is {str(value)[:60]!r}")
        return super().holds(scope)


def linked_services(activity: Activity) -> Iterator[str]:
    settings = activity.settings.tree
    uses = [*settings.values(), *(settings.get("datasets", {}).values() if activity.kind == "dataflow" else ())]
    stores = [settings, *(each.declared | each.more for each in uses if isinstance(each, Use))]
    stores += [{"connection": settings.get("storage")}] * (activity.kind == "hive")
    named = (store.get("connection") for store in stores if not activity.settings.spec.is_external)
    return (each if isinstance(each, str) else each.source for each in named if isinstance(each, str | _Service))


def outside_need(activity: Activity, entries: Mapping[str, ConnectionEntry]) -> str | None:
    from sqlpipe.adf.activities.external import SUBSTITUTE, need_of

    tree = activity.settings.tree
    service = getattr(named := tree.get("connection", ""), "source", named)
    return need_of(activity.name, tree, str(service), entries) if activity.kind == "external" else SUBSTITUTE
