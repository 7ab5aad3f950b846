"""ADF's triggers, in place and imported."""

import datetime as dt
import json
import time
from itertools import islice

import pytest
import yaml
from conftest import ROOT
from factories import activity, expression, reference, setting
from test_stopping import until
from ticking import subject, utc

from sqlpipe.adf.exports import Export, Resource
from sqlpipe.adf.translate import triggers
from sqlpipe.runner.triggers.kinds import Schedule

pytestmark = pytest.mark.usefixtures("clock")
RECURRENCES = yaml.safe_load((ROOT / "tests/data/adf_recurrences.yml").read_text())
HOURS = {"frequency": "Hour", "interval": 2, "startTime": "2024-03-01T00:15:00Z", "maxConcurrency": 1}


def pipeline(factory, name="p", *activities):
    parameters = {"a": {"type": "string"}, "b": {"type": "string"}}
    who = setting("who", "@concat(pipeline().TriggerType, ' ', pipeline().TriggerName)")
    factory.add(
        "pipeline", name, parameters=parameters, variables={"it": {"type": "String"}}, activities=[who, *activities]
    )


def trigger(factory, name, type, settings, *pipelines, state="Started", **parameters):
    calls = [{"pipelineReference": reference(each, "Pipeline"), "parameters": parameters} for each in pipelines or "p"]
    started = {"pipeline": calls[0]} if type == "TumblingWindowTrigger" else {"pipelines": calls}
    factory.add("trigger", name, type=type, runtimeState=state, typeProperties=settings, **started)


def tick(factory, now):
    with factory.project(now=utc(now)) as project:
        done = project.tick()
    assert done.problems == []
    return done.runs


@pytest.mark.parametrize("case", RECURRENCES, ids=lambda case: case["about"])
def test_recurrences_fire_as_documented(tmp_path, case):
    given = {"type": "ScheduleTrigger", "pipelines": [{"pipelineReference": "p"}]}
    resource = Resource("trigger", "t", given | {"typeProperties": {"recurrence": case["recurrence"]}}, "")
    tree = triggers.trigger(resource, Export(tmp_path))
    del tree["pipelines"]
    times = islice(Schedule.parse(tree).upcoming(utc(case.get("after", "2000-01-01"))), len(case["utc"]))
    assert [*times, None][: len(case["utc"])] == [each and utc(each) for each in case["utc"]]


def test_a_schedule_starts_its_pipelines_and_never_for_times_before_it_was_started(factory):
    for name in "pq":
        pipeline(factory, name)
    days = {"recurrence": {"frequency": "Day", "interval": 3, "startTime": "2024-03-01T09:30:00Z", "timeZone": "UTC"}}
    trigger(factory, "often", "ScheduleTrigger", days, "P", "q", A="@trigger().scheduledTime", gone="x")
    trigger(factory, "stopped", "ScheduleTrigger", days, state="Stopped")
    assert tick(factory, "2024-03-05") == tick(factory, "2024-03-07T09:29") == []
    ran = [(run.pipeline, run.arguments["a"], run.variables["it"]) for run in tick(factory, "2024-03-07T09:30")]
    assert ran == [(name, "2024-03-07T09:30:00Z", "ScheduleTrigger often") for name in "pq"]
    with factory.project(now=utc("2024-03-08")) as project:
        assert {each.name: each.next[:1] for each in project.ls() if each.kind == "trigger"} == {
            "often": (utc("2024-03-10T09:30"),),
            "stopped": (),
        }


def test_tumbling_windows_run_after_their_delay(factory):
    pipeline(factory)
    ends = {
        "a": "@trigger().outputs.windowStartTime",
        "b": expression("@formatDateTime(trigger().outputs.windowEndTime, 'HH:mm')"),
    }
    trigger(factory, "t", "TumblingWindowTrigger", HOURS | {"delay": "00:10:00"}, **ends)
    assert [list(run.arguments.values()) for run in tick(factory, "2024-03-01T05:00")] == [
        ["2024-03-01T00:15:00Z", "02:15"],
        ["2024-03-01T02:15:00Z", "04:15"],
    ]
    assert [len(tick(factory, f"2024-03-01T06:{minute}")) for minute in (24, 25)] == [0, 1]


def test_no_more_windows_go_at_once_than_max_concurrency(export, web):
    def once_twelve_are_in(_):
        until(lambda: len(web.requests) >= 12)
        time.sleep(0.3)
        return 200, {}

    web.answer = once_twelve_are_in
    export.bind({"linked_services": "live"})
    pipeline(export, "p", activity("pause", "WebActivity", url=web.url, method="GET"))
    trigger(export, "t", "TumblingWindowTrigger", HOURS | {"maxConcurrency": 12})
    spans = [
        (run.started_at, run.started_at + dt.timedelta(seconds=run.duration))
        for run in tick(export, "2024-03-02T05:00")
    ]
    at_once = [sum(start <= moment < end for start, end in spans) for moment, _ in spans]
    assert (len(spans), max(at_once)) == (14, 12)


