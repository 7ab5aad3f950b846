"""An export's file activities on storage that is bound to a connection, or live."""

import base64
import gzip
import hashlib
from urllib.parse import urlsplit

import pytest
import sftp_server
from factories import activity, copy, reference
from file_stores import S3_KEYS

LIVE = {"linked_services": "live"}


@pytest.fixture
def lake(export, remote_lake):
    export.bind(lake=remote_lake.profile)
    return remote_lake


def one(export, step, ok=True):
    found = export.go(step, ok=ok).steps[0]
    return found.output if ok else found.error


def test_files_are_copied_to_a_table_and_back(export, lake):
    lake.fill({"c/in/y=1/a.csv": "id\n1\n", "c/in/y=2/b.csv": "id\n2\n", "c/in/c.txt": "id\n3\n", "c/in/y=3/e.csv": ""})
    export.files("in", "c/in/")
    export.files("out", "c/out/rows.parquet", "Parquet")
    export.table("t", "t")
    store = {"wildcardFileName": "*.csv", "enablePartitionDiscovery": True, "deleteFilesAfterCompletion": True}
    assert one(export, copy("in", "t", {"storeSettings": store}, {"tableOption": "autoCreate"}))["filesRead"] == 3
    assert export.sql("from dbo.t order by 1") == [("1", "1"), ("2", "2")]
    one(export, copy("t", "out"))
    assert lake.everything() == ["c/in/c.txt", "c/out/rows.parquet"]
    assert (
        one(export, activity("look", "Lookup", source={}, dataset=reference("out"), firstRowOnly=False))["count"] == 2
    )


def test_several_files_appear_together_or_not_at_all(export, lake):
    lake.fill({"c/in/a.csv.gz": gzip.compress(b"id\n1\n"), "c/in/x/b.csv.gz": b"not packed"})
    export.files("in", "c/in/", "Binary", compression={"type": "gzip"})
    export.files("out", "c/out/", "Binary")
    assert "/c/in/x/b.csv.gz" in one(export, copy("in", "out"), ok=False)
    assert len(lake.everything()) == 2
    lake.fill({"c/in/x/b.csv.gz": gzip.compress(b"two")})
    assert one(export, copy("in", "out"))["filesWritten"] == 2
    assert {name: lake.get(name) for name in lake.everything()[2:]} == {
        "c/out/a.csv": b"id\n1\n",
        "c/out/x/b.csv": b"two",
    }


def test_files_are_described_and_deleted(export, lake):
    lake.fill({"c/in/a.json": '{"a": 1}', "c/in/x/b.json": "{}", "c/input.json": "{}"})
    for name, path in {"folder": "c/in/", "file": "c/in/a.json", "absent": "c/in/no.json"}.items():
        export.files(name, path, "Json")

    def ask(name, *fields):
        return one(export, activity("ask", "GetMetadata", dataset=reference(name), fieldList=fields))

    found = ask("folder", "childItems", "itemType", "lastModified")
    assert found["childItems"] == [{"name": "a.json", "type": "File"}, {"name": "x", "type": "Folder"}]
    digest = base64.b64encode(hashlib.md5(b'{"a": 1}').digest()).decode()
    assert ask("file", "size", "contentMD5", "columnCount") == {"size": 8, "contentMD5": digest, "columnCount": 1}
    assert ask("absent", "exists") == {"exists": False}
    assert one(export, activity("look", "Lookup", source={}, dataset=reference("file")))["firstRow"] == {"a": 1}
    log = {"linkedServiceName": reference("lake", "LinkedService"), "path": "logs"}
    settings = {"storeSettings": {"recursive": True}, "enableLogging": True, "logStorageSettings": log}
    done = one(export, activity("delete", "Delete", dataset=reference("folder"), **settings))
    assert lake.everything() == ["c/input.json", f"{done['logPath']}log.csv"]
    assert ask("folder", "exists") == {"exists": False}


def secure(value):
    return {"type": "SecureString", "value": value}


def live(export, kind, location, **properties):
    """The Lookup of a file on a linked service that connects by its own settings."""
    export.profile({"type": "duckdb", **LIVE})
    export.add("linkedService", "own", type=kind, typeProperties=properties)
    export.dataset("file", "DelimitedText", "own", location=location, firstRowAsHeader=True)
    return activity("look", "Lookup", source={}, dataset=reference("file"))


