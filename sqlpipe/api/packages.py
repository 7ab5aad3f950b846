"""Installing a project's packages."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlpipe.api.base import Base
from sqlpipe.connections.vaults import Vaults
from sqlpipe.project import functions, settings
from sqlpipe.project.trees import Trees
from sqlpipe.spec.errors import SqlpipeError, refusing
from sqlpipe.spec.secrets import Secrets

if TYPE_CHECKING:
    from sqlpipe.project.deps import Installed


def install(folder: Path, *, upgrade: bool = False) -> list["Installed"]:
    """Needs no profile, and so none of its environment variables."""
    from sqlpipe.project import deps

    secrets = Secrets()
    trees = Trees(functions.basics(secrets, Vaults(folder, secrets), None))
    try:
        with refusing():
            layout = settings.load(folder, trees)
        return [
            replace(each, source=secrets.mask(each.source)) for each in deps.install(layout, trees, upgrade=upgrade)
        ]
    except SqlpipeError as error:
        raise error.masked(secrets.mask) from None


class Installing(Base):
    def deps(self, *, upgrade: bool = False) -> list["Installed"]:
        """Installs the packages of packages.yml, at the versions in package-lock.yml unless asked to `upgrade`."""
        return install(self.folder, upgrade=upgrade)
