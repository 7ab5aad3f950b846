"""Linked services that connect by their own settings."""

import json

import pytest
from factories import activity, expression, reference

from sqlpipe.adf import live
from sqlpipe.adf.exports import Resource
from sqlpipe.adf.exports.arm import Unset
from sqlpipe.adf.scope import Factory
from sqlpipe.connections.pool import connection_of
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.secrets import Secrets

LIVE = {"linked_services": "live"}
IN_VAULT = {"type": "AzureKeyVaultSecret", "store": reference("kv", "LinkedService"), "secretName": "pw"}


def secure(value):
    return {"type": "SecureString", "value": value}


def look(export, service=None, ok=True):
    linked = service or reference("pg", "LinkedService")
    export.add("dataset", "any", type="AzurePostgreSqlTable", linkedServiceName=linked, parameters={"db": {}})
    source = {"type": "AzurePostgreSqlSource", "query": "select current_database() as db"}
    run = export.go(activity("look", "Lookup", source=source, dataset=reference("any")), ok=ok)
    return run.step("look").output["firstRow"]["db"] if ok else run.error


def keys(postgres, **more):
    given = postgres.profile
    return {"server": given["host"], "port": given["port"], "database": given["dbname"], "username": "etl"} | more


def test_postgres_is_reached_only_when_the_target_is_live(export, postgres):
    text = "host=127.0.0.1;Port={port};Database={dbname};UID=etl;EncryptionMethod=0;Password='{password}'"
    for kind, properties in (
        ("AzurePostgreSql", {"connectionString": secure(text.format(**postgres.profile))}),
        ("PostgreSqlV2", keys(postgres, password=secure(postgres.profile["password"]), sslMode=2)),
    ):
        export.add("linkedService", "pg", type=kind, typeProperties=properties)
        export.bind()
        assert look(export) == "pg", "the sandbox"
        export.bind(LIVE)
        assert look(export) == postgres.name


def test_each_use_has_its_own_parameters(export, postgres, other_postgres, vault):
    vault.secrets["pw"] = postgres.profile["password"]
    properties = keys(postgres, database="@{linkedService().db}", password=IN_VAULT, encryptedCredential="unreadable")
    parameters = {"db": {"type": "String", "defaultValue": postgres.name}}
    export.add("linkedService", "pg", type="PostgreSqlV2", parameters=parameters, typeProperties=properties)
    export.bind(LIVE, kv=vault.profile)
    assert look(export) == postgres.name
    linked = reference("pg", "LinkedService", db=expression("@dataset().db"))
    export.add("dataset", "any", type="AzurePostgreSqlTable", linkedServiceName=linked, parameters={"db": {}})
    source, names = {"query": "select current_database() as db"}, [other_postgres.name, postgres.name]
    looks = [activity(name, "Lookup", source=source, dataset=reference("any", db=name)) for name in names]
    script = [{"type": "NonQuery", "text": "create table made (n int)"}]
    outer = {"linkedServiceName": reference("pg", "LinkedService", db=other_postgres.name)}
    run = export.go(*looks, activity("script", "Script", None, outer, scripts=script))
    assert [run.step(name).output["firstRow"]["db"] for name in names] == names
    assert other_postgres.sql("select * from made") == []


def test_a_bound_service_needs_none_of_its_parameters(factory):
    factory.bind(LIVE)
    assert look(factory, reference("db", "LinkedService", password=IN_VAULT)) == "warehouse"


def test_a_wrong_password_is_not_shown(export, postgres):
    text = f"host=127.0.0.1;port={postgres.server.port};uid=etl;pwd=not-the-password"
    export.add("linkedService", "pg", type="PostgreSql", typeProperties={"connectionString": text})
    export.bind(LIVE)
    error = look(export, ok=False)
    assert "password authentication failed" in error
    assert "not-the-password" not in error


def test_a_service_that_is_not_in_the_export_must_be_bound(export):
    export.bind(LIVE)
    assert "Add a connection named pg" in look(export, ok=False)


