"""A test in YAML: a call of the macro `test_NAME`, which is one of the four built in, the project's or a package's."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sqlpipe.dbt import checks
from sqlpipe.project import configs, facts, yaml
from sqlpipe.project.functions import Vars
from sqlpipe.project.homes import Home
from sqlpipe.project.tables import table_of
from sqlpipe.spec.base import fields_by_key
from sqlpipe.spec.errors import Place, SqlpipeError, unknown
from sqlpipe.spec.hooks import Judging
from sqlpipe.spec.models import Node, TestConfig
from sqlpipe.sql import jinja
from sqlpipe.sql.templates import ModelTemplate, has_jinja
from sqlpipe.sql.values import plain_text

_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*")
_CONFIG_KEYS = {*fields_by_key(TestConfig), "meta"} - {"quoting", "full_refresh", "persist_docs", "grants", "indexes"}


class GenericTest(NamedTuple):
    name: str
    kind: str
    """As it was written, with its package if it names one."""
    model: str
    arguments: dict[str, Any]
    settings: list[configs.Setting]
    place: Place
    description: str = ""

    def write(self) -> Any:
        names = jinja.current().names
        model = names["node_named"](self.model)
        arguments = {key: self._value(value, self.place / key) for key, value in self.arguments.items()}
        macro = self._macro()
        if names["execute"]:
            if where := names["config"].get("where"):
                names["config"].set("where", _template(where, self.place).text() if has_jinja(where) else where)
            model = names["get_where_subquery"](model)
        elif self.kind in checks.NAMES and not isinstance(macro, jinja.NamedMacro):
            self._check_arguments()
        return macro(model=model, **arguments)

    def _macro(self) -> Any:
        package, _, kind = self.kind.rpartition(".")
        home = jinja.current().names
        if package and not isinstance(home := home.get(package, None), dict):
            raise SqlpipeError(f"the package '{package}' is not installed", self.place, "List it in packages.yml.")
        if f"test_{kind}" not in home:
            known = (name.removeprefix("test_") for name in home if name.startswith("test_"))
            raise unknown("test", kind, known, self.place)
        return home[f"test_{kind}"]

    def _check_arguments(self) -> None:
        parameters = _parameters(self.kind)
        known = [each.name for each in parameters]
        if stray := [name for name in self.arguments if name not in known]:
            raise unknown("key", stray[0], (*known, *_CONFIG_KEYS), self.place / stray[0])
        for each in parameters:
            if each.default is each.empty and each.name not in self.arguments:
                raise SqlpipeError(f"'{each.name}' is required", self.place, f"Add '{each.name}:' here.")

    def _value(self, tree: Any, place: Place) -> Any:
        if isinstance(tree, dict):
            return {key: self._value(value, place / key) for key, value in tree.items()}
        if isinstance(tree, list):
            return [self._value(value, place / index) for index, value in enumerate(tree)]
        if isinstance(tree, str) and _BARE_CALL.fullmatch(tree):
            return _template(f"{{{{ {tree} }}}}", place).value()
        return _template(tree, place).value() if isinstance(tree, str) and has_jinja(tree) else tree


@cache
def _parameters(kind: str) -> list[inspect.Parameter]:
    return list(inspect.signature(getattr(checks.Checks, f"test_{kind}")).parameters.values())[2:]


@lru_cache(maxsize=4096)
def _template(text: str, place: Place) -> ModelTemplate:
    return ModelTemplate(text, place, {})


def read(
    tree: Any, place: Place, model: Node, column: str | None, render: configs.Render, *, is_dbt: bool
) -> GenericTest:
    if isinstance(tree, dict) and "test_name" in tree:
        kind, given = tree["test_name"], {key: value for key, value in tree.items() if key != "test_name"}
    elif isinstance(tree, dict) and len(tree) == 1:
        kind = next(iter(tree))
        given, place = dict(yaml.mapping(tree[kind], place / kind, "a test's settings")), place / kind
    elif isinstance(tree, str):
        kind, given = tree, {}
    else:
        raise SqlpipeError("a test is a name, or a name with its settings indented under it", place)
    given |= yaml.mapping(given.pop("arguments", None), place / "arguments", "'arguments'")
    name, description = given.pop("name", None), given.pop("description", None)
    settings = configs.rendered({key: given.pop(key) for key in list(given) if key in _CONFIG_KEYS}, place, render)
    settings += configs.rendered(
        yaml.mapping(given.pop("config", None), place / "config", "'config'"), place / "config", render
    )
    arguments = ({} if column is None else {"column_name": column}) | given
    name = name or _name(str(kind).strip(), model, arguments, is_dbt=is_dbt)
    return GenericTest(str(name), str(kind).strip(), model.name, arguments, settings, place, str(description or ""))


def _name(kind: str, model: Node, arguments: dict[str, Any], *, is_dbt: bool) -> str:
    """As dbt makes it: of the test, the model, and the arguments in the order of their names."""

    def words() -> Iterator[str]:
        for key, value in sorted(arguments.items()):
            for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
                if is_dbt:
                    yield re.sub(r"\W+", "_", str(each), flags=re.ASCII)
                elif key != "quote":
                    yield re.sub(r"\W+", "_", plain_text(each).strip('"'))

    package, _, kind = kind.rpartition(".")
    subject = (package, "source" * (model.kind == "source"), kind, *model.fqn[1 + len(model.folders) :])
    return f"{'_'.join(filter(None, subject))}_{'__'.join(words())}"


def judging(test: Node, config: TestConfig, home: Home, variables: Vars) -> Judging:
    stores = home.functions["flags"].STORE_FAILURES if config.store_failures is None else config.store_failures
    kind = config.store_failures_as or ("table" if stores else "ephemeral")
    rules = Judging(config.fail_calc, config.warn_if, config.error_if, config.limit)
    if kind == "ephemeral":
        return rules
    where = {"custom_schema": config.custom_schema or "dbt_test__audit", "alias": facts.alias_of(test)}
    return replace(rules, store=table_of(test, config.model_copy(update=where), home, variables), store_as=kind)
