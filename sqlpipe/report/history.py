"""Past runs as plain text: their list, and the tree of one run's steps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from sqlpipe.report import text
from sqlpipe.spec.runs import Run, Status, StepResult
from sqlpipe.sql.json import dumps

if TYPE_CHECKING:
    from sqlpipe.runner.triggers.ticks import Tick

_ITERATIONS, _SQL_LINES, _WIDTH, _WINDOWS = 3, 12, 200, 5
_FINE = (Status.SUCCEEDED, Status.SKIPPED, Status.INACTIVE, Status.STUBBED)


def listing(runs: Sequence[Run], failed_windows: Sequence[Run]) -> Iterator[str]:
    rows = (
        (
            *(run.run_id, text.title(run), run.target, run.status),
            *(f"{run.started_at:%Y-%m-%d %H:%M:%S}", text.seconds(run.duration), text.cause(run)),
            (run.error or "").partition("\n")[0][:100],
        )
        for run in runs
    )
    yield from text.table(("run", "what", "target", "status", "started (UTC)", "took", "trigger", "error"), rows)
    if failed_windows:
        yield ""
        yield from map(text.printable, _windows(failed_windows))


def _windows(runs: Sequence[Run]) -> Iterator[str]:
    yield "Windows that have yet to succeed:"
    yield from (f"  {run.pipeline}, {text.cause(run)}: sqlpipe retry {run.run_id}" for run in runs[:_WINDOWS])
    if len(runs) > _WINDOWS:
        yield "  and more: sqlpipe runs --failed-windows"


def troubles(tick: "Tick", said: Sequence[str]) -> Iterator[str]:
    """What went wrong, but for the problems that were `said` before. With nothing new it is silent, as cron likes."""
    yield from (f"error: {problem}" for problem in tick.problems if problem not in said)
    went_wrong = [*tick.died, *(run for run in tick.runs if run.error)]
    for run in went_wrong:
        what = ", ".join(filter(None, (text.title(run), text.cause(run))))
        yield f"error: {what}: {run.error}\nTo go on from there: sqlpipe retry {run.run_id}"
    told = {run.run_id for run in went_wrong}
    if tick.runs and (older := [run for run in tick.failed_windows if run.run_id not in told]):
        yield from _windows(older)


def tree(run: Run, *, is_full: bool) -> Iterator[str]:
    lines = _Tree(run.steps, is_full).lines()
    when = f"{run.started_at:%Y-%m-%d %H:%M:%S} UTC, {text.seconds(run.duration)}"
    yield text.printable(f"{text.title(run)}: {run.status} (run {run.run_id}, {when})")
    facts = {"trigger": text.cause(run), "retry of": run.retry_of, "error": run.error}
    facts["parameters" if run.pipeline else "arguments"] = _shown(run.arguments, is_full)
    yield from (text.printable(line) for label, value in facts.items() if value for line in _labelled(label, value, ""))
    yield ""
    yield from map(text.printable, lines)


class _Tree:
    def __init__(self, steps: Sequence[StepResult], is_full: bool) -> None:
        self._is_full, self._steps = is_full, {step.path: step for step in steps}
        self._children = defaultdict[str, dict[str, None]](dict)
        """By path. An iteration, or a section such as on_failure, has one too, and no step."""
        self._troubled: set[str] = set()
        for step in steps:
            path = step.path
            while path:
                parent = self._parent(path)
                self._children[parent][path] = None
                if step.status not in _FINE:
                    self._troubled.add(path)
                path = parent

    def _parent(self, path: str) -> str:
        if path in self._steps and path.endswith(name := self._steps[path].name):
            return path.removesuffix(name).removesuffix("/")
        return path.rpartition("[" if path.endswith("]") else "/")[0]

    def lines(self, parent: str = "", indent: str = "") -> Iterator[str]:
        children, hidden = list(self._children[parent]), 0
        if not self._is_full and all(path.endswith("]") and path not in self._steps for path in children):
            troubled = [path for path in children if path in self._troubled]
            kept = {*children[:_ITERATIONS], *troubled[: 5 * _ITERATIONS]}
            children, hidden = [path for path in children if path in kept], len(children) - len(kept)
        for path in children:
            is_last = path == children[-1] and not hidden
            step, inner = self._steps.get(path), indent + ("   " if is_last else "│  ")
            label = _headline(step) if step else path.removeprefix(parent).lstrip("/")
            yield f"{indent}{'└─' if is_last else '├─'} {label}"
            if step:
                yield from self._details(step, inner + ("│ " if self._children[path] else "  "))
            yield from self.lines(path, inner)
        if hidden:
            yield f"{indent}└─ and {hidden:,} more; --full shows them"

    def _details(self, step: StepResult, indent: str) -> Iterator[str]:
        # A container's error is that of a step inside it.
        is_own = not any(path in self._troubled for path in self._children[step.path])
        facts = [("error", is_own and step.error), ("inputs", _shown(step.inputs, self._is_full))]
        for sql in step.sql:
            lines = [line.rstrip() for line in sql.splitlines() if line.strip()]
            if not (self._is_full or step.error):
                rest = [f"... {len(lines) - _SQL_LINES:,} more lines"] * (len(lines) > _SQL_LINES)
                lines = [_clipped(line) for line in lines[:_SQL_LINES]] + rest
            facts.append(("sql", "\n".join(lines)))
        for label, value in [*facts, ("output", _shown(step.output, self._is_full))]:
            if value:
                yield from _labelled(label, value, indent, 7)


def _headline(step: StepResult) -> str:
    return ", ".join(filter(None, (f"{step.name} ({step.kind}): {step.status}", text.step_details(step))))


def _labelled(label: str, value: str, indent: str, width: int = 11) -> Iterator[str]:
    return (f"{indent}{'' if number else label:<{width}} {line}" for number, line in enumerate(value.split("\n")))


def _shown(value: Any, is_full: bool) -> str:
    if value is None or value == {}:
        return ""
    return dumps(value) if is_full else _clipped(dumps(_few(value)))


def _few(value: Any) -> Any:
    """A lookup's rows may be millions, on disk."""
    if isinstance(value, Mapping):
        return {key: _few(item) for key, item in islice(value.items(), 20)}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_few(item) for item in value[:_ITERATIONS]] + ["..."] * (len(value) > _ITERATIONS)
    return value


def _clipped(line: str) -> str:
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]} ..."
