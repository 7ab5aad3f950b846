"""Timeouts, signals, and other processes."""

import io
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from sqlpipe import Project
from sqlpipe.report.live import LiveView

ENDLESS = "select count(*) from range(1000000000000) where hash(range) = 1"


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    raise AssertionError("it never happened")


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def is_running(shop, path):
    with shop.api as project:
        return any(step.path == path and step.status == "Running" for run in project.runs(1) for step in run.steps)


@pytest.mark.parametrize(
    "activity",
    [
        {"sql": ENDLESS},
        {"lookup": ENDLESS},
        {"lookup": "from range(1000000000000)"},
        {"copy": {"from": {"query": ENDLESS}, "to": {"path": "out.parquet"}, "mode": "replace"}},
        {"wait": "1 hour"},
        {"wait_for": {"of": {"path": "never.csv"}}},
        {"python": {"call": "signal:pause"}},
        {"until": {"condition": False, "activities": [{"name": "nap", "wait": 0.05}]}},
        {"for_each": {"items": [1, 2, 3], "parallel": 2, "activities": [{"name": "q", "sql": ENDLESS}]}},
    ],
    ids=lambda activity: next(iter(activity)),
)
def test_a_timeout_stops_the_work(shop, activity):
    run = shop.run([{"name": "slow", "timeout": "0.3 s", **activity}], ok=False)
    assert (run.status, run.step("slow").status) == ("Failed", "Failed")
    assert "timed out after 0.3 s" in run.step("slow").error
    assert not (shop.folder / "out.parquet").exists()


def test_a_timeout_stops_a_request(shop, web):
    assert "timed out" in shop.run([{"name": "slow", "timeout": 1, "web": f"{web.url}/hang"}], ok=False).error


def has_pid(shop):
    return (shop.folder / "pid").exists()


def test_a_timeout_kills_a_command_and_its_children(shop):
    command = ["sh", "-c", "sleep 600 & echo $! > new; mv new pid; wait"]
    # On a busy machine the time may be up before the shell has started its child.
    until(lambda: shop.run([{"name": "slow", "timeout": 1, "command": command}], ok=False) and has_pid(shop))
    until(lambda: is_gone((shop.folder / "pid").read_text().strip()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_rolls_back_and_is_recorded(shop, number):
    # Under nohup the child would inherit, and honour, an ignored SIGHUP.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    shop.sql("create table t as select 1 as n")
    activities = [
        {"name": "slow", "sql": f"delete from t; {ENDLESS}"},
        {"name": "next", "depends_on": {"slow": ["completed", "skipped"]}, "sql": "drop table t"},
    ]
    shop.write("pipelines/p.yml", {"activities": activities, "on_failure": [{"name": "alarm", "wait": 600}]})
    with shop.start("run", "p") as process:
        until(lambda: is_running(shop, "slow"))
        time.sleep(0.2)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    (run,) = shop.api.runs()
    assert (process.returncode, run.status, [step.status for step in run.steps]) == (
        1,
        "Cancelled",
        ["Cancelled", "Skipped"],
    )
    assert shop.sql("from t") == [(1,)]


def test_a_killed_run_is_found_to_have_failed(shop):
    shop.write("pipelines/p.yml", {"activities": [{"name": "nap", "wait": 600}]})
    with shop.start("run", "p") as process:
        until(lambda: is_running(shop, "nap"))
        process.kill()
    (run,) = shop.cli("runs", "--json").json["runs"]
    assert (run["status"], run["error"]) == ("Failed", "the process died")


@pytest.fixture
def holder(shop):
    script = "import duckdb; d = duckdb.connect('warehouse.duckdb'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=shop.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        yield process
        process.kill()


def test_a_second_process_waits_a_bounded_time_and_says_who_holds_the_file(shop, holder):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "lock_timeout": 0.3})
    complaint = shop.cli("query", "select 1", code=1).err
    assert f"PID {holder.pid}" in complaint
    assert "gave up after 0.3 s" in complaint