def test_a_templates_parameters_file_gives_the_credential(export, postgres):
    def resource(kind, name, **properties):
        return {"name": f"f/{name}", "type": f"Microsoft.DataFactory/factories/{kind}", "properties": properties}

    script = [{"type": "NonQuery", "text": "create table made (n int)"}]
    step = activity("s", "Script", None, {"linkedServiceName": reference("pg", "LinkedService")}, scripts=script)
    properties = keys(postgres, password=secure("[parameters('pw')]"))
    service = resource("linkedServices", "pg", type="PostgreSqlV2", typeProperties=properties)
    template = {"parameters": {"pw": {"type": "secureString"}}}
    template["resources"] = [service, resource("pipelines", "p", activities=[step])]
    export.export = export.write("ARMTemplateForFactory.json", json.dumps(template))
    export.bind(LIVE)
    with export.project() as project:
        assert "the template parameter 'pw'" in project.run("p").error
    given = {"parameters": {"pw": {"value": postgres.profile["password"]}}}
    export.write("ARMTemplateParametersForFactory.json", json.dumps(given))
    with export.project() as project:
        assert project.run("p").succeeded
    assert postgres.sql("select * from made") == []


def made(kind, tmp_path, **properties):
    """The connection, which is never opened."""
    resource = Resource("linkedservice", "ls", {"type": kind, "typeProperties": properties}, "ls.json")
    factory = Factory(str, {}, str, lambda *_: "from-the-vault")
    return connection_of(live.entry(resource, {}, factory, Secrets()), tmp_path, Secrets())


@pytest.mark.parametrize(
    ("kind", "properties", "expected"),
    [
        (
            "AzureSqlDatabase",
            {"connectionString": "Integrated Security=False;Data Source=h;Initial Catalog=d;User ID=u"}
            | {"password": IN_VAULT},
            "Server={h};Database={d};UID={u};PWD={from-the-vault};Encrypt={yes}",
        ),
        (
            "SqlServer",
            {"server": "h,1", "encrypt": "optional", "trustServerCertificate": True, "authenticationType": "SQL"}
            | {"userName": "u", "password": secure("@p;")},
            "Server={h,1};UID={u};PWD={@p;};Encrypt={no};TrustServerCertificate={yes}",
        ),
        (
            "AzureSqlDW",
            {"server": "h", "servicePrincipalId": "app", "servicePrincipalKey": secure("k"), "tenant": "t"},
            "Server={h};Authentication={ActiveDirectoryServicePrincipal};UID={app};PWD={k}",
        ),
        ("AzureSqlMI", {"connectionString": "Data Source=h"}, "Server={h};Authentication={ActiveDirectoryDefault}"),
    ],
)
def test_sql_servers_settings_reach_its_driver(kind, properties, expected, tmp_path):
    assert made(kind, tmp_path, **properties).settings.for_driver().startswith(expected)


def test_a_key_vault_service_is_its_url(tmp_path):
    assert made("AzureKeyVault", tmp_path, baseUrl="https://127.0.0.1:1/").address == "key_vault:https://127.0.0.1:1/"


@pytest.mark.parametrize(
    ("kind", "properties", "expected"),
    [
        ("Salesforce", {}, "the Salesforce linked service 'ls' is not supported"),
        ("SqlServer", {"server": "h", "authenticationType": "Windows"}, "Windows sign-in"),
        ("SqlServer", {"connectionString": "Server=h;User ID=u", "encryptedCredential": "x"}, "is encrypted"),
        ("SqlServer", {"server": "h", "alwaysEncryptedSettings": {"a": 1}}, "'alwaysEncryptedSettings'"),
        ("PostgreSqlV2", {"server": "h", "encryptedCredential": "x"}, "is encrypted"),
        ("PostgreSqlV2", {"server": "h", "password": secure("**********")}, "was left out"),
        ("PostgreSqlV2", {"server": Unset("host")}, "the template parameter 'host'"),
        ("PostgreSql", {"connectionString": "host=h;pwd=hunter;two=2"}, "unknown keyword"),
    ],
)
def test_what_cannot_be_connected_is_refused_by_name(kind, properties, expected, tmp_path):
    with pytest.raises(SqlpipeError, match=expected) as refusal:
        made(kind, tmp_path, **properties)
    assert "hunter" not in str(refusal.value)
