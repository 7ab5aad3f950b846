"""Where contenders run: an environment for sqlpipe and the floors, and one for each peer."""

import compileall
import hashlib
import os
import platform
import re
import subprocess
import sys
import tomllib
from functools import cache
from importlib import metadata
from pathlib import Path

from benchmarks import ROOT

HOME = Path(os.environ.get("SQLPIPE_BENCH_PEERS", Path.home() / ".cache" / "sqlpipe-peers"))
PYTHON, SQLPIPE = HOME / "sqlpipe/bin/python", HOME / "sqlpipe/bin/sqlpipe"
PROGRAMS = ROOT / "benchmarks/programs"
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    # Checkouts share an environment, and each times its own code.
    "PYTHONPATH": str(ROOT),
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}
versions: dict[str, str] = {}
"""Of what this run has used. A workload adds its server's."""


def _installed(name: str, *arguments: str, depends_on: str = "") -> Path:
    home, stamp = HOME / name, hashlib.sha256((depends_on or " ".join(arguments)).encode()).hexdigest()
    if not (home / "ready").exists() or (home / "ready").read_text() != stamp:
        print(f"  installing {name} in {home}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        install = [home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
        subprocess.run(install, env=VARIABLES | {"PYTHONPATH": ""}, check=True)
        (home / "ready").write_text(stamp)
    return home


def _note_versions(home: Path, *names: str) -> None:
    path = list(map(str, home.glob("lib/python*/site-packages")))
    versions.update({name: each.version for name in names for each in metadata.distributions(name=name, path=path)})


@cache
def peer(name: str, *requirements: str) -> Path:
    """The bin folder of a peer's own environment, which is made on first use. The page lists what is pinned."""
    home = _installed(name, *requirements)
    _note_versions(home, *(re.split(r"[\[=]", each)[0] for each in requirements if "==" in each))
    return home / "bin"


@cache
def product(*more_extras: str) -> Path:
    """The bin folder of sqlpipe and the floors. Without `spark` and `dev` it has no pandas, which pyarrow imports."""
    project, lock = ROOT / "pyproject.toml", ROOT / "requirements.lock"
    declared = tomllib.loads(project.read_text())["project"]
    extras = ",".join(sorted(set(declared["optional-dependencies"]) - {"spark", "dev"} | set(more_extras)))
    home = _installed(
        "-".join(("sqlpipe", *more_extras)),
        *("--constraint", str(lock), "--editable", f"{ROOT}[{extras}]", "adbc-driver-postgresql"),
        depends_on=repr(declared) + lock.read_text(),
    )
    compileall.compile_dir(ROOT / "sqlpipe", quiet=1)
    versions["Python"] = platform.python_version()
    _note_versions(home, "sqlpipe", "duckdb", "pyarrow", "sqlglot")
    return home / "bin"


def machine() -> str:
    about = Path("/proc/cpuinfo")
    model = about.exists() and re.search(r"model name\s*: (.*)", about.read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), {memory:.0f} GB, {platform.system()}"
