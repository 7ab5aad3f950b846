"""Triggers, as native ones."""

import json
import re
from contextlib import suppress
from typing import Any

from sqlpipe.adf.exports import Export, Resource
from sqlpipe.adf.exports.arm import Unset
from sqlpipe.adf.expressions import timestamps
from sqlpipe.adf.expressions.values import Mistake
from sqlpipe.adf.translate.properties import Properties, reference, unwrap, with_secrets, without
from sqlpipe.spec.errors import Unsupported, unsupported

_STORAGE = ("azureblobstorage", "azureblobfs", "azurestorage")
_SCHEDULE = {
    "minutes": "minutes minute",
    "hours": "hours hour",
    "week_days": "weekDays",
    "month_days": "monthDays",
    "monthly_occurrences": "monthlyOccurrences",
}


def trigger(resource: Resource, export: Export) -> dict[str, Any] | None:
    """None for one that starts no pipeline. What cannot be run is a trigger with the key `unsupported`."""
    given = Properties(unwrap(resource.properties), f"the trigger '{resource.name}'")
    is_enabled = str(given.take("runtimeState")).lower() not in ("stopped", "disabled")
    tree = without(
        {"name": resource.name, "description": given.take("description"), "enabled": is_enabled}, enabled=True
    )
    try:
        listed = given.take("pipelines", "pipeline") or []
        calls = [_call(each) for each in (listed if isinstance(listed, list) else [listed])]
        if not calls:
            return None
        own = given.inner("typeProperties")
        own.where = given.where
        match given.type.lower():
            case "scheduletrigger":
                tree |= _schedule(own.inner("recurrence"))
            case "tumblingwindowtrigger":
                tree |= _window(own)
            case "blobeventstrigger":
                tree |= _blobs(own, export)
            case _:
                raise unsupported(f"{given.where} is a {given.type}, which")
        own.finish()
    except Unsupported as error:
        return tree | {"unsupported": error.message}
    except (AttributeError, TypeError, KeyError):
        return tree | {"unsupported": f"{given.where} is not shaped as ADF writes one"}
    return tree | {"pipelines": calls}


def _call(tree: dict[str, Any]) -> Any:
    call = Properties(tree, "a trigger's pipeline")
    name, parameters = reference(call.take("pipelineReference"))[0], with_secrets(call.take("parameters")) or {}
    if unset := next((value for value in parameters.values() if isinstance(value, Unset)), None):
        raise Unsupported(f"a trigger passes the template parameter '{unset}', which has no value")
    return {"name": name, "parameters": parameters} if parameters else name


def _schedule(recurrence: Properties) -> dict[str, Any]:
    times, zone = recurrence.renamed(start="startTime", end="endTime"), str(recurrence.take("timeZone") or "UTC")
    # Microsoft's reference shows a Z after an offset, and says that a Z alone overrides the zone.
    times = {key: re.sub(r"(?<=[+-]\d\d:\d\d)Z$", "", time) for key, time in times.items()}
    if times.get("start", "").endswith("Z"):
        zone = "UTC"
    with suppress(Mistake):
        zone = str(timestamps.zone(zone))
    rule = recurrence.renamed(frequency="frequency", interval="interval") | recurrence.inner("schedule").renamed(
        **_SCHEDULE
    )
    return without({"recurrence": without(rule, interval=1), **times, "timezone": zone}, timezone="UTC")


def _window(own: Properties) -> dict[str, Any]:
    interval, unit = own.take("interval", default=1), str(own.take("frequency")).lower()
    tree = {"window": f"{interval} {unit}{'s' * (str(interval) != '1')}"}
    tree |= own.renamed(start="startTime", end="endTime", delay="delay", concurrency="maxConcurrency")
    tree |= own.inner("retryPolicy").renamed(retries="count", retry_interval="intervalInSeconds")
    needs = [_dependency(Properties(each, "a dependency")) for each in own.take("dependsOn") or ()]
    return without({**tree, "depends_on": needs}, delay="00:00:00", retries=0, retry_interval=30)


def _dependency(need: Properties) -> dict[str, Any]:
    return without(
        {"trigger": reference(need.take("referenceTrigger"))[0], **need.renamed(offset="offset", size="size")}
    )


def _blobs(own: Properties, export: Export) -> dict[str, Any]:
    ends = own.renamed(begins_with="blobPathBeginsWith", ends_with="blobPathEndsWith")
    events = [str(event).lower().removeprefix("microsoft.storage.blob") for event in own.take("events") or ()]
    account = str(own.take("scope") or "").rstrip("/").rpartition("/")[2]
    tree = {"blobs": {"connection": _services(account, export), **ends}, "existing": "skip", "events": events}
    return without(tree | {"ignore_empty": own.take("ignoreEmptyBlobs", default=True)}, events=["created"])


def _services(account: str, export: Export) -> list[str]:
    """A trigger names a storage account, not a linked service: these name it too, or else may be it."""
    services = {each.name: each.properties for each in export.all("linkedservice")}
    storage = [name for name, each in services.items() if str(each.get("type")).lower() in _STORAGE]
    mention = re.compile(rf"(?://|accountname=){re.escape(account)}(?![a-z0-9])", re.IGNORECASE)
    if account and (named := [name for name in storage if mention.search(json.dumps(services[name]))]):
        return named
    # A template leaves its linked services out, and its datasets still name them.
    datasets = (each.properties for each in export.all("dataset") if "azureblob" in json.dumps(each.properties).lower())
    used = (reference(each.get("linkedServiceName"))[0] for each in datasets)
    unnamed = [
        name
        for name in storage
        if not re.search(r"accountname=\w|//\w+\.(blob|dfs)\.", json.dumps(services[name]), re.I)
    ]
    left_out = [name for name in used if name and name not in services]
    return list(dict.fromkeys([*unnamed, *left_out])) or storage or [account or "storage"]