def test_a_live_storage_account_signs_in_each_way(export, in_blob):
    in_blob.fill({"a.csv": "id\n1\n"})
    service, location = in_blob.service, {"container": in_blob.name, "folderPath": "top", "fileName": "a.csv"}
    keyless = service.connection_string.replace(f"AccountKey={service.key};", "")
    for kind, properties in (
        ("AzureStorage", {"connectionString": secure(service.connection_string)}),
        ("AzureBlobStorage", {"connectionString": keyless, "accountKey": secure(service.key)}),
        ("AzureBlobStorage", {"sasUri": secure(f"{service.url}/{in_blob.name}?{in_blob.sas()}")}),
        ("AzureBlobFS", {"url": service.url, "accountKey": secure(service.key), "encryptedCredential": "x"}),
    ):
        assert one(export, live(export, kind, location, **properties))["firstRow"] == {"id": "1"}
    export.dataset("new", "Binary", "own", location={"container": f"{in_blob.name}-new", "fileName": "b.csv"})
    asking = activity("ask", "GetMetadata", dataset=reference("new"), fieldList=["exists"])
    assert one(export, asking) == {"exists": False}
    one(export, copy("file", "new"))
    assert one(export, asking) == {"exists": True}
    hidden = live(export, "AzureBlobStorage", location, connectionString=keyless, encryptedCredential="x")
    assert "only its factory can read" in one(export, hidden, ok=False)


def test_a_live_bucket(export, in_s3):
    in_s3.fill({"a.csv": "id\n1\n"})
    location = {"bucketName": in_s3.name, "folderPath": "top", "fileName": "a.csv"}
    keys = {"accessKeyId": S3_KEYS["access_key_id"], "secretAccessKey": secure(S3_KEYS["secret_access_key"])}
    for kind in ("AmazonS3", "AmazonS3Compatible"):
        step = live(export, kind, location, serviceUrl=in_s3.profile["endpoint"], **keys)
        assert one(export, step)["firstRow"] == {"id": "1"}


def test_a_live_sftp_server_has_its_key_checked(export, in_sftp, ssh, monkeypatch):
    monkeypatch.setenv("HOME", str(export.folder))
    in_sftp.fill({"a.csv": "id\n1\n"})
    server = {"host": "127.0.0.1", "port": urlsplit(in_sftp.profile["path"]).port, "userName": sftp_server.USER}
    key = base64.b64encode(ssh.keys["client"].export_private_key()).decode()
    known = {"hostKeyFingerprint": f"ssh-rsa 2048 {ssh.keys['host_rsa'].get_fingerprint('md5')[4:]}"}
    password = {"password": secure(sftp_server.PASSWORD)}
    for folder, sign_in in ((in_sftp.name, password), (f"/{in_sftp.name}", {"privateKeyContent": secure(key)})):
        step = live(export, "Sftp", {"folderPath": folder, "fileName": "a.csv"}, **server, **known, **sign_in)
        assert one(export, step)["firstRow"] == {"id": "1"}
    step = live(export, "Sftp", {"fileName": "a.csv"}, **server, **password, skipHostKeyValidation=True)
    assert "the server's key is not in" in one(export, step, ok=False)


def test_a_live_web_server_gets_the_query_and_headers(export, web):
    web.replies["/api/rows?day=1&to=a%2F%2Fb"] = [(200, "id\n1\n")]
    sign_in = {"authenticationType": "Basic", "userName": "etl", "password": secure("pass")}
    step = live(export, "HttpServer", {"relativeUrl": "rows?day=1&to=a//b"}, url=f"{web.url}/api/", **sign_in)
    step["typeProperties"]["source"] = {
        "storeSettings": {"type": "HttpReadSettings", "additionalHeaders": "X-Day: 1\n"}
    }
    assert one(export, step)["firstRow"] == {"id": "1"}
    assert {(each.headers["Authorization"], each.headers["X-Day"]) for each in web.requests} == {
        ("Basic ZXRsOnBhc3M=", "1")
    }
    whole = live(export, "HttpServer", {}, url=f"{web.url}/api/rows?day=1&to=a%2F%2Fb")
    assert one(export, whole)["firstRow"] == {"id": "1"}


def test_a_data_flow_reads_moves_and_writes_files(export, lake):
    lake.fill({"c/in/a.csv": "id,kind\n1,x\n", "c/in/b.csv": "id,kind\n2,y\n", "c/out/old.csv": ""})
    export.files("in", "c/in/")
    export.files("out", "c/out/")
    script = """
        source(output(id as integer, kind as string), wildcardPaths:['in/*.csv'], moveFiles:['in', 'done']) ~> src
        src sink(truncate: true, partitionBy('key', 0, kind)) ~> dst"""
    ends = {
        "sources": [{"name": "src", "dataset": reference("in")}],
        "sinks": [{"name": "dst", "dataset": reference("out")}],
    }
    export.add("dataflow", "flow", type="MappingDataFlow", typeProperties={"script": script, **ends})
    export.go(activity("run", "ExecuteDataFlow", dataflow=reference("flow", "DataFlow")))
    assert {name.partition("/part-")[0]: lake.get(name).split()[1] for name in lake.everything()} == {
        "c/done/a.csv": b"1,x",
        "c/done/b.csv": b"2,y",
        "c/out/kind=x": b"1",
        "c/out/kind=y": b"2",
    }
