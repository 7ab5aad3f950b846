"""Programs on this machine that a profile names, and so lets a pipeline run."""

import os
import shutil
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from sqlpipe.connections.base import Connection
from sqlpipe.spec.base import Spec, Text, Texts
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

PROGRAMS = ("submit", "pig", "hadoop", "mapred", "yarn", "shell")
_USUAL = {"submit": "spark-submit", "shell": "/bin/sh"}


class ProgramSettings(Spec):
    """Programs that may be run. Each is a name, a path, or a list of one and its first arguments."""

    submit: Texts = ()
    """Its `spark-submit`; that one on the PATH, if only `master` is set."""
    pig: Texts = ()
    """The client for HDInsightPig."""
    hadoop: Texts = ()
    """The client for HDInsightMapReduce."""
    mapred: Texts = ()
    """The client for HDInsightStreaming."""
    yarn: Texts = ()
    """Kills the application of a job that is stopped. By default, `yarn` on the PATH."""
    shell: Texts = ()
    """Runs a Custom activity's command line, which it is given after `-c`."""
    env: dict[Text, Text] = {}
    """Further environment variables for these programs."""

    master: Text | None = None
    """Where `spark-submit` runs a job, such as `local[*]` or `yarn`."""
    deploy_mode: Literal["client", "cluster"] | None = None
    """Where a job's driver runs. `cluster` is for YARN."""
    conf: dict[Text, Text] = {}
    """Spark's own settings."""
    allow_conf: Texts = ()
    """Patterns of further Spark or Hadoop settings that an export may give."""
    code: Text = "."
    """The folder in which an export's notebooks and jobs are found, where no storage service holds them."""

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.deploy_mode == "cluster" and self.master != "yarn":
            raise ValueError(
                "'deploy_mode: cluster' needs 'master: yarn': elsewhere spark-submit hides a job's failure"
            )
        return self

    def program(self, key: str, folder: Path) -> list[str]:
        """The start of a command line; empty if the profile names no such program."""
        words = list(getattr(self, key)) or ([_USUAL[key]] if key == "submit" and self.master else [])
        if words and "/" in words[0]:
            words[0] = str(folder / os.path.expanduser(words[0]))
        return words

    def found(self, folder: Path) -> str:
        """The programs that are named, each of which must be there."""
        named = [words[0] for key in PROGRAMS if (words := self.program(key, folder))]
        if missing := [each for each in named if not shutil.which(each, path=self.env.get("PATH"))]:
            raise SqlpipeError(f"there is no program '{missing[0]}'", hint="Give its path.")
        return ", ".join(named)


class Programs(Connection):
    Settings = ProgramSettings
    settings: ProgramSettings

    @property
    def address(self) -> str:
        return f"programs:{self.name}"

    def probe(self, control: Control) -> str:
        return self.settings.found(self.folder) or "no program is named"


def naming(key: str) -> str:
    """How a profile would name the usual program."""
    return f"{key}: {_USUAL.get(key, key)}"


def program_of(connection: Connection, key: str) -> list[str]:
    settings = connection.settings
    if not isinstance(settings, ProgramSettings):
        raise SqlpipeError(
            f"connection '{connection.name}' runs no programs", hint="Use one of type spark or programs."
        )
    if not (words := settings.program(key, connection.folder)):
        hint = f"To allow it, add `{naming(key)}` to that connection in profiles.yml."
        raise SqlpipeError(f"connection '{connection.name}' names no '{key}' program", hint=hint)
    return words
