"""A run as it goes, in plain timestamped lines: what cron keeps."""

import time
from collections import Counter
from contextlib import suppress
from typing import TextIO

from sqlpipe.report import text
from sqlpipe.spec.runs import Listener, Run, Status, StepResult


class Lines(Listener):
    def __init__(self, out: TextIO, prefix: str = "") -> None:
        self.out, self._prefix = out, prefix
        self._tally: Counter[Status] = Counter()
        self._last_error = "\0"

    def for_run(self, run: Run) -> Listener:
        return Lines(self.out, f"{text.title(run)}/")

    def show(self, label: str, message: str) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        lines = text.printable(message).split("\n")
        # A reader that has gone away must not stop the run.
        with suppress(OSError):
            self.out.write(
                "".join(f"{stamp} {label if not index else '':<9} {line}\n" for index, line in enumerate(lines))
            )
            self.out.flush()

    def run_started(self, run: Run) -> None:
        retrying = f", retrying {run.retry_of}" if run.retry_of else ""
        cause = f", {text.cause(run)}" if run.firing else ""
        self.show("Started", f"{text.title(run)} on {run.target} (run {run.run_id}{retrying}{cause})")

    def run_finished(self, run: Run) -> None:
        tally = ", ".join(f"{count:,} {status.lower()}" for status, count in self._tally.items()) or "no steps"
        self.show(run.status, f"{text.title(run)} in {text.seconds(run.duration)}: {tally}")

    def step_finished(self, step: StepResult) -> None:
        self._tally[step.status] += 1
        self.show_step(step)

    def show_step(self, step: StepResult) -> None:
        details, error = text.step_details(step), step.error or ""
        # A container fails with the error of a step inside it, which has just been shown.
        is_news = error and not error.endswith(f": {self._last_error}")
        self._last_error = error if is_news else self._last_error
        self.show(
            step.status, self._prefix + step.path + f" ({details})" * bool(details) + f"\n{error}" * bool(is_news)
        )

    def notice(self, path: str, text: str) -> None:
        self.show("", f"{self._prefix}{path}: {text}" if path else text)
