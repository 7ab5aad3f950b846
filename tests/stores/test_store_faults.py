"""Servers that drop, hang, throttle and mislead; writers that are killed, or meet."""

import io
import itertools
import json
import os
import signal
import tempfile
import threading
import time

import pyarrow.parquet as pq
import pytest
from file_stores import S3_KEYS
from test_store_contract import at, output, rows, stored

BUSY = b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\nRetry-After: %d\r\nConnection: close\r\n\r\n"
NOISE = "select range as id, md5(range::text) as noise from range(150000)"


def fetch(shop, ok=True, **more):
    step = {"name": "step", "copy": {"from": at("a.bin", format="binary"), "to": {"path": "a.bin"}, "mode": "replace"}}
    return shop.run([step | more], ok=ok).steps[0]


def test_a_line_dropped_mid_file_is_tried_again_and_then_given_up(shop, remote_source, relayed):
    remote_source.put("a.bin", content := os.urandom(2**21))
    relay, drops = relayed(remote_source, retries=1), ["drop"]
    relay.on_reply = lambda _: relay.received > 2**20 and drops and drops.pop()
    fetch(shop)
    assert (drops, (shop.folder / "a.bin").read_bytes()) == ([], content)
    remote_source.put("a.bin", content * 2)
    relay.on_reply = lambda data: len(data) > 2**14 and "drop"
    assert "gave up after 2 attempts" in fetch(shop, ok=False).error
    assert (shop.folder / "a.bin").read_bytes() == content


def test_a_server_that_hangs_is_given_up_on(shop, remote_source, relayed):
    relayed(remote_source, timeout=0.2, retries=1).on_reply = lambda _: "hang"
    assert "gave no answer in time; gave up after 2 attempts" in fetch(shop, ok=False).error


def test_a_stop_does_not_wait_for_a_server_that_hangs(shop, remote_source, relayed):
    relayed(remote_source, timeout="1 hour").on_reply = lambda _: "hang"
    assert "timed out after 0.3 s" in fetch(shop, ok=False, timeout=0.3).error


def test_a_server_that_is_not_there(shop, remote_source, relayed):
    relayed(remote_source, retries=0).close()
    assert "the connection failed" in fetch(shop, ok=False).error


@pytest.mark.parametrize("kind", ["blob", "s3", "http"])
def test_throttling_is_waited_out_unless_it_would_be_long(shop, kind, request, relayed):
    place = request.getfixturevalue(f"in_{kind}")
    place.put("a.bin", b"a")
    relay, answers = relayed(place), [BUSY % 0] * 2
    relay.on_request = lambda _: answers and answers.pop()
    fetch(shop)
    relay.on_request = lambda _: BUSY % 3600
    assert "gave up after 1 attempt" in fetch(shop, ok=False).error


def test_a_failed_upload_leaves_the_lake_as_it_was(shop, remote_lake, relayed):
    relay = relayed(remote_lake, retries=0)
    shop.copy({"query": f"{NOISE} limit 1"}, at("t/"), unique_key="id", cursor="id")
    before = remote_lake.contents()
    relay.on_request = lambda data: len(data) > 2**14 and "drop"
    shop.copy({"query": NOISE}, at("t/"), unique_key="id", cursor="id", ok=False)
    assert remote_lake.contents() == before
    relay.on_request = lambda _: None
    shop.copy({"query": NOISE}, at("t/"), unique_key="id", cursor="id")
    assert len(stored(remote_lake, "t/")) == 150000
    assert [name for name in remote_lake.everything() if "_sqlpipe" in name] == ["t/_sqlpipe/state"]


def test_a_lake_is_whole_wherever_its_writer_is_cut_off(shop, object_lake, relayed):
    """From its nth write on, nothing of the writer's reaches the server, as if it had been killed."""
    relay = relayed(object_lake, retries=0)
    shop.sql("create table s as select range as id, range as kind, 0 as seq from range(2)")
    job = {"from": {"table": "s"}, "to": at("t/", partition_by="kind"), "cursor": "seq", "unique_key": "id"}
    output(shop, copy=job)
    shop.write("models/data.yml", {"datasets": {"t": at("t/")}})
    outcomes = set()
    with shop.api as project:

        def seen(table="{{ dataset('t') }}"):
            return project.query(f"from {table} order by id").to_pylist()

        for cut in itertools.count(1):
            before, writes = seen("s"), itertools.count(1)
            shop.sql(f"update s set seq = {cut}, kind = kind + 1")
            relay.on_request = lambda data: data.startswith((b"PUT ", b"DELETE ")) and next(writes) >= cut and "drop"  # noqa: B023
            if project.run("job").succeeded:
                break
            relay.on_request = lambda _: None
            outcomes.add([before, seen("s")].index(seen()))
            assert project.run("job").succeeded
            assert stored(object_lake, "t/") == [(0, cut), (1, cut)]
            assert [name for name in object_lake.everything() if "_sqlpipe" in name] == ["t/_sqlpipe/state"]
    assert outcomes == {0, 1}