def test_a_second_process_goes_on_when_the_file_is_free(shop, holder):
    with shop.start("query", "select 42") as process:
        assert "waiting: warehouse.duckdb is held by" in process.stderr.readline()
        holder.kill()
        assert "42" in process.communicate(timeout=60)[0]


def test_the_file_is_held_only_while_steps_use_it(shop):
    outside = [
        sys.executable,
        "-c",
        "import duckdb; duckdb.connect('warehouse.duckdb').execute('insert into t values (1)')",
    ]
    run = shop.run(
        [
            {"name": "a", "sql": "create table t (n int)"},
            {"name": "b", "command": outside},
            {"name": "c", "lookup": "from t"},
        ]
    )
    assert run.step("c").rows == 1


def test_runs_past_a_pipelines_concurrency_queue(shop):
    shop.write(
        "pipelines/p.yml", {"activities": [{"name": "gate", "wait_for": {"of": {"path": "open"}, "poll": 0.02}}]}
    )
    with shop.start("run", "p") as first, shop.start("run", "p") as second:
        try:
            until(lambda: sorted(run.status for run in shop.api.runs()) == ["Queued", "Running"])
        finally:
            shop.write("open", "")
        assert (first.wait(60), second.wait(60)) == (0, 0)


def test_a_terminal_gets_a_live_view_and_cron_gets_timestamped_lines(shop):
    gate = {"name": "gate", "wait_for": {"of": {"path": "open"}, "poll": 0.02}, "timeout": 60}
    shop.write("pipelines/p.yml", {"activities": [gate, {"name": "rows", "lookup": "from range(1234)"}]})
    opened = shop.write("open", "")
    plain = shop.cli("run", "p").out
    opened.unlink()
    assert all(time.strptime(line[:20], "%Y-%m-%dT%H:%M:%SZ") for line in plain.splitlines())
    assert "Succeeded rows (1,234 rows" in plain
    assert "\x1b" not in plain
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "sqlpipe", "run", "p", "--project-dir", shop.folder]
    with subprocess.Popen(command, stdout=terminal, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"2 succeeded" not in shown:
            assert b"timed out" not in shown
            shown += os.read(screen, 4096)
            if b"Running" in shown:
                opened.touch()
    os.close(screen)
    os.close(terminal)
    assert b"Running" in shown
    assert b"\x1b[" in shown


def test_a_containers_timeout_is_not_forgiven_by_a_step_that_may_fail(shop):
    inside = [{"name": "slow", "wait": 600, "allow_failure": True}]
    run = shop.run([{"name": "box", "timeout": 0.1, "if": {"condition": True, "then": inside}}], ok=False)
    assert "timed out" in run.step("box").error


class SlowTerminal(io.StringIO):
    def isatty(self):
        return True

    def write(self, text):
        time.sleep(0.01)
        return super().write(text)

    def lines(self):
        lines = [""]
        for piece in re.split(r"(\n|\x1b\[2K|\x1b\[1A)", self.getvalue()):
            if piece == "\n":
                lines.append("")
            elif piece == "\x1b[1A":
                lines.pop()
            else:
                lines[-1] = "" if piece == "\x1b[2K" else lines[-1] + piece
        return lines


def test_the_live_view_loses_no_line_and_leaves_none_behind(shop, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    body = [{"name": "nap", "wait": "{{ item % 7 / 20 }}"}, {"name": "stop", "fail": "no"}]
    loop = {"name": "loop", "for_each": {"items": "{{ range(60) }}", "parallel": 16, "activities": body}}
    shop.write("pipelines/p.yml", {"activities": [loop]})
    with Project(shop.folder, listener=LiveView(screen := SlowTerminal())) as project:
        project.run("p")
    assert sum("/stop (" in line for line in screen.lines()) == 60
    assert not any("Running" in line for line in screen.lines())
