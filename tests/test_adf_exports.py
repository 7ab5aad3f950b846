"""Loading, checking and importing exports."""

import json
import zipfile

import pytest
import yaml
from factories import activity, copy, expression, reference, setting

import sqlpipe

WAIT = activity("w", "Wait", waitTimeInSeconds=0)


def template(provider="Microsoft.DataFactory/factories"):
    def resource(kind, name, **properties):
        return {
            "name": f"[concat(parameters('factoryName'), '/{name}')]",
            "type": f"{provider}/{kind}",
            "properties": properties,
        }

    look = activity("look", "Lookup", source={"sqlReaderQuery": "[parameters('query')]"}, dataset=reference("t"))
    note = activity("s", "SetVariable", "look", variableName="it", value="[[@{activity('look').output.firstRow.n}]")
    return {
        "parameters": {
            "factoryName": {"type": "string"},
            "Sql": {"type": "string"},
            "query": {"defaultValue": "select 1 as n"},
        },
        "resources": [
            resource("pipelines", "Load all", activities=[look, note], variables={"it": {"type": "String"}}),
            resource(
                "datasets",
                "t",
                type="AzureSqlTable",
                linkedServiceName=reference("[parameters('Sql')]", "LinkedService"),
            ),
            resource(
                "triggers",
                "daily",
                type="ScheduleTrigger",
                pipelines=[{"pipelineReference": reference("Load all", "Pipeline")}],
            ),
        ],
    }


@pytest.mark.parametrize("form", ["file", "folder", "zip", "synapse", "utf-16"])
def test_each_form_of_template_runs_with_no_profile(shop, form):
    text = json.dumps(template("Microsoft.Synapse/workspaces") if form == "synapse" else template())
    path = shop.write("f/ARMTemplateForFactory.json", text.encode("utf-16" if form == "utf-16" else "utf-8-sig"))
    if form == "zip":
        with zipfile.ZipFile(path := shop.folder / "f/t.zip", "w") as archive:
            archive.writestr("t/t.json", text)
            archive.writestr("t/manifest.json", "{}")
    path = path.parent if form == "folder" else path
    with sqlpipe.Project(path) as project:
        assert project.run("Load all").variables == {"it": "[1]"}
    assert (shop.folder / "f/.sqlpipe/sandbox/Sql.duckdb").exists()
    assert ("daily", "trigger") in [(each.name, each.kind) for each in sqlpipe.Project(path).ls()]


def test_one_broken_or_unsupported_pipeline_stops_no_other(export):
    export.files("in", "raw/a.csv")
    pipelines = {
        "good": [WAIT],
        "empty": None,
        "dangling": [copy("in", "gone")],
        "flow": [activity("f", "ExecuteDataFlow")],
        "unknown property": [copy("in", "in", {"storeSettings": {"sampleEvery": 10}})],
        "bad expression": [setting("s", "@concat('a', uper('b'))")],
        "too soon": [setting("s", "@activity('w').output"), WAIT],
        "calls one": [activity("c", "ExecutePipeline", pipeline=reference("flow", "Pipeline"))],
    }
    for name, activities in pipelines.items():
        export.add("pipeline", name, activities=activities)
    export.add("dataflow", "clean", type="MappingDataFlow")
    export.write("export/pipeline/torn.json", '{"name": "torn",\n "properties": ')
    report = export.cli("check", "--json", code=2, folder=export.export).json
    problems = {each["name"]: " ".join(each["problems"]) for each in report["pipelines"] + report["dataflows"]}
    assert {name for name, text in problems.items() if not text} == {"good", "empty"}
    assert "pipeline/dangling.json, activity 'copy': unknown dataset 'gone'" in problems["dangling"]
    assert "'sampleEvery'" in problems["unknown property"]
    assert "character 14" in problems["bad expression"]
    assert "pipeline/torn.json:2: JSON" in " ".join(report["problems"])
    assert export.project().run("good").succeeded
    assert "torn.json:2" in export.cli("run", "torn", code=2, folder=export.export).err


def test_an_evaluation_error_gives_the_file_the_activity_and_the_values(export):
    error = export.go(setting("cut", "@substring(pipeline().Pipeline, 5, 9)"), ok=False).error
    assert all(words in error for words in ("pipeline/p.json, activity 'cut'", "character 2", "substring"))


@pytest.fixture
def guarded(export):
    sign_in = {"type": "Basic", "username": "etl", "password": {"type": "SecureString", "value": "hunter2-a"}}
    url = expression("@concat('https://hooks.invalid/run?sig=hunter2-b1&p=', pipeline().Pipeline)")
    call = activity(
        "call", "WebActivity", url=url, method="GET", authentication=sign_in, headers={"x-api-key": "hunter2-c"}
    )
    export.add(
        "linkedService", "db", type="AzureSqlDatabase", typeProperties={"connectionString": "Password=hunter2-d1"}
    )
    parameters = {"pin": {"type": "securestring", "defaultValue": "hunter2-e"}}
    export.add("pipeline", "p", activities=[call, setting("s", "@pipeline().parameters.pin")], parameters=parameters)
    return export


