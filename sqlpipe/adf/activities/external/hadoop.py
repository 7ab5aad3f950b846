"""Pig, MapReduce and Streaming, through the clients that the binding names."""

from typing import Any, ClassVar

from pydantic import Field

from sqlpipe.adf.activities.external.code import Code, Name, Word, allowed
from sqlpipe.adf.bindings import ServiceField
from sqlpipe.connections.base import Connection
from sqlpipe.connections.programs import program_of
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.spark import listed
from sqlpipe.runner.cluster_clients import run_client
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError

_HARMLESS = (
    *(
        "mapreduce.job.maps",
        "mapreduce.job.reduces",
        "mapreduce.job.name",
        "mapreduce.job.queuename",
        "stream.*.field*",
    ),
    *("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb", "mapreduce.task.timeout", "mapreduce.partition.*"),
    *("mapreduce.map.output.*", "mapreduce.output.*", "mapred.map.tasks", "mapred.reduce.tasks"),
)
_STREAMING_OPTIONS = ("numReduceTasks", "inputformat", "outputformat", "partitioner", "io", "lazyOutput", "verbose")


class _Client(Action):
    program: ClassVar[str]

    connection: Text
    storage: ServiceField | None = None
    args: tuple[Word, ...] = ()
    defines: dict[Name, Word] = {}

    def run(self, context: Context) -> dict[str, Any]:
        connection = context.workspace.connections[self.connection]
        program_of(connection, self.program)
        with Code.of(self.storage, connection, context) as code:
            return {"stdout": run_client(connection, self.program, self._arguments(code, connection), context)}

    def _arguments(self, code: Code, connection: Connection) -> list[str]:
        raise TypeError(f"{type(self).__name__} does not define _arguments()")

    def _settings(self, connection: Connection) -> list[str]:
        """Hadoop's own all have a dot in their names."""
        allowed({name: value for name, value in self.defines.items() if "." in name}, _HARMLESS, connection)
        return [word for name, value in self.defines.items() for word in ("-D", f"{name}={value}")]


class Pig(_Client):
    program = "pig"

    file: Text

    def _arguments(self, code: Code, connection: Connection) -> list[str]:
        parameters = [word for name, value in self.defines.items() for word in ("-param", f"{name}={value}")]
        return [*self.args, *parameters, "-file", code.file(self.file)]


class MapReduce(_Client):
    program = "hadoop"

    file: Text
    main_class: Name = Field(alias="class")
    jars: tuple[Text, ...] = ()

    def _arguments(self, code: Code, connection: Connection) -> list[str]:
        jars = ["-libjars", listed([code.file(each) for each in self.jars])] if self.jars else []
        return ["jar", code.file(self.file), self.main_class, *self._settings(connection), *jars, *self.args]


class Streaming(_Client):
    program = "mapred"

    mapper: Text
    reducer: Text
    combiner: Text | None = None
    input: Text
    output: Text
    files: tuple[Text, ...] = ()
    env: tuple[Word, ...] = ()

    def _arguments(self, code: Code, connection: Connection) -> list[str]:
        options = [(key, getattr(self, key)) for key in ("input", "output", "mapper", "reducer", "combiner")]
        options = [(key, value) for key, value in options if value] + [("cmdenv", each) for each in self.env]
        # With -jt, -conf, -D or the like, the mapper could be made to run here and not on the cluster.
        strays = [each for each in self.args if each[1:] not in _STREAMING_OPTIONS] + [value for _, value in options]
        if option := next((each for each in strays if each.lstrip("\"'").startswith("-")), None):
            hint = f"It may pass -{', -'.join(_STREAMING_OPTIONS)}. Give a setting as a define."
            raise SqlpipeError(f"an export may not pass '{option}' to Hadoop Streaming", hint=hint)
        files = ["-files", listed([each for path in self.files for each in code.files(path)])] if self.files else []
        own = [word for key, value in options for word in (f"-{key}", value)]
        return ["streaming", *self._settings(connection), *files, *own, *self.args]
