"""`clean`: removes the project's `clean-targets`."""

import os
import shutil
from pathlib import Path

from sqlpipe.project.settings import Layout
from sqlpipe.spec.errors import Problems


def clean(layout: Layout, kept: Path) -> list[str]:
    """Returns those that were there. Nothing goes if any lies outside the project, or holds its sources or `kept`."""
    settings, folder, problems = layout.settings, layout.folder, Problems()
    sources = [(folder / each).resolve() for each in (*settings.resource_paths, *settings.pipeline_paths)]
    targets = {}
    for name in settings.clean_targets or (settings.target_path,):
        path = Path(os.path.normpath(folder / name))
        # A link is removed, and not what it points to.
        path = targets[name] = path.parent.resolve() / path.name
        if folder not in path.parents:
            problems.add(f"the clean target '{name}' is not inside the project folder", hint="Take it off the list.")
        elif any(each.is_relative_to(path) or path.is_relative_to(each) for each in (*sources, kept.resolve())):
            problems.add(
                f"the clean target '{name}' holds the project's files or history", hint="Take it off the list."
            )
    problems.refuse()
    removed = []
    for name, path in targets.items():
        if os.path.lexists(path):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
            removed.append(name)
    return removed
