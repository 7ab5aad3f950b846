"""Evaluates one expression outside any run, against a context that its user wrote."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

from sqlpipe.adf.expressions import timestamps
from sqlpipe.adf.expressions.expression import AdfExpression
from sqlpipe.adf.expressions.values import to_text
from sqlpipe.spec.errors import Place, SqlpipeError, refusing, unknown

_SCOPE_NAMES = {
    "parameters": "params",
    "variables": "variables",
    "activities": "activities",
    "pipeline": "pipeline",
    "trigger": "trigger",
    "triggerBody": "trigger_body",
    "dataset": "dataset",
    "linkedService": "linked_service",
}
_KEYS = (*_SCOPE_NAMES, "item", "now")


def evaluate_alone(source: str, context: Mapping[str, Any], now: dt.datetime | None) -> Any:
    """What is wrong before evaluation starts is `Refused`."""
    place = Place("context")
    with refusing():
        for key, value in context.items():
            if key not in _KEYS:
                raise unknown("key", key, _KEYS, place)
            if key in _SCOPE_NAMES and not isinstance(value, Mapping):
                raise SqlpipeError(f"'{key}' must be an object", place, f'Write it like {{"{key}": {{"name": ...}}}}.')
        clock = to_text(context.get("now") or now or dt.datetime.now(dt.UTC))
        timestamps.read(clock)
        expression = AdfExpression(source, Place("eval"), lambda: clock)
    return expression.evaluate({_SCOPE_NAMES.get(key, key): value for key, value in context.items()})