def test_a_failed_window_is_retried_from_the_top_and_holds_back_its_dependents(factory):
    pipeline(factory, "p", activity("no", "Fail", message="no", errorCode="1"))
    pipeline(factory, "q")
    trigger(factory, "up", "TumblingWindowTrigger", HOURS | {"retryPolicy": {"count": 1, "intervalInSeconds": 60}})
    needs = [
        {"type": "TumblingWindowTriggerDependencyReference", "referenceTrigger": reference("up", "Trigger")},
        {"type": "SelfDependencyTumblingWindowTriggerReference", "offset": "-04:00:00", "size": "04:00:00"},
    ]
    trigger(factory, "down", "TumblingWindowTrigger", HOURS | {"interval": 4, "dependsOn": needs}, "q")
    assert [(run.trigger, run.status) for run in tick(factory, "2024-03-01T04:15")] == [("up", "Failed")] * 2
    pipeline(factory, "p")
    assert tick(factory, "2024-03-01T04:15:59") == []
    ran = [(run.trigger, subject(run), run.retry_of) for run in tick(factory, "2024-03-01T04:16")]
    assert ran == [
        ("up", "03-01 00:15/03-01 02:15", None),
        ("up", "03-01 02:15/03-01 04:15", None),
        ("down", "03-01 00:15/03-01 04:15", None),
    ]


def test_blob_events_fire_for_new_and_deleted_files_that_match(factory):
    pipeline(factory)
    for name, account in (("lake", "mine"), ("elsewhere", "mine2")):
        factory.add(
            "linkedService", name, type="AzureBlobFS", typeProperties={"url": f"https://{account}.dfs.core.windows.net"}
        )
    watch = {
        "blobPathBeginsWith": "/raw/blobs/in/",
        "blobPathEndsWith": ".csv",
        "scope": "/subscriptions/0/storageAccounts/mine",
    }
    body = {"a": "@triggerBody().folderPath", "b": "@trigger().outputs.body.fileName"}
    for name, event in (("came", "Created"), ("went", "Deleted")):
        trigger(factory, name, "BlobEventsTrigger", watch | {"events": [f"Microsoft.Storage.Blob{event}"]}, **body)
    old = factory.write("lake/raw/in/old.csv", "n")
    assert tick(factory, "2024-03-01") == []
    for name in ("raw/in/eu/a.csv", "raw/in/a.txt", "raw/out/a.csv", "other/in/a.csv"):
        factory.write(f"lake/{name}", "n")
    factory.write("lake/raw/in/empty.csv", "")
    old.unlink()
    ran = [(run.trigger, *run.arguments.values()) for _ in range(3) for run in tick(factory, "2024-03-01")]
    assert ran == [("went", "raw/in", "old.csv"), ("came", "raw/in/eu", "a.csv")]


@pytest.mark.parametrize(
    "ends",
    [
        {"blobPathBeginsWith": "/raw/"},
        {"blobPathBeginsWith": "/raw/blobs/"},
        {"blobPathBeginsWith": "/raw/blobs/i"},
        {"blobPathBeginsWith": "/raw/blobs/in/a.csv"},
        {"blobPathEndsWith": "in/a.csv"},
        {"blobPathEndsWith": "/raw/blobs/in/a.csv"},
    ],
    ids=json.dumps,
)
def test_each_documented_form_of_a_blob_path_matches_in_a_sandbox(export, ends):
    pipeline(export)
    export.dataset("d", "AzureBlob", "unbound", folderPath="raw")
    trigger(export, "t", "BlobEventsTrigger", ends | {"events": ["Microsoft.Storage.BlobCreated"]})
    tick(export, "2024-03-01")
    for name in ("raw/in/a.csv", "rawer/out/a.csv"):
        export.write(f"export/.sqlpipe/sandbox/unbound/{name}", "n")
    assert [subject(run) for _ in range(2) for run in tick(export, "2024-03-01")] == ["raw/in/a.csv"]


def test_another_kind_of_trigger_is_refused_by_name_unless_it_is_stopped(factory):
    pipeline(factory)
    trigger(factory, "custom", "CustomEventsTrigger", {})
    trigger(factory, "stopped", "CustomEventsTrigger", {}, state="Stopped")
    with factory.project() as project:
        (problem,) = project.tick().problems
        assert "the trigger 'custom' is a CustomEventsTrigger, which is not supported" in problem
        assert project.check().pipelines[0].supported
