"""profiles.yml: the chosen target, and its connections."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from sqlpipe.project import locations, yaml
from sqlpipe.project.settings import Layout
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.secrets import SECRET_NAME, Secrets

TARGET_TYPES = {"duckdb": "main", "postgres": "public", "sqlserver": "dbo", "spark": "default"}
"""Each with its default schema."""


class _Shared(Spec):
    """What a profile gives all its targets, and a target may give for itself."""

    connections: dict[str, Any] = {}
    """Other systems, by name."""
    substitutes: dict[str, dict[str, Any]] = {}
    """What runs in place of an activity, by its name or type: another activity, or an `output`."""
    linked_services: Literal["sandbox", "live"] | None = None
    """With `live`, an ADF export's linked services that are not bound connect by their own settings."""
    state: Text | None = None
    """Where runs and triggers are recorded: a folder on a local disk (by default `.sqlpipe`), or the name of a
    `postgres` connection, such as `target`."""
    keep_runs: Seconds | None = None
    """How long to keep runs, with their steps and spools, such as `90 days`. By default, for ever."""
    threads: PositiveInt | None = None
    """How many models are built at once, by default 4."""
    collation: Literal["exact", "native"] | None = None
    """With `native`, transpiled SQL compares and sorts text as the database does, and not by its bytes."""


class _Profile(_Shared):
    target: Text | None = None
    """The target that is used without `--target`."""
    outputs: dict[str, Any]
    """The targets, by name."""


@dataclass(frozen=True)
class Target:
    name: str = "default"
    type: str = "duckdb"
    schema: str = "main"
    threads: int = 4
    state: str = locations.STATE
    profile_name: str = ""
    connections: Mapping[str, ConnectionEntry] = field(default_factory=dict)
    public: Mapping[str, Any] = field(default_factory=dict)
    """Its own settings, less the secret ones."""
    collation: str = "exact"
    substitutes: Mapping[str, yaml.Document] = field(default_factory=dict)
    is_live: bool = False
    keep_runs: float | None = None

    @property
    def dialect(self) -> str:
        return "tsql" if self.type == "sqlserver" else self.type

    @property
    def external_root(self) -> str:
        """Where an `external` model with no `location` goes."""
        return str(self.public.get("external_root") or ".")

    @property
    def facts(self) -> dict[str, Any]:
        """`target` in templates."""
        database = self.public.get("dbname") or self.public.get("database") or ""
        if self.type == "duckdb" and not database:
            # As DuckDB names it.
            database = Path(str(self.public.get("path", "memory"))).name.strip(".:").partition(".")[0]
            database += "_db" * (database in ("main", "temp", "system"))
        own = {name: getattr(self, name) for name in ("name", "type", "schema", "threads", "profile_name")}
        return {"database": database, "dbname": database, **self.public, **own}


def without_profile(name: str | None) -> Target:
    """For `query` and `copy`, which need no project. Nothing can be stored in this target."""

    def refuse() -> Mapping[str, Any]:
        raise SqlpipeError(
            f"there is no {locations.PROFILES_FILE} here",
            hint="Run `sqlpipe init`, or give --project-dir or --profiles-dir.",
        )

    return Target(name or Target.name, connections={TARGET: ConnectionEntry(TARGET, "duckdb", refuse)})


