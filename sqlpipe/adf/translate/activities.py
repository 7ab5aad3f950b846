"""Each type of activity is a row here, and a small function that gives its native key and settings."""

from typing import Any

from sqlpipe.adf.copying.mappings import columns_of
from sqlpipe.adf.translate import dataflows, external, hive
from sqlpipe.adf.translate.datasets import Uses, procedure_arguments
from sqlpipe.adf.translate.properties import (
    Properties,
    reference,
    secret,
    service_name,
    service_of,
    unwrap,
    with_secrets,
    without,
)
from sqlpipe.spec.errors import SqlpipeError, Unsupported, unsupported
from sqlpipe.spec.graph import parents_first

RETURN_VALUE = "pipelineReturnValue"
SQL_FILE = "sql_file"
"""Under `compat: adf`, {sql_file: PATH} stands for that file's text."""
_DEFAULT_TIMEOUTS = ("0.12:00:00", "12:00:00", "7.00:00:00")


class Translator:
    def __init__(self, uses: Uses, *, counts_sources: bool = False) -> None:
        self.uses, self._counts_sources = uses, counts_sources

    def block(self, activities: Any) -> list[dict[str, Any]]:
        entries = [self.activity(each) for each in activities or () if isinstance(each, dict)]
        names = {str(entry["name"]).lower(): entry["name"] for entry in entries}
        for entry in entries:
            needs = {names.get(name.lower(), name): words for name, words in entry["depends_on"].items()}
            is_plain = all(words == ["succeeded"] for words in needs.values())
            entry["depends_on"] = list(needs) if is_plain else needs
        return [
            without(entry) | {key: entry[key] for key in entry if key in KINDS.values()} for entry in _in_order(entries)
        ]

    def activity(self, given: dict[str, Any]) -> dict[str, Any]:
        outer = Properties(given, "the activity")
        needs: dict[str, list[str]] = {}
        for each in outer.take("dependsOn") or ():
            needs[str(each.get("activity"))] = [
                word.lower() for word in each.get("dependencyConditions") or ["Succeeded"]
            ]
        entry = {"name": outer.take("name"), "description": outer.take("description"), "depends_on": needs}
        if str(outer.take("state")).lower() == "inactive":
            return entry | {
                "inactive": {
                    "type": outer.type,
                    "counts_as": str(outer.take("onInactiveMarkAs") or "Succeeded").lower(),
                }
            }
        policy = Properties(unwrap(outer.take("policy")), "'policy'")
        entry |= without(policy.renamed(timeout="timeout", retries="retry"), retries=0)
        if "retries" in entry:
            entry["retry_interval"] = policy.take("retryIntervalInSeconds", default=30)
        if True in (policy.take("secureOutput"), policy.take("secureInput")):
            entry["secure"] = True
        kind = KINDS.get(outer.type.lower(), "external")
        try:
            own = Properties(_unwrapped(outer.take("typeProperties"), kind), f"the {outer.type}")
            if kind in ("until", "wait_for"):
                entry["timeout"] = own.take("timeout")
            entry[kind] = getattr(self, f"_{kind}")(own, outer)
            own.finish()
        except SqlpipeError as error:
            entry.pop(kind, None)
            entry["unsupported"] = {
                "type": outer.type,
                "reason": " ".join(filter(None, (error.message + "." * bool(error.hint), error.hint))),
            }
        if entry.get("timeout") in _DEFAULT_TIMEOUTS:
            del entry["timeout"]
        return entry

    def _for_each(self, own: Properties, _: Properties) -> dict[str, Any]:
        is_sequential, width = own.take("isSequential") is True, own.take("batchCount") or 20
        parallel = without({"parallel": 1 if is_sequential else width}, parallel=1)
        return {"items": own.take("items"), **parallel, "activities": self.block(own.take("activities"))}

    def _if(self, own: Properties, _: Properties) -> dict[str, Any]:
        branches = {"then": self.block(own.take("ifTrueActivities")), "else": self.block(own.take("ifFalseActivities"))}
        return without({"condition": own.take("expression")} | branches)

    def _switch(self, own: Properties, _: Properties) -> dict[str, Any]:
        cases = {str(case.get("value")): self.block(case.get("activities")) for case in own.take("cases") or ()}
        return {"value": own.take("on", "expression"), "cases": cases} | without(
            {"default": self.block(own.take("defaultActivities"))}
        )

    def _until(self, own: Properties, _: Properties) -> dict[str, Any]:
        return {"condition": own.take("expression"), "activities": self.block(own.take("activities"))}

    def _filter(self, own: Properties, _: Properties) -> dict[str, Any]:
        return {"items": own.take("items"), "condition": own.take("condition")}

    def _set(self, own: Properties, _: Properties) -> dict[str, Any]:
        name, value = own.take("variableName"), own.take("value", default="")
        if own.take("setSystemVariable") or name == RETURN_VALUE:
            return {RETURN_VALUE: {each["key"]: _returned(each.get("value")) for each in value or ()}}
        if not name:
            raise Unsupported("the activity names no variable")
        return {name: value}

    _append = _set

    def _pipeline(self, own: Properties, _: Properties) -> dict[str, Any]:
        name = reference(own.take("pipeline"))[0]
        if not name:
            raise Unsupported("the activity names no pipeline")
        name = name if name.startswith("@") else self.uses.export.get("pipeline", name).name
        given = {
            "name": name,
            "parameters": with_secrets(own.take("parameters")),
            "wait": own.take("waitOnCompletion") is True,
        }
        return without(given, wait=True)

    def _wait(self, own: Properties, _: Properties) -> Any:
        return own.take("waitTimeInSeconds", default=0)

    def _fail(self, own: Properties, _: Properties) -> dict[str, Any]:
        return own.renamed(message="message", code="errorCode")

    def _lookup(self, own: Properties, _: Properties) -> dict[str, Any]:
        source = self.uses.use(own.take("dataset", "datasetSettings"), own.inner("source"))
        return without({"from": source, "first_row_only": own.take("firstRowOnly", default=True)}, first_row_only=True)

    def _get_metadata(self, own: Properties, _: Properties) -> dict[str, Any]:
        return {"of": self.uses.use(own.take("dataset"), own), "fields": own.take("fieldList") or []}

    def _wait_for(self, own: Properties, _: Properties) -> dict[str, Any]:
        settings = own.renamed(poll="sleep", min_size="minimumSize", has_children="childItems")
        return {"of": self.uses.use(own.take("dataset"), own), **without(settings, poll=10, min_size=0)}

    def _delete(self, own: Properties, _: Properties) -> dict[str, Any]:
        store, log = own.take("storeSettings") or {}, _log(own.take("logStorageSettings"))
        recursive = store.get("recursive", own.take("recursive", default=False))
        of = self.uses.use(
            own.take("dataset"), Properties({"storeSettings": {**store, "recursive": recursive}}, own.where)
        )
        return without({"of": of, "log": log if own.take("enableLogging") else None})

    def _sql(self, own: Properties, outer: Properties) -> dict[str, Any]:
        service = service_of(unwrap(outer.take("linkedServiceName", "linkedService"))) or own.take("database")
        dialect = self.uses.dialect(service_name(service))
        tree = without({"connection": service, "dialect": dialect}, dialect="tsql")
        if outer.type.lower() != "script":
            arguments = procedure_arguments(own.take("storedProcedureParameters"))
            return without(tree | {"procedure": own.take("storedProcedureName"), "arguments": arguments})
        own.take("logSettings", "returnMultistatementResult")
        blocks = (Properties(each, "a script") for each in own.take("scripts") or ())
        scripts = [
            without(
                each.renamed(sql="text", parameters="parameters") | {"is_query": each.type.lower() != "nonquery"},
                is_query=True,
            )
            for each in blocks
        ]
        return tree | {"scripts": scripts}

    def _web(self, own: Properties, outer: Properties) -> dict[str, Any]:
        tree = own.renamed(url="url", method="method", body="body", request_timeout="httpRequestTimeout")
        tree["headers"] = with_secrets(own.take("headers"))
        sign_in = Properties(own.take("authentication"), "'authentication'")
        if sign_in.type.lower() not in ("", "none"):
            tree["auth"] = without(
                {
                    "type": sign_in.type,
                    "username": sign_in.take("username"),
                    "password": secret(sign_in.take("password")),
                }
            )
        own.take("disableCertValidation")
        tree |= own.renamed(
            callback_timeout="timeout", no_polling="turnOffAsync", reports_status="reportStatusOnCallBack"
        )
        tree["passes"] = external.passed_objects(own, self.uses.export)
        return without(tree, no_polling=False, reports_status=False)

    _webhook = _web

    def _copy(self, own: Properties, outer: Properties) -> dict[str, Any]:
        source, sink = own.inner("source"), own.inner("sink")
        inputs, outputs = (unwrap(outer.take(key)) or [None] for key in ("inputs", "outputs"))
        added = source.take("additionalColumns")
        tree = {"from": self.uses.use(inputs[0], source), "to": self.uses.use(outputs[0], sink, is_sink=True)}
        tree["add"] = {each["name"]: each.get("value") for each in added} if isinstance(added, list) else added
        translator = own.take("translator")
        tree |= {"translator": translator} if isinstance(translator, str) else columns_of(translator)
        tree |= sink.renamed(before="preCopyScript")
        tree["create"] = str(sink.take("tableOption")).lower() == "autocreate"
        upsert = sink.inner("upsertSettings", "upsertProperties").take("keys")
        if (behavior := str(sink.take("writeBehavior") or "insert").lower()) not in ("insert", "upsert"):
            raise unsupported(f"the writeBehavior '{behavior}'")
        tree["unique_key"] = (upsert or "auto") if behavior == "upsert" else None
        called = sink.renamed(
            name="sqlWriterStoredProcedureName",
            table_type="sqlWriterTableType",
            table_parameter="storedProcedureTableTypeParameterName",
        )
        tree["procedure"] = (
            without(called | {"arguments": procedure_arguments(sink.take("storedProcedureParameters"))})
            if called
            else None
        )
        logging = own.take("logSettings") or {}
        log = _log(
            logging.get("logLocationSettings") or own.take("redirectIncompatibleRowSettings", "logStorageSettings")
        )
        own.take("skipErrorFile")
        tree |= {"skip_bad_rows": own.take("enableSkipIncompatibleRow")}
        return without(tree | {"log": log if tree["skip_bad_rows"] else None}, create=False, skip_bad_rows=False)

    def _dataflow(self, own: Properties, _: Properties) -> dict[str, Any]:
        return dataflows.activity(own, self.uses) | ({"count_sources": True} if self._counts_sources else {})

    def _hive(self, own: Properties, outer: Properties) -> dict[str, Any]:
        return hive.activity(own, outer, self.uses.export)

    def _external(self, own: Properties, outer: Properties) -> dict[str, Any]:
        return external.activity(own, outer, self.uses.export)


