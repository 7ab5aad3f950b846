"""`sqlpipe init`: a small project that builds at once."""

from pathlib import Path

from sqlpipe.project import editors
from sqlpipe.spec.errors import Refused, SqlpipeError

_STARTER = Path(__file__).with_name("starter")


def create(folder: Path) -> list[str]:
    """Writes the starter's files, and names them. It overwrites nothing."""
    files = {str(file.relative_to(_STARTER)): file for file in sorted(_STARTER.rglob("*")) if file.is_file()}
    if taken := [name for name in (*files, "dbt_project.yml") if (folder / name).exists()]:
        raise Refused(
            SqlpipeError(f"{folder} already has {', '.join(taken)}", hint="Run `sqlpipe init` in a new folder.")
        )
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(file.read_bytes())
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n" * bool(ignored.tell()) + ".sqlpipe/\n*.duckdb\n*.duckdb.wal\n*.ticks\n")
    return [*files, ".gitignore", *editors.set_up(folder).files]
