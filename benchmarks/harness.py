"""Times whole processes side by side: interleaved in one run, checked to agree, and given as ratios to a floor."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SQLPIPE = str(Path(sys.executable).with_name("sqlpipe"))
PEERS = Path(os.environ.get("SQLPIPE_BENCH_PEERS", Path.home() / ".cache" / "sqlpipe-peers"))
# Peers report nothing home, and everyone starts from compiled bytecode.
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
}


@dataclass
class Contender:
    name: str
    command: Sequence[object]
    cwd: Path | None = None
    prepare: Callable[[], object] = lambda: None
    """Runs before each timing, off the clock."""
    result: Callable[[], object] | None = None
    """What it produced, which must equal what the others did."""
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Measure:
    seconds: float
    peak_mb: float


def once(contender: Contender) -> Measure:
    contender.prepare()
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        command, environment = list(map(str, contender.command)), _ENVIRONMENT | dict(contender.env)
        process = subprocess.Popen(command, cwd=contender.cwd, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{contender.name} failed:\n{output.read()[-3000:]}")
    return Measure(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def compare(title: str, *contenders: Contender, runs: int = 5, warm_up: bool = True) -> dict[str, Measure]:
    """Prints a table of medians. The first contender is the floor."""
    measures: dict[str, list[Measure]] = {contender.name: [] for contender in contenders}
    results = {}
    for turn in range(-warm_up, runs):
        for contender in contenders:
            measure = once(contender)
            if turn >= 0:
                measures[contender.name].append(measure)
            if turn == runs - 1 and contender.result:
                results[contender.name] = contender.result()
    if len(set(map(repr, results.values()))) > 1:
        raise SystemExit(f"{title}: the results differ: {results}")
    medians = {
        name: Measure(statistics.median(each.seconds for each in taken), max(each.peak_mb for each in taken))
        for name, taken in measures.items()
    }
    floor = medians[contenders[0].name].seconds
    print(f"\n{title} (median of {runs})")
    for name, median in medians.items():
        print(f"  {name:<44} {median.seconds:8.3f} s {median.seconds / floor:7.2f}x {median.peak_mb:7.0f} MB")
    return medians


def peer(name: str, *requirements: str) -> Path:
    """The bin folder of a peer's own environment, which is made on first use."""
    home = PEERS / name
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", *requirements], check=True)
        (home / "ready").touch()
    return home / "bin"


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sqlpipe-bench-") as folder:
        yield Path(folder)


def write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def remove(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def main(workloads: Mapping[str, Callable[[], object]]) -> None:
    """Runs the workloads named on the command line, or all of them."""
    for name in sys.argv[1:] or workloads:
        workloads[name]()


def layered_models(count: int) -> dict[str, str]:
    """Small table models, up to 50 a layer, that join and aggregate the layer above. The first reads `base`."""
    width, models = min(50, max(count // 10, 1)), {}
    for number in range(count):
        first = number - number % width - width
        left, right = (
            f"{{{{ ref('m{first + (number + step) % width}') }}}}" if first >= 0 else "base" for step in (0, 1)
        )
        models[f"m{number}"] = (
            "{{ config(materialized='table') }}\n"
            f"select a.id, a.bucket, cast(sum(a.amount + b.amount + {number}) % 1000 as integer) as amount\n"
            f"from {left} as a\njoin {right} as b on a.id = b.id\ngroup by a.id, a.bucket\n"
        )
    return models


BASE_TABLE = (
    "create table base as select id, id % 7 as bucket, id * 37 % 1000 as amount from generate_series(1, 1000) as g(id)"
)
