"""Triggers as `ls` lists them."""

import datetime as dt
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import islice

from sqlpipe.project import triggers
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.inspection import Resource
from sqlpipe.runner.context import Workspace
from sqlpipe.runner.triggers import positions, windows
from sqlpipe.runner.triggers.kinds import Timed, Trigger

_TIMES_SHOWN = 3


@dataclass(frozen=True)
class TriggerResource(Resource):
    type: str = ""
    pipelines: tuple[str, ...] = ()
    enabled: bool = True
    next: tuple[dt.datetime, ...] = ()
    """Its next fire times, in its zone."""
    failed_windows: int = 0


def resources(catalog: ProjectCatalog, workspace: Workspace, now: dt.datetime) -> list[Resource]:
    found, problems = triggers.read(catalog)
    failed, history = Counter[int](), workspace.history
    with problems.gather():
        if any(each.rule.kind == "window" for each in found) and (runs := windows.failed(history, workspace.target)):
            counts = Counter(run.firing.trigger_id for run in runs if run.firing)
            for trigger, position in zip(found, positions.find(history.store, workspace.target, found), strict=True):
                failed[id(trigger)] = counts[position.number] if position else 0
    for problem in problems:
        workspace.listener.notice("", workspace.secrets.mask(str(problem)))
    declared = defaultdict[object, list[Trigger]](list)
    for trigger in found:
        declared[trigger.name, trigger.place].append(trigger)
    listed: list[Resource] = [_row(same, now, sum(failed[id(each)] for each in same)) for same in declared.values()]
    names = {each.name for each in listed}
    exported = catalog.compat.export.all("trigger") if catalog.has_export else []
    idle = [
        TriggerResource(each.name, "trigger", each.file, enabled=False) for each in exported if each.name not in names
    ]
    return [*listed, *idle]


def _row(same: list[Trigger], now: dt.datetime, failed: int) -> TriggerResource:
    first, rule = same[0], same[0].rule
    zone = rule.zone if isinstance(rule, Timed) else dt.UTC
    return TriggerResource(
        first.name,
        "trigger",
        first.place.file.partition(", trigger '")[0],
        description=rule.description,
        type=rule.kind,
        pipelines=tuple(each.pipeline for each in same),
        enabled=rule.enabled,
        next=tuple(time.astimezone(zone) for time in islice(rule.upcoming(now), _TIMES_SHOWN if rule.enabled else 0)),
        failed_windows=failed,
    )