def test_credentials_are_never_printed_or_imported(guarded):
    replies = [
        guarded.cli(*arguments, "--json", folder=guarded.export)
        for arguments in (["run", "p", "--stub-external"], ["check"], ["ls"])
    ]
    replies.append(guarded.cli("import", guarded.export, folder=guarded.folder / "new"))
    written = "".join(file.read_text() for file in (guarded.folder / "new").rglob("*") if file.is_file())
    assert "hunter2" not in written + "".join(reply.out + reply.err for reply in replies)
    assert replies[-1].out.count("set the environment variable") == 4


def test_an_imported_credential_comes_from_the_environment(export, web, monkeypatch):
    export.add(
        "pipeline",
        "p",
        activities=[activity("call", "WebActivity", url=expression(f"@concat('{web.url}/?sig=hunter2-b1&n=', '1')"))],
    )
    export.is_imported = True
    export.bind({"linked_services": "live"})
    monkeypatch.setenv("CALL_URL_SECRET", "rotated")
    assert export.project().run("p").succeeded
    assert web.requests[0].path == "/?sig=rotated&n=1"


def test_a_stub_needs_no_secret_and_its_other_expressions_are_still_judged(factory):
    key = {"type": "AzureKeyVaultSecret", "store": reference("vault", "LinkedService"), "secretName": "key"}
    auth = {"type": "Basic", "username": "etl", "password": key}
    call = activity("call", "WebActivity", url="https://example.invalid/?sig=hunter2-b1", authentication=auth)
    assert factory.go(call, options={"stub_external": True}).step("call").status == "Stubbed"
    call["typeProperties"]["body"] = expression("@int('x')")
    assert "int" in factory.go(call, ok=False, options={"stub_external": True}).error


def test_no_retry_waits_for_what_only_the_user_can_mend(export):
    location = {"type": "AzureBlobStorageLocation", "container": "c", "fileName": "a.csv"}
    export.dataset("file", "DelimitedText", "no_lake", location=location)
    policy = {"policy": {"retry": 2, "retryIntervalInSeconds": 0}}
    look = activity("file", "Lookup", None, policy, dataset=reference("file"))
    call = activity("call", "WebActivity", None, {"policy": {"retry": 2}}, url="https://example.invalid")
    run = export.go(look, call, ok=False)
    # Another branch may yet write the file.
    assert {step.name: step.attempts for step in run.steps} == {"file": 3, "call": 1}
    assert "Put it there" in run.step("file").error


def test_import_writes_short_yaml_with_long_sql_in_files_and_overwrites_nothing(export):
    export.table("t", "T")
    query = "select\r\n" + ",\r\n".join(f"  {n} as c{n}" for n in range(30))
    policy = {
        "policy": {"timeout": "0.12:00:00", "retry": 0, "retryIntervalInSeconds": 30, "secureOutput": False},
        "userProperties": [],
    }
    look = activity(
        "look",
        "Lookup",
        "w",
        policy,
        source={"sqlReaderQuery": query, "queryTimeout": "02:00:00"},
        dataset=reference("t"),
        firstRowOnly=True,
    )
    export.add("pipeline", "p", activities=[look, WAIT], annotations=[])
    export.write(
        "export/trigger/old.json",
        json.dumps(
            {
                "name": "old",
                "properties": {"type": "ScheduleTrigger"},
                "pipeline": {"pipelineReference": reference("p")},
            }
        ),
    )
    new = export.folder / "new"
    export.cli("import", export.export, folder=new)
    assert yaml.safe_load((new / "pipelines/p.yml").read_text()) == {
        "compat": "adf",
        "activities": [
            {"name": "w", "wait": 0},
            {
                "name": "look",
                "depends_on": ["w"],
                "lookup": {"from": {"dataset": "t", "query": {"sql_file": "sql/p/look.sql"}}},
            },
        ],
    }
    assert yaml.safe_load((new / "pipelines/_triggers.yml").read_text())["triggers"][0]["pipelines"] == ["p"]
    assert sqlpipe.Project(new).run("p").step("look").output["firstRow"]["c29"] == 29
    assert "already has" in export.cli("import", export.export, code=2, folder=new).err


def test_settings_that_are_a_template_parameter_with_no_value_are_named(shop):
    delete = activity("d", "Delete", dataset=reference("in"), storeSettings="[parameters('Reading')]")
    resource = {"name": "p", "type": "pipelines", "properties": {"activities": [delete]}}
    (verdict,) = sqlpipe.Project(shop.write("t.json", json.dumps({"resources": [resource]}))).check().pipelines
    assert "the template parameter 'Reading', which has no value" in verdict.problems[0]
