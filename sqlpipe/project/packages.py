"""packages.yml: what a project asks for, and the packages that are installed."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from sqlpipe.project import settings, yaml
from sqlpipe.project.locations import DBT_FILE
from sqlpipe.project.settings import Layout
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Keys, Spec, Text, Texts, as_text
from sqlpipe.spec.errors import Place, SqlpipeError

FILES = ("packages.yml", "dependencies.yml")
LOCK = "package-lock.yml"


class Wanted(Spec):
    unsupported_keys: ClassVar[Keys] = ("private",)
    inert_keys: ClassVar[Keys] = ("warn-unpinned", "name", "provider")

    package: Text | None = None
    version: Texts = ()
    install_prerelease: bool = False
    git: Text | None = None
    revision: Text | None = None
    subdirectory: Text | None = None
    local: Text | None = None
    tarball: Text | None = None

    @property
    def label(self) -> str:
        """The same for two entries that ask for one package."""
        address = self.package or self.git or self.local or self.tarball or ""
        return "/".join(filter(None, (address.removesuffix(".git"), self.subdirectory)))


def entries(tree: Any, place: Place) -> Iterator[tuple[Wanted, Place]]:
    for each, spot in yaml.entries(tree, place, "'packages'"):
        given = dict(yaml.mapping(each, spot, "a package"))
        given.setdefault("install_prerelease", given.pop("install-prerelease", None))
        entry = Wanted.parse(given | {"version": as_text(given.get("version"))}, spot)
        if sum(map(bool, (entry.package, entry.git, entry.local, entry.tarball))) != 1:
            raise SqlpipeError("a package needs exactly one of 'package', 'git', 'local' and 'tarball'", spot)
        yield entry, spot


def wanted(folder: Path, trees: Trees, prefix: str = "", names: tuple[str, ...] = FILES) -> list[tuple[Wanted, Place]]:
    found: list[tuple[Wanted, Place]] = []
    for name in names:
        if (folder / name).is_file():
            tree, place = yaml.read(folder / name, prefix + name)
            listed = yaml.mapping(tree, place, name).get("packages")
            found += entries(trees.render(listed, place / "packages"), place / "packages")
    return found


def installed(root: Layout, trees: Trees) -> list[Layout]:
    """The project, and then its packages. A local one is read where it is, installed or not."""
    home = root.folder / root.settings.packages_path
    folders = sorted(file.parent for file in home.glob(f"*/{DBT_FILE}"))
    layouts = {root.name: root}

    def add(folder: Path) -> None:
        layout = settings.load(folder, trees, f"{Path(os.path.relpath(folder, root.folder)).as_posix()}/")
        layouts.setdefault(layout.name, layout)

    for folder in folders:
        add(folder)
    asked = wanted(root.folder, trees)
    for entry, _ in asked:
        if entry.local and (root.folder / entry.local / DBT_FILE).is_file():
            add(root.folder / entry.local)
    if len(layouts) - 1 < len({entry.label for entry, _ in asked}):
        message = f"only {len(layouts) - 1} of the {len(asked)} packages that are listed here are installed"
        raise SqlpipeError(message, asked[0][1], "Run `sqlpipe deps`.")
    return list(layouts.values())
