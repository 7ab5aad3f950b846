"""Pipelines."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from sqlpipe.adf.exports import Resource
from sqlpipe.adf.exports.arm import Unset
from sqlpipe.adf.translate.activities import Translator
from sqlpipe.adf.translate.datasets import Uses
from sqlpipe.adf.translate.properties import secret, unwrap, with_secrets, without
from sqlpipe.spec.errors import Place, SqlpipeError

_TYPES = {"int": "integer", "float": "float", "bool": "boolean", "array": "list", "object": "object"}
_UNSET: dict[str, Any] = {"string": "", "boolean": False, "bool": False, "array": [], "integer": 0}


def pipeline(resource: Resource, uses: Uses) -> dict[str, Any]:
    given = resource.properties
    _refuse_unset(resource, given.values())
    try:
        defaults = with_secrets(
            {name: unwrap((entry or {}).get("defaultValue")) for name, entry in (given.get("parameters") or {}).items()}
        )
        tree = {
            "compat": "adf",
            "description": given.get("description"),
            "annotations": given.get("annotations"),
            "concurrency": given.get("concurrency"),
            "parameters": {
                name: _parameter(given["parameters"][name] or {}, value) for name, value in defaults.items()
            },
            "variables": {name: _first_value(entry or {}) for name, entry in (given.get("variables") or {}).items()},
        }
        # Counting a data flow's sources has a cost, so it is done for a pipeline that asks.
        translator = Translator(uses, counts_sources=".sources" in repr(given.get("activities")))
        return without(tree) | {"activities": translator.block(given.get("activities"))}
    except (AttributeError, TypeError, KeyError, RecursionError) as error:
        _refuse_unset(resource, _leaves(given))
        hint = "Export it again, or compare it with one that ADF wrote."
        raise SqlpipeError(
            f"the pipeline '{resource.name}' is not shaped as ADF writes one", Place(resource.file), hint
        ) from error


def _refuse_unset(resource: Resource, values: Iterable[Any]) -> None:
    if unset := next((value for value in values if isinstance(value, Unset)), None):
        message = f"part of the pipeline '{resource.name}' is the template parameter '{unset}', which has no value"
        raise SqlpipeError(message, Place(resource.file), "Give that parameter a defaultValue.")


def _leaves(tree: Any) -> Iterator[Any]:
    """But for references' names: a linked service that is an unset parameter is just called so."""
    waiting = [tree]
    for each in waiting:
        if isinstance(each, dict):
            waiting += (value for key, value in each.items() if key != "referenceName")
        elif isinstance(each, list):
            waiting += each
        else:
            yield each


def _parameter(entry: dict[str, Any], default: Any) -> dict[str, Any]:
    kind = str(entry.get("type")).lower()
    if kind == "securestring":
        return {"secure": True, "default": secret(default)}
    # Text has no type, because ADF lets a caller pass anything for it.
    return (
        {"type": _TYPES[kind], "default": None if default == "" else default}
        if kind in _TYPES
        else {"default": default}
    )


def _first_value(entry: dict[str, Any]) -> Any:
    unset, value = _UNSET.get(str(entry.get("type")).lower(), ""), unwrap(entry.get("defaultValue"))
    if isinstance(value, str) and not isinstance(unset, str):
        with suppress(ValueError):
            return json.loads(value.lower() if isinstance(unset, bool) else value)
    return unset if value in (None, "") else value
