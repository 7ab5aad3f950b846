"""Writes ADF's JSON briefly, and runs it both in place and imported."""

import json
import shutil

import pytest
from conftest import Shop

import sqlpipe
from sqlpipe.adf import importing
from sqlpipe.adf.exports import Export


def expression(text):
    return {"value": text, "type": "Expression"}


def reference(name, kind="Dataset", **parameters):
    return {"referenceName": name, "type": f"{kind}Reference"} | ({"parameters": parameters} if parameters else {})


def activity(name, type, after=None, outer=None, **properties):
    """`after` is a name, or names with their conditions."""
    needs = {after: ["Succeeded"]} if isinstance(after, str) else after or {}
    depends = [{"activity": each, "dependencyConditions": conditions} for each, conditions in needs.items()]
    return {"name": name, "type": type, "dependsOn": depends, **(outer or {}), "typeProperties": properties}


def copy(source, sink, reading=None, writing=None, name="copy", **properties):
    sides = {"inputs": [reference(source)], "outputs": [reference(sink)]}
    return activity(name, "Copy", None, sides, source=reading or {}, sink=writing or {}, **properties)


def setting(name, value, after=None, variable="it"):
    return activity(name, "SetVariable", after, variableName=variable, value=expression(value))


class Factory(Shop):
    """An export whose linked services `lake` and `db` are bound to a folder and a DuckDB file."""

    def __init__(self, folder, is_imported):
        super().__init__(folder)
        self.export, self.is_imported = folder / "export", is_imported
        self.bind()

    def bind(self, target=None, **more):
        connections = {"lake": {"type": "files", "path": str(self.folder / "lake")}}
        connections["db"] = {"type": "duckdb", "path": str(self.folder / "warehouse.duckdb")}
        connections["db"]["scripts"] = [str(file) for file in self.folder.glob("*.sql")]
        self.profile({"type": "duckdb"} | (target or {}), **connections | more)

    def database(self, script):
        self.write("database.sql", script)
        self.bind()

    def add(self, kind, name, **properties):
        return self.write(f"export/{kind}/{name}.json", json.dumps({"name": name, "properties": properties}, indent=1))

    def dataset(self, name, type, service, outer=None, **properties):
        linked = reference(service, "LinkedService")
        self.add("dataset", name, type=type, linkedServiceName=linked, **(outer or {}), typeProperties=properties)

    def files(self, name, path, type="DelimitedText", **properties):
        container, *folder, file = path.split("/")
        location = {"type": "AzureBlobStorageLocation", "container": container, "folderPath": "/".join(folder)}
        header = {"firstRowAsHeader": True} if type == "DelimitedText" else {}
        self.dataset(name, type, "lake", location=location | {"fileName": file}, **header | properties)

    def table(self, name, table):
        self.dataset(name, "AzureSqlTable", "db", schema="dbo", table=table)

    def project(self, **options):
        home = self.folder / "imported" if self.is_imported else self.export
        if self.is_imported:
            shutil.rmtree(home / "pipelines", ignore_errors=True)
            for name, text in importing.plan(Export(self.export)).files.items():
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (home / name).write_bytes(text.encode())
        return sqlpipe.Project(home, profiles_dir=self.folder, **options)

    def go(self, *activities, ok=True, given=None, options=None, **properties):
        self.add("pipeline", "p", activities=activities, **{"variables": {"it": {"type": "String"}}} | properties)
        with self.project(**options or {}) as project:
            run = project.run("p", given)
            assert (run.succeeded, run.steps is not None) == (ok, True), run.error
            return run

    def lake(self, folder):
        files = (file for file in (self.folder / "lake" / folder).rglob("*") if file.is_file())
        return {str(file.relative_to(self.folder / "lake" / folder)): file.read_bytes() for file in files}


@pytest.fixture(params=["in place", "imported"])
def factory(request, tmp_path):
    return Factory(tmp_path, request.param == "imported")


@pytest.fixture
def export(tmp_path):
    return Factory(tmp_path, is_imported=False)