def load(document: yaml.Document, layout: Layout, target_name: str | None, trees: Trees, secrets: Secrets) -> Target:
    profile_name = locations.profile_name(document, layout.settings.profile)
    place = document.place / profile_name
    profile = _Profile.parse(
        _rendered(document.tree[profile_name], place, trees, skip=("target",) if target_name else ()), place
    )
    name = target_name or profile.target or (next(iter(profile.outputs)) if len(profile.outputs) == 1 else "default")
    if name not in profile.outputs:
        raise unknown("target", name, profile.outputs, place / ("outputs" if target_name else "target"))

    target_place = place / "outputs" / name
    own_keys, written = _Shared.model_fields, yaml.mapping(profile.outputs[name], target_place, "this")
    # A vault is asked only when the target is opened.
    withheld = {key: value for key, value in written.items() if key not in own_keys and _asks_vault(value)}
    tree = _rendered({key: value for key, value in written.items() if key not in withheld}, target_place, trees)
    own = _Shared.parse({key: value for key, value in tree.items() if key in own_keys}, target_place)
    settings = {key: value for key, value in tree.items() if key not in own_keys}
    problems, main = Problems(), _entry(TARGET, settings, target_place, None, secrets)
    connections = {TARGET: replace(main, is_dbt=layout.is_dbt and main.type == "duckdb")}
    if withheld:
        known, rest = connections[TARGET].settings, cache(partial(_settings, withheld, target_place, trees, secrets))
        connections[TARGET] = replace(connections[TARGET], settings=lambda: {**known(), **rest()}, asks_vault=True)
    if (kind := connections[TARGET].type) not in TARGET_TYPES:
        raise unknown("target type", kind, TARGET_TYPES, target_place / "type")
    for owner, owner_place in ((profile, place), (own, target_place)):
        for each, entry in owner.connections.items():
            with problems.gather(owner_place / "connections" / each):
                if each == TARGET:
                    raise SqlpipeError("the name 'target' is taken by the target itself", hint="Choose another.")
                connections[each] = _entry(each, entry, owner_place / "connections" / each, trees, secrets)
    problems.refuse()
    state = own.state or profile.state or Target.state
    if "://" in state or (state in connections and connections[state].type != "postgres"):
        message = "'state' must be a folder, or the name of a postgres connection"
        raise SqlpipeError(message, (target_place if own.state else place) / "state")
    public = {key: value for key, value in settings.items() if not SECRET_NAME.search(key)}
    substitutes = {
        key: yaml.Document(entry, spot / "substitutes" / key)
        for owner, spot in ((profile, place), (own, target_place))
        for key, entry in owner.substitutes.items()
    }
    return Target(
        name=name,
        type=kind,
        schema=str(settings.get("schema") or TARGET_TYPES[kind]),
        threads=own.threads or profile.threads or Target.threads,
        state=state,
        profile_name=profile_name,
        connections=connections,
        public=public,
        collation=own.collation or profile.collation or Target.collation,
        substitutes=substitutes,
        is_live=(own.linked_services or profile.linked_services) == "live",
        keep_runs=profile.keep_runs if own.keep_runs is None else own.keep_runs,
    )


def _rendered(tree: Any, place: Place, trees: Trees, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    """Only this level is rendered, so that a target or connection that is not used needs no environment."""
    problems, rendered = Problems(), {}
    for key, value in yaml.mapping(tree, place, "this").items():
        with problems.gather():
            rendered[key] = (
                value if key in ("outputs", "connections", "substitutes", *skip) else trees.render(value, place / key)
            )
    problems.refuse()
    return rendered


def _entry(name: str, tree: Any, place: Place, trees: Trees | None, secrets: Secrets) -> ConnectionEntry:
    settings = dict(yaml.mapping(tree, place, f"the connection '{name}'"))
    if not (kind := settings.pop("type", None)):
        raise SqlpipeError("'type' is required", place, "Add one, such as `type: duckdb` or `type: files`.")
    _learn(settings, secrets)
    kind = trees.render(kind, place / "type") if trees else kind
    rendered = cache(partial(_settings, settings, place, trees, secrets))
    return ConnectionEntry(name, str(kind), rendered, place, asks_vault=bool(trees) and _asks_vault(settings))


def _asks_vault(tree: Any) -> bool:
    return bool(re.search(r"\{[{%].*\bsecret\(", str(tree), re.DOTALL))


def _settings(tree: dict[str, Any], place: Place, trees: Trees | None, secrets: Secrets) -> Mapping[str, Any]:
    settings = _rendered(tree, place, trees) if trees else tree
    _learn(settings, secrets)
    return settings


def _learn(settings: Mapping[str, Any], secrets: Secrets) -> None:
    for key, value in settings.items():
        if isinstance(value, dict):
            _learn(value, secrets)
        else:
            secrets.add_setting(key, value)