KINDS = {
    "foreach": "for_each",
    "ifcondition": "if",
    "switch": "switch",
    "until": "until",
    "filter": "filter",
    "setvariable": "set",
    "appendvariable": "append",
    "executepipeline": "pipeline",
    "wait": "wait",
    "fail": "fail",
    "lookup": "lookup",
    "getmetadata": "get_metadata",
    "validation": "wait_for",
    "delete": "delete",
    "script": "sql",
    "sqlserverstoredprocedure": "sql",
    "sqlpoolstoredprocedure": "sql",
    "webactivity": "web",
    "webhook": "webhook",
    "copy": "copy",
    "executedataflow": "dataflow",
    "executewranglingdataflow": "dataflow",
    "hdinsighthive": "hive",
}
_BLOCKS = ("activities", "iftrueactivities", "iffalseactivities", "cases", "defaultactivities")


def _unwrapped(tree: Any, kind: str) -> Any:
    """Inner activities are unwrapped in their turn, so that nesting costs no more than its size."""
    if not isinstance(tree, dict) or kind == "external":
        return tree
    return {key: value if key.lower() in _BLOCKS else unwrap(value) for key, value in tree.items()}


def _returned(value: Any) -> Any:
    if not (isinstance(value, dict) and "type" in value):
        return value
    content, kind = value.get("content"), str(value["type"]).lower()
    if kind == "array" and isinstance(content, list):
        return [_returned(item) for item in content]
    if kind == "object" and isinstance(content, list):
        return {each["key"]: _returned(each.get("value")) for each in content}
    return content


def _log(settings: Any) -> dict[str, Any] | None:
    if not isinstance(settings, dict):
        return None
    return without({"connection": reference(settings.get("linkedServiceName"))[0], "folder": settings.get("path")})


def _in_order(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each after those that it depends on, which is how a person reads them."""
    by_name = {entry["name"]: entry for entry in entries}
    if len(by_name) < len(entries):
        return entries
    names = parents_first(by_name, lambda name: filter(by_name.__contains__, by_name[name]["depends_on"]))
    return [by_name[name] for name in names]
