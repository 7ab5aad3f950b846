"""The settings of activities that run on outside compute or services. Each type is a row, and a small function."""

import re
from collections.abc import Callable
from typing import Any

from sqlpipe.adf.exports import Export
from sqlpipe.adf.translate.properties import (
    Properties,
    reference,
    service_name,
    service_of,
    unwrap,
    with_secrets,
    without,
)
from sqlpipe.spec.errors import SqlpipeError, Unsupported, unsupported

_POOL_SIZING = ("executorSize", "driverSize", "numExecutors")
_POOL_CONF = ("spark.dynamicAllocation.", "spark.autotune.", "spark.synapse.")


def activity(own: Properties, outer: Properties, export: Export) -> dict[str, Any]:
    """What cannot be translated is refused only if it is really to run, since a stub or substitute needs none of it."""
    given, service = own.rest(), service_of(unwrap(outer.take("linkedServiceName")))
    tree = {"type": outer.type, "connection": service}
    if translate := _TYPES.get(outer.type.lower()):
        try:
            own = Properties({key: _unwrapped(key, value) for key, value in given.items()}, own.where)
            settings = translate(own, _Around(export, service))
            tree["connection"] = service or settings.get("pool") or outer.type
            own.finish()
            tree["with"] = without(settings | {"pool": None})
        except SqlpipeError as error:
            tree["refused"] = as_text(error.message)
        except (AttributeError, TypeError, KeyError):
            tree["refused"] = f"{own.where} is not shaped as ADF writes one"
    return without(tree)


class _Around:
    def __init__(self, export: Export, service: Any) -> None:
        self.export, self._service = export, service

    def storage(self, own: Properties, key: str) -> Any:
        """The storage service that an HDInsight activity names, or else its cluster's own."""
        own.take("getDebugInfo", "storageLinkedServices")
        cluster = self.export.find("linkedservice", str(service_name(self._service)))
        default = cluster and unwrap(cluster.properties.get("typeProperties") or {}).get("linkedServiceName")
        return service_of(own.take(key)) or reference(default)[0]


def _unwrapped(key: str, value: Any) -> Any:
    if key.lower() != "extendedproperties" or not isinstance(value, dict):
        return unwrap(value)
    # In activity.json, a secret keeps its wrapping.
    secure = ("securestring", "azurekeyvaultsecret")
    wrapped = [
        name for name, each in value.items() if isinstance(each, dict) and str(each.get("type")).lower() in secure
    ]
    plain = with_secrets(unwrap(value))
    return plain | {name: {"type": "SecureString", "value": plain[name]} for name in wrapped}


def _hdinsight_spark(own: Properties, around: _Around) -> dict[str, Any]:
    return {
        "storage": around.storage(own, "sparkJobLinkedService"),
        **own.renamed(root="rootPath", file="entryFilePath", args="arguments", proxy_user="proxyUser"),
        "class": own.take("className"),
        "conf": with_secrets(own.take("sparkConfig")),
    }


def _spark_job(own: Properties, around: _Around) -> dict[str, Any]:
    name = str(reference(own.take("sparkJob"))[0])
    if name.startswith("@"):
        raise unsupported("a Spark job definition that an expression names")
    found = around.export.find("sparkjobdefinition", name)
    definition = Properties(unwrap(as_text(found.properties)) if found else {}, f"the Spark job definition '{name}'")
    job = definition.inner("jobProperties")
    tree = job.renamed(file="file", args="args", jars="jars", files="files", py_files="pyFiles", archives="archives")
    tree |= own.renamed(file="file", args="args", py_files="pythonCodeReference", scans_folder="scanFolder")
    if files := own.take("filesV2", "files"):
        jars = [each for each in files if each.lower().endswith(".jar")]
        tree |= {"jars": jars, "files": [each for each in files if each not in jars]}
    if "file" not in tree:
        raise Unsupported(f"{definition.where} is not in the export")
    definition.only(targetSparkConfiguration="")
    return without(tree, scans_folder=False) | {
        "class": own.take("className") or job.take("className"),
        "conf": _pool_conf(own, job.take("conf")),
        "pool": reference(own.take("targetBigDataPool") or definition.take("targetBigDataPool"))[0],
    }


def _pool_conf(own: Properties, inherited: Any = None) -> Any:
    """Less what only sizes a Synapse pool."""
    own.take(*_POOL_SIZING, "configurationType")
    conf = {**(inherited or {}), **(own.take("conf") or {}), **(own.take("sparkConfig") or {})}
    return with_secrets(without({name: value for name, value in conf.items() if not name.startswith(_POOL_CONF)}))


def _databricks_python(own: Properties, _: _Around) -> dict[str, Any]:
    return own.renamed(file="pythonFile", args="parameters", libraries="libraries")