def test_a_write_whose_answer_was_lost_is_not_repeated(shop, object_lake, relayed):
    relay, seen, losing = relayed(object_lake, concurrency=1), set(), []

    def note(data):
        if data.startswith(b"PUT ") and (line := data.partition(b"\r\n")[0]) not in seen:
            seen.add(line)
            losing.append("drop")

    relay.on_request, relay.on_reply = note, lambda data: b" 100 " not in data[:14] and losing and losing.pop()
    shop.copy({"query": "select 1 as id"}, at("t/"), mode="append")
    assert stored(object_lake, "t/") == [(1,)]


def elsewhere(shop, tmp_path_factory):
    """Starts an endless append as if on another machine, and waits until it holds the lease."""
    slow = {
        "from": {"query": "select sum(hash(range)) as id from range(100000000000)"},
        "to": at("t/"),
        "mode": "append",
    }
    shop.write("pipelines/slow.yml", {"activities": [{"name": "slow", "copy": slow}]})
    return shop.start("run", "slow", env={"TMPDIR": str(tmp_path_factory.mktemp("machine"))})


def test_a_writer_elsewhere_is_waited_for_until_it_dies(shop, remote_lake, tmp_path_factory):
    shop.profile({"type": "duckdb", "settings": {"threads": 1}}, lake=remote_lake.profile | {"lease": 3})
    step = {"name": "add", "copy": {"from": {"query": "select 1 as id"}, "to": at("t/"), "mode": "append"}}
    with elsewhere(shop, tmp_path_factory) as other:
        try:
            while "t/_sqlpipe/lock" not in remote_lake.everything():
                assert other.poll() is None, other.stderr.read()
                time.sleep(0.05)
            assert "timed out" in shop.run([step | {"timeout": 4}], ok=False).steps[0].error
        finally:
            other.send_signal(signal.SIGKILL)
    shop.run([step])
    assert stored(remote_lake, "t/") == [(1,)]


def test_a_writer_that_lost_its_lease_publishes_nothing(shop, object_lake, relayed):
    shop.copy({"query": "select 1 as id"}, at("t/"), mode="append")
    relay = relayed(object_lake)
    relay.on_request = lambda data: (
        b"PUT " in data[:4] and b"/staged/" in data and object_lake.put("t/_sqlpipe/lock", b"{}")
    )
    assert "another writer took over" in shop.copy({"query": "select 2 as id"}, at("t/"), mode="append", ok=False).error
    assert stored(object_lake, "t/") == [(1,)]
    assert object_lake.get("t/_sqlpipe/lock") == b"{}"


def test_a_file_that_is_replaced_while_it_is_read_is_an_error(shop, remote_lake, relayed):
    remote_lake.put("a.bin", os.urandom(9 * 2**20))
    relay, once = relayed(remote_lake, concurrency=1), threading.Lock()
    relay.on_reply = lambda _: (
        relay.received > 2**20 and once.acquire(False) and remote_lake.put("a.bin", bytes(10 * 2**20))
    )
    assert "changed while it was read" in fetch(shop, ok=False).error
    assert not (shop.folder / "a.bin").exists()


def test_parquet_that_a_filter_rules_out_is_not_fetched(shop, object_lake, relayed):
    relay = relayed(object_lake, retries=0)
    for start in range(3):
        shop.copy({"query": f"select id + {start * 150000} as id, noise from ({NOISE})"}, at("t/"), unique_key="id")
    one_file, relay.received = len(object_lake.get("t/part-00000.parquet")), 0
    shop.copy({"query": "select 449999 as id, 'new' as noise"}, at("t/"), unique_key="id")
    assert one_file < relay.received < 1.5 * one_file
    assert pq.read_table(io.BytesIO(object_lake.get("t/part-00002.parquet"))).num_rows == 150000
    relay.received = 0
    relay.on_reply = lambda _: relay.received > 2**20 and "drop"
    error = shop.copy(at("t/"), {"table": "t"}, mode="replace", ok=False).error
    assert ".parquet: the connection was dropped; gave up after 1 attempt" in error


def test_parquet_is_read_rightly_by_many_threads(shop, in_blob):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "settings": {"threads": 8}}, lake=in_blob.profile)
    shop.sql(f"copy ({NOISE.replace('150000', '400000')}) to '{shop.folder}/a.parquet' (row_group_size 2048)")
    in_blob.put("a.parquet", (shop.folder / "a.parquet").read_bytes())
    shop.copy(at("a.parquet"), {"table": "t"}, mode="replace")
    assert shop.sql("select count(distinct id) from t where noise = md5(id::text)") == [(400000,)]


