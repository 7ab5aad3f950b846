"""A run as it goes, on a terminal: finished steps scroll up, and running ones stay in view."""

import threading
import time
from contextlib import suppress
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sqlpipe.report import text
from sqlpipe.report.progress import Lines
from sqlpipe.spec.control import Control
from sqlpipe.spec.runs import Run, Status, StepResult

_STYLES = {
    "Succeeded": "green",
    "Failed": "bold red",
    "Warned": "yellow",
    "Cancelled": "yellow",
    "Skipped": "dim",
    "Started": "cyan",
}
_SHOWN = 12
_REDRAW_SECONDS = 0.125


class LiveView(Lines):
    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._console = Console(file=out, highlight=False)
        self._running: dict[str, tuple[StepResult, Control, float]] = {}
        self._runs: set[str] = set()
        self._live = Live(console=self._console, get_renderable=self._view, transient=True, auto_refresh=False)
        # rich works out how much to erase before it writes, so two threads drawing at once leave old lines behind.
        self._drawing = threading.Lock()

    def show(self, label: str, message: str) -> None:
        body = text.printable(message).replace("\n", "\n" + " " * 10)
        # A terminal that has gone away must not keep the run from its recorded end.
        with self._drawing, suppress(OSError):
            self._console.print(Text.assemble((f"{label:<9} ", _STYLES.get(label, "")), body), soft_wrap=True)

    def run_started(self, run: Run) -> None:
        super().run_started(run)
        with self._drawing:
            self._runs.add(run.run_id)
            if not self._live.is_started:
                self._live.start()
                threading.Thread(target=self._redraw, daemon=True).start()

    def _redraw(self) -> None:
        while self._runs:
            time.sleep(_REDRAW_SECONDS)
            with self._drawing, suppress(OSError):
                if self._runs:
                    self._live.refresh()

    def run_finished(self, run: Run) -> None:
        with self._drawing, suppress(OSError):
            self._runs.discard(run.run_id)
            if not self._runs:
                self._live.stop()
        super().run_finished(run)

    def step_started(self, step: StepResult, control: Control) -> None:
        self._running[step.path] = (step, control, time.monotonic())

    def show_step(self, step: StepResult) -> None:
        self._running.pop(step.path, None)
        # A loop's many successes are counted below, not listed.
        if "[" not in step.path or step.status not in (Status.SUCCEEDED, Status.SKIPPED):
            super().show_step(step)

    def _view(self) -> Group:
        grid = Table.grid(padding=(0, 1))
        for step, control, started in list(self._running.values())[:_SHOWN]:
            bar = ProgressBar(total=control.total, completed=control.rows, width=20, animation_time=time.monotonic())
            progress = f"{control.rows:,}{f' of {control.total:,}' if control.total else ''}" if control.rows else ""
            grid.add_row(
                Text("Running  ", "cyan"),
                Text(text.printable(step.path)),
                bar,
                progress,
                text.seconds(time.monotonic() - started),
            )
        return Group(grid, Text(f"{'':<9} {self._tally.total():,} steps done", "dim"))