def _databricks_jar(own: Properties, _: _Around) -> dict[str, Any]:
    return {"class": own.take("mainClassName"), **own.renamed(args="parameters", libraries="libraries")}


def _databricks_notebook(own: Properties, _: _Around) -> dict[str, Any]:
    parameters = with_secrets(own.take("baseParameters"))
    return own.renamed(notebook="notebookPath", libraries="libraries") | {"parameters": parameters}


def _databricks_job(own: Properties, _: _Around) -> dict[str, Any]:
    return {"job": own.take("jobId"), "parameters": with_secrets(own.take("jobParameters"))}


def _synapse_notebook(own: Properties, around: _Around) -> dict[str, Any]:
    own.take("snapshot")
    name, given = reference(own.take("notebook"))[0], own.take("parameters") or {}
    found = around.export.find("notebook", str(name))
    entries = {key: each if isinstance(each, dict) else {"value": each} for key, each in given.items()}
    types = {key: str(each.get("type", "string")).lower() for key, each in entries.items()}
    return {
        "notebook": name,
        "parameters": with_secrets({key: each.get("value") for key, each in entries.items()}),
        "types": {key: kind for key, kind in types.items() if kind != "string"},
        "conf": _pool_conf(own),
        "pool": reference(own.take("sparkPool"))[0] or reference(found and found.properties.get("bigDataPool"))[0],
    }


def _function(own: Properties, _: _Around) -> dict[str, Any]:
    tree = own.renamed(function="functionName", method="method", body="body")
    return tree | {"headers": with_secrets(own.take("headers"))}


def _machine_learning(own: Properties, _: _Around) -> dict[str, Any]:
    return own.renamed(
        pipeline="mlPipelineId",
        endpoint="mlPipelineEndpointId",
        version="version",
        experiment="experimentName",
        data_paths="dataPathAssignments",
        parent_run="mlParentRunId",
        continues="continueOnStepFailure",
    ) | {"parameters": with_secrets(own.take("mlPipelineParameters"))}


def _custom(own: Properties, around: _Around) -> dict[str, Any]:
    own.take("retentionTimeInDays", "autoUserSpecification")
    return {
        **own.renamed(command="command", folder="folderPath", properties="extendedProperties"),
        "storage": service_of(own.take("resourceLinkedService")),
        "passes": passed_objects(own.inner("referenceObjects"), around.export),
    }


def _hadoop(own: Properties, around: _Around, storage: str, **keys: str) -> dict[str, Any]:
    tree = {"storage": around.storage(own, storage), **own.renamed(**keys, args="arguments")}
    return tree | {"defines": with_secrets(own.take("defines"))}


def _pig(own: Properties, around: _Around) -> dict[str, Any]:
    return _hadoop(own, around, "scriptLinkedService", file="scriptPath")


def _map_reduce(own: Properties, around: _Around) -> dict[str, Any]:
    return _hadoop(own, around, "jarLinkedService", file="jarFilePath", jars="jarLibs") | {
        "class": own.take("className")
    }


def _streaming(own: Properties, around: _Around) -> dict[str, Any]:
    same = {key: key for key in ("mapper", "reducer", "combiner", "input", "output")}
    return _hadoop(own, around, "fileLinkedService", **same, files="filePaths", env="commandEnvironment")


def passed_objects(own: Properties, export: Export) -> dict[str, Any]:
    """The `datasets` and `linkedServices` that an activity passes on. A service's own settings are credentials."""
    passed = {}
    for key, kind in (("datasets", "dataset"), ("linkedServices", "linkedservice")):
        kept = ("type", "linkedServiceName", "typeProperties") if kind == "dataset" else ("type",)
        passed[key] = [
            {
                "name": each.name,
                "properties": as_text({key: each.properties[key] for key in kept if key in each.properties}),
            }
            for named in own.take(key) or ()
            if (each := export.find(kind, str(reference(named)[0])))
        ]
    return without(passed)


def as_text(tree: Any) -> Any:
    """With nothing in it that would be read as an expression."""
    if isinstance(tree, dict):
        return {key: as_text(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [as_text(item) for item in tree]
    return re.sub(r"^@|@(?=\{)", "@@", tree) if type(tree) is str else tree


_TYPES: dict[str, Callable[[Properties, _Around], dict[str, Any]]] = {
    "hdinsightspark": _hdinsight_spark,
    "sparkjob": _spark_job,
    "databrickssparkpython": _databricks_python,
    "databrickssparkjar": _databricks_jar,
    "databricksnotebook": _databricks_notebook,
    "databricksjob": _databricks_job,
    "synapsenotebook": _synapse_notebook,
    "azurefunctionactivity": _function,
    "azuremlexecutepipeline": _machine_learning,
    "custom": _custom,
    "hdinsightpig": _pig,
    "hdinsightmapreduce": _map_reduce,
    "hdinsightstreaming": _streaming,
}
