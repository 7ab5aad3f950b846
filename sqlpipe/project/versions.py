"""A model with `versions` is several models, each in a file of its own."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from sqlpipe.project import yaml
from sqlpipe.spec.base import Spec, Texts, as_text
from sqlpipe.spec.errors import Place, SqlpipeError, unknown


class Version(NamedTuple):
    model: str
    number: str
    status: Literal["latest", "old", "prerelease"]


class _Inherited(Spec):
    """Which of the model's columns a version has."""

    include: Texts = ("all",)
    exclude: Texts = ()

    def has(self, name: str) -> bool:
        return (self.include in (("all",), ("*",)) or name in self.include) and name not in self.exclude


def entries(tree: dict[str, Any], place: Place, files: Collection[str]) -> Iterator[tuple[Any, Place, Version]]:
    """Each version's properties, under the name of its file."""
    model, listed = str(tree.get("name")), list(yaml.entries(tree["versions"], place / "versions", "'versions'"))
    numbers = [str(as_text(yaml.mapping(each, spot, "a version").get("v", ""))) for each, spot in listed]
    if "" in numbers or len(set(numbers)) < len(numbers):
        raise SqlpipeError("each version needs a 'v' of its own", place / "versions")
    latest = str(as_text(tree.get("latest_version") or max(numbers, key=_order)))
    if latest not in numbers:
        raise unknown("version", latest, numbers, place / "latest_version")
    shared = {key: value for key, value in tree.items() if key not in ("versions", "latest_version")}
    for number, (own, spot) in zip(numbers, listed, strict=True):
        name = own.get("defined_in") or f"{model}_v{number}"
        if name not in files and number == latest and model in files:
            name = model
        config = {"alias": f"{model}_v{number}".replace(".", "_"), **(shared.get("config") or {})}
        merged = shared | {key: value for key, value in own.items() if key not in ("v", "defined_in")}
        merged |= {"name": name, "config": config | (own.get("config") or {}), "columns": _columns(shared, own, spot)}
        status = "latest" if number == latest else "old" if _order(number) < _order(latest) else "prerelease"
        yield merged, spot, Version(model, number, status)  # type: ignore[arg-type]


def _order(number: str) -> tuple[float, str]:
    return (float(number), "") if number.replace(".", "", 1).isdigit() else (float("inf"), number)


def _columns(shared: dict[str, Any], own: dict[str, Any], place: Place) -> list[Any]:
    rule, added = _Inherited(), []
    for column, spot in yaml.entries(own.get("columns"), place / "columns", "'columns'"):
        if "name" in yaml.mapping(column, spot, "a column"):
            added.append(column)
        else:
            rule = _Inherited.parse(column, spot)
    replaced = {column["name"] for column in added}
    kept = (each for each in shared.get("columns") or () if isinstance(each, dict) and each.get("name") not in replaced)
    return [*(column for column in kept if rule.has(str(column.get("name")))), *added]
