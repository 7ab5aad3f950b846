"""The names that dbt gives every template, whichever node it belongs to."""

import importlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, NoReturn

import yaml

from sqlpipe.dbt import cross_database, library
from sqlpipe.dbt.adapter import Adapter
from sqlpipe.dbt.checks import Checks
from sqlpipe.dbt.macros import DBT, Macros
from sqlpipe.dbt.results import to_json
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.sql import jinja
from sqlpipe.sql.taint import derived

VERSION = "1.11.0"
"""The release of dbt whose behaviour this follows."""
_NOT_HERE = ("function", "metric", "load_agate_table", "submit_python_job", "write")


class Facts(Mapping[str, Any]):
    """Keys and values that are gathered only if a template looks at them."""

    def __init__(self, gather: Callable[[], Mapping[str, Any]]) -> None:
        self._gather = gather

    @cached_property
    def _facts(self) -> Mapping[str, Any]:
        return self._gather()

    def __getitem__(self, key: str) -> Any:
        return self._facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __repr__(self) -> str:
        return repr(self._facts)

    def copy(self) -> dict[str, Any]:
        return dict(self)


class _Modules:
    def __getattr__(self, name: str) -> Any:
        if name not in ("datetime", "itertools", "pytz", "re"):
            raise AttributeError(name)
        return importlib.import_module(name)


class Flags(dict[str, Any]):
    """What the command was given, as `flags.FULL_REFRESH` and as `invocation_args_dict`."""

    def __getattr__(self, name: str) -> Any:
        if not name.isupper():
            raise AttributeError(name)
        return self.get(name.lower())


def _fail(message: Any, node: Any = None) -> NoReturn:
    raise SqlpipeError(str(jinja.current().plain(message)).strip())


def _or_default(convert: Callable[..., Any]) -> Callable[..., Any]:
    """dbt's conversions give a default in place of an error."""

    def converted(value: Any, default: Any = None, **options: Any) -> Any:
        try:
            return derived(convert(value, **options), [value])
        except (TypeError, ValueError, AttributeError, yaml.YAMLError):
            return default

    return converted


def _to_yaml(value: Any, sort_keys: bool = False) -> str:
    return yaml.safe_dump(json.loads(to_json(value)), sort_keys=sort_keys)


def _zip(*lists: Any, default: Any = None) -> Any:
    try:
        return zip(*lists, strict=False)
    except TypeError:
        return default


def _md5(value: str) -> str:
    import hashlib

    return hashlib.md5(value.encode(), usedforsecurity=False).hexdigest()


def _try(message_if_exception: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except Exception:
        _fail(message_if_exception)


def _differences(first: Mapping[str, list[str]], second: Mapping[str, list[str]]) -> dict[str, list[str]]:
    others = {key.casefold(): {each.casefold() for each in values} for key, values in second.items()}
    left = {
        key: [v for v in values if v.casefold() not in others.get(key.casefold(), ())] for key, values in first.items()
    }
    return {key: values for key, values in left.items() if values}


def _refuse(what: str, *_: object, **__: object) -> NoReturn:
    raise unsupported(what)


BASICS: dict[str, Any] = {
    "dbt_version": VERSION,
    "diff_of_two_dicts": _differences,
    "exceptions": SimpleNamespace(raise_compiler_error=_fail),
    "fromjson": _or_default(json.loads),
    "fromyaml": _or_default(yaml.safe_load),
    "local_md5": _md5,
    "modules": _Modules(),
    "set": _or_default(set),
    "set_strict": set,
    "tojson": _or_default(to_json),
    "toyaml": _or_default(_to_yaml),
    "try_or_compiler_error": _try,
    "zip": _zip,
    "zip_strict": zip,
}
"""Those that need no project, so that a profile has them too."""


def names(
    macros: Macros, dialect: str, target: Mapping[str, Any], flags: Flags, say: Callable[[str], None], *, is_dbt: bool
) -> dict[str, Any]:
    """Also gives `macros` those of dbt itself."""

    def tell(message: Any) -> str:
        if not jinja.current().is_dry:
            say(str(jinja.current().plain(message)))
        return ""

    def call(name: str, *args: Any) -> Any:
        return macros.packages[DBT][name](*args)

    adapter = Adapter(macros, dialect, target, tell)
    macros.provide(cross_database.macros(dialect, call, flags))
    macros.provide(library.macros(adapter, dialect))
    macros.provide(Checks(folds_names=is_dbt and dialect == "postgres").macros())
    macros.packages[DBT]["is_incremental"] = lambda: jinja.current().names["builtins"]["is_incremental"]()
    failures = ("raise_compiler_error", "raise_database_error", "raise_not_implemented", "raise_fail_fast_error")
    return {
        **{name: partial(_refuse, f"dbt's {name}()") for name in _NOT_HERE},
        "adapter": adapter,
        "api": SimpleNamespace(Relation=adapter.Relation, Column=adapter.Column),
        "dbt_metadata_envs": {},
        "exceptions": SimpleNamespace(
            **dict.fromkeys(failures, _fail), warn=lambda message, node=None: tell(f"warning: {message}")
        ),
        "execute": True,
        "flags": flags,
        "invocation_args_dict": flags,
        "load_result": adapter.load_result,
        "log": lambda msg, info=False: tell(msg) if info else "",
        "print": tell,
        "thread_id": _ThreadName(),
    }


class _ThreadName:
    def __str__(self) -> str:
        return threading.current_thread().name