def test_a_reader_lists_again_if_a_publish_began_meanwhile(shop, object_lake, relayed):
    shop.copy({"query": "select 1 as id"}, at("t/"), mode="replace")
    old, once = object_lake.get("t/part-00000.parquet"), threading.Lock()
    shop.copy({"query": "select 2 as id"}, at("t/"), mode="replace")
    pending = {"move": [["_sqlpipe/staged/a", "part-00001.parquet"]], "remove": []}
    begun = {"t/_sqlpipe/staged/a": old, "t/_sqlpipe/state": json.dumps({"version": 1, "pending": pending})}
    relayed(object_lake).on_request = lambda data: (
        b"_delta_log" in data and once.acquire(False) and object_lake.fill(begun)
    )
    assert rows(shop, "t/") == [(1,), (2,)]


def test_checking_a_project_contacts_no_store(shop, web):
    shop.profile(lake={"type": "files", "path": "s3://bucket", "endpoint": web.url, **S3_KEYS})
    shop.write("models/data.yml", {"datasets": {"raw": at("in/*.csv")}})
    config = "{{ config(materialized='external', connection='lake', location='m/') }}"
    shop.write("models/m.sql", config + " from {{ dataset('raw') }}")
    shop.write("pipelines/job.yml", {"activities": [{"name": "ask", "sql": "from {{ dataset('raw') }}"}]})
    shop.cli("check")
    shop.cli("docs", "--output", shop.folder / "site.html")
    assert web.requests == []


def test_pages_are_resumed_only_on_the_machine_that_last_read(shop, in_blob, relayed, monkeypatch, tmp_path_factory):
    relay, machines = relayed(in_blob, retries=0), {name: str(tmp_path_factory.mktemp(name)) for name in "ab"}
    shop.sql("create table s as select range as id, 'old' as name from range(4)")

    def load(machine, ok, path="t/"):
        monkeypatch.setattr(tempfile, "tempdir", machines[machine])
        relay.on_request = lambda data: not ok and data.startswith(b"PUT ") and b"/staged/" in data and "drop"
        return shop.copy({"table": "s"}, at(path), cursor="id", unique_key="id", page_size=1, ok=ok)

    load("a", ok=False)
    shop.sql("update s set name = 'new'")
    load("b", ok=False)
    assert load("a", ok=True).output["rows_read"] == 4
    assert stored(in_blob, "t/") == [(number, "new") for number in range(4)]
    load("a", ok=False, path="u/")
    assert load("a", ok=True, path="u/").output["rows_read"] < 4


def page(keys, token=None):
    about = "<Size>0</Size><LastModified>2024-01-01T00:00:00Z</LastModified><ETag>1</ETag>"
    listed = "".join(f"<Contents><Key>{key}</Key>{about}</Contents>" for key in keys)
    following = f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
    return 200, f"<ListBucketResult>{listed}{following}</ListBucketResult>"


def test_a_listing_goes_past_empty_pages_but_not_for_ever(shop, web, no_ambient_credentials):
    shop.profile(lake={"type": "files", "path": "s3://bucket", "endpoint": web.url, **S3_KEYS})
    pages = [page(["a.x"], "1"), page([], "2"), page(["b.x"])]
    web.answer = lambda request: (
        pages.pop(0) if "list-type" in request.path else (204 if request.method == "DELETE" else 404, "")
    )
    step = [{"name": "step", "get_metadata": {"of": at("*.x")}}]
    assert [each["name"] for each in shop.run(step).steps[0].output["children"]] == ["a.x", "b.x"]
    pages += [page(["a.x"], "1")] * 3
    assert "goes on without end" in shop.run(step, ok=False).steps[0].error


def test_a_name_that_would_lead_out_of_a_copy_is_refused(shop, in_s3):
    shop.profile(lake=in_s3.profile)
    in_s3.fill({"in/a.csv": "id\n1\n", "in//a.csv": "id\n2\n"})
    assert "Rename the file" in shop.copy(at("in/**/*.csv"), {"table": "t"}, mode="replace", ok=False).error


def test_adls_folders_are_not_files(shop, in_blob):
    shop.profile(lake=in_blob.profile)
    for folder in ("top/t", "top/t/part-00000.parquet"):
        in_blob.client.upload_blob(folder, b"", metadata={"hdi_isfolder": "true"})
    shop.copy({"query": "select 1 as id"}, at("t/part-00000.parquet/inner.parquet"), mode="replace")
    assert rows(shop, "t/") == [(1,)]
    assert [each["type"] for each in output(shop, get_metadata={"of": at("t/")})["children"]] == ["folder"]
