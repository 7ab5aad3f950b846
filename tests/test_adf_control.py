"""ADF's control flow. The expected values are model-derived from Microsoft's documentation."""

import threading

import httpx
import pytest
from factories import activity, expression, reference, setting
from test_stopping import until

LIVE = {"linked_services": "live"}
SEEN = {"seen": {"type": "Array"}, "it": {"type": "String"}}


def wait(name, after=None, **outer):
    return activity(name, "Wait", after, outer, waitTimeInSeconds=0)


def fail(name, after=None):
    return activity(name, "Fail", after, message="no good", errorCode="E7")


def note(value, after=None):
    return activity("note", "AppendVariable", after, variableName="seen", value=expression(value))


def statuses(run):
    return {step.name: step.status for step in run.steps}


@pytest.mark.parametrize(
    ("followers", "succeeds"),
    [
        ({"handler": {"a": ["Failed"]}}, True),
        ({"handler": {"a": ["Failed"]}, "next": {"a": ["Succeeded"]}}, False),
        ({"handler": {"a": ["Failed"]}, "next": {"a": ["Succeeded"]}, "dummy": {"next": ["Skipped"]}}, True),
        ({"always": {"a": ["Completed"]}}, True),
        ({"b": {"a": ["Succeeded"]}, "c": {"b": ["Succeeded"]}}, False),
        ({"b": {"a": ["Succeeded"]}, "catch": {"b": ["Failed", "Skipped"]}}, True),
        ({"apart": {}}, False),
    ],
)
def test_the_final_status_is_that_of_the_leaves(factory, followers, succeeds):
    factory.go(*(wait(name, after) for name, after in followers.items()), fail("a"), ok=succeeds)


def test_a_hidden_failure_is_shown_and_found_by_check(export):
    export.add("pipeline", "p", activities=[fail("load"), wait("mail", {"load": ["Failed"]})])
    assert "load failed, but" in export.cli("run", "p", folder=export.export).out
    assert "a failure of 'load' is hidden" in export.project().check().pipelines[0].traps[0]


def test_a_handler_reads_the_error_and_status(factory):
    text = "@{activity('A').error.message}/@{activity('a').Error.errorCode}/@{activity('a').status}"
    assert factory.go(fail("a"), setting("h", text, {"a": ["Failed"]})).variables["it"] == "no good/E7/Failed"


@pytest.mark.parametrize(("mark", "runs"), [(None, "Succeeded"), ("Failed", "Failed"), ("Skipped", "Skipped")])
def test_an_inactive_activity_is_not_checked_and_counts_as_it_says(factory, mark, runs):
    off = activity("off", "Copy", None, {"state": "Inactive", "onInactiveMarkAs": mark}, nonsense="@broken(")
    others = {word: wait(word, {"off": [word]}) for word in ("Succeeded", "Failed", "Skipped")}
    found = statuses(factory.go(off, *others.values(), ok=mark != "Failed"))
    assert found == {"off": "Inactive"} | {word: "Succeeded" if word == runs else "Skipped" for word in others}


def test_parameters_variables_and_system_variables(factory):
    factory.add("factory", "shop", globalParameters={"env": {"type": "string", "value": "{{ test }}"}})
    parameters = {"n": {"type": "int", "defaultValue": 1}, "Day": {"type": "string", "defaultValue": "@toUpper('d')"}}
    parameters |= {"unset": {"type": "string"}, "code": {"type": "string", "defaultValue": "010"}}
    text = "@{add(pipeline().parameters.N, 1)} @{pipeline().parameters.day} [@{variables('empty')}] @@{x} "
    text += "@{pipeline().parameters.code} @{pipeline().Pipeline} @{pipeline().DataFactory} "
    text += "@{pipeline().globalParameters.env} "
    text += "@{length(pipeline().RunId)} @{pipeline().TriggerType} @{empty(pipeline()?.TriggeredByPipelineName)}"
    variables = {"it": {"type": "String"}, "empty": {"type": "String"}}
    run = factory.go(setting("s", text), parameters=parameters, variables=variables, given={"n": "41"})
    assert run.variables["it"] == "42 D [] @{x} 010 p shop {{ test }} 36 Manual True"


def test_a_variable_keeps_its_type(factory):
    assert "is of type String" in factory.go(setting("s", "@add(1, 2)"), ok=False).error


def test_containers(factory):
    cases = [{"value": "1", "activities": [note("one")]}]
    switch = activity(
        "which", "Switch", on=expression("@string(item())"), cases=cases, defaultActivities=[note("@item()")]
    )
    odd = activity(
        "odd", "Filter", items=expression("@range(0, 6)"), condition=expression("@equals(mod(item(), 2), 1)")
    )
    each = activity(
        "each",
        "ForEach",
        "odd",
        items=expression("@activity('odd').output.value"),
        isSequential=True,
        activities=[switch],
    )
    last = activity(
        "if",
        "IfCondition",
        "each",
        expression=expression("@greater(activity('odd').output.FilteredItemsCount, 3)"),
        ifFalseActivities=[note("@activity('odd').output.ItemsCount")],
    )
    assert factory.go(last, each, odd, variables=SEEN).variables["seen"] == ["one", 3, 5, 6]


def test_parallel_iterations_share_their_variables_and_check_says_so(factory):
    loop = activity("each", "ForEach", items=["a"], activities=[setting("s", "@item()")])
    assert factory.go(loop).variables["it"] == "a"
    assert "iterations of the parallel 'each' share" in factory.project().check().pipelines[0].traps[0]


def test_until_outlasts_a_failing_iteration(factory):
    first = activity(
        "first",
        "IfCondition",
        "note",
        expression=expression("@equals(length(variables('seen')), 1)"),
        ifTrueActivities=[fail("f")],
    )
    loop = activity(
        "u",
        "Until",
        expression=expression("@equals(length(variables('seen')), 3)"),
        timeout="0.00:10:00",
        activities=[note("x"), first],
    )
    assert factory.go(loop, variables=SEEN).variables["seen"] == ["x"] * 3


def test_policy(factory):
    nap = activity(
        "nap",
        "Wait",
        None,
        {"policy": {"timeout": "0.00:00:00.1", "retry": 1, "retryIntervalInSeconds": 0}},
        waitTimeInSeconds=60,
    )
    step = factory.go(nap, ok=False).steps[0]
    assert (step.attempts, "timed out" in step.error) == (2, True)


def test_a_child_pipeline_returns_values(factory):
    values = [
        {
            "key": "who",
            "value": {
                "type": "Expression",
                "content": "@{pipeline().TriggeredByPipelineName} @{pipeline().parameters.x}",
            },
        }
    ]
    values.append({"key": "n", "value": {"type": "Int", "content": 7}})
    giving = activity("give", "SetVariable", variableName="pipelineReturnValue", value=values, setSystemVariable=True)
    factory.add("pipeline", "Load all", activities=[giving], parameters={"x": {"type": "string"}})
    call = activity(
        "call",
        "ExecutePipeline",
        pipeline=reference("load ALL", "Pipeline"),
        parameters={"X": "y", "stale": 1},
        waitOnCompletion=True,
    )
    text = "@{activity('call').output.pipelineReturnValue.who} @{activity('call').output.pipelineReturnValue.n}"
    assert factory.go(call, setting("s", text, "call")).variables["it"] == "p y 7"


def test_no_host_in_an_export_is_contacted_by_default(factory, web):
    call = activity("call", "WebActivity", url=web.url, method="GET")
    notebook = activity("book", "DatabricksNotebook", notebookPath="/x")
    assert "--stub-external" in factory.go(call, notebook, ok=False).error
    assert set(statuses(factory.go(call, notebook, options={"stub_external": True})).values()) == {"Stubbed"}
    (verdict,) = factory.project().check().pipelines
    assert (verdict.supported, verdict.external, web.requests) == (True, ["call", "book"], [])


def test_substitutes_by_name_and_by_type(factory):
    substitutes = {
        "mail": {"output": {"status": "sent {{ params.to }}"}},
        "ExecuteDataFlow": {"sql": {"connection": "db", "sql": "create table made (n int)"}},
    }
    factory.bind({"substitutes": substitutes})
    steps = [
        activity("mail", "WebActivity", url="https://mail.invalid"),
        activity("flow", "ExecuteDataFlow"),
        setting("s", "@activity('mail').output.status", "mail"),
    ]
    run = factory.go(*steps, parameters={"to": {"type": "string", "defaultValue": "ops"}})
    assert (statuses(run), run.variables["it"]) == (
        {"mail": "Stubbed", "flow": "Stubbed", "s": "Succeeded"},
        "sent ops",
    )
    assert factory.sql("from made") == []


def test_a_native_pipeline_takes_substitutes_too(shop):
    shop.profile({"type": "duckdb", "substitutes": {"web": {"output": {"status": 200}}}})
    assert shop.run([{"name": "call", "web": "https://api.invalid"}]).steps[0].status == "Stubbed"


def test_a_live_web_activity_polls_and_passes_datasets(factory, web):
    factory.bind(LIVE)
    factory.files("in", "raw/a.csv")
    web.replies = {"/start": [(202, "", {"Location": "/state", "Retry-After": 0})], "/state": [(200, {"answer": 42})]}
    call = activity(
        "call",
        "WebActivity",
        url=f"{web.url}/start",
        method="POST",
        body=expression('{"of": "@{pipeline().Pipeline}"}'),
        datasets=[reference("in")],
    )
    assert factory.go(call, setting("s", "@string(activity('call').output.answer)", "call")).variables["it"] == "42"
    assert (web.requests[0].json["of"], web.requests[0].json["datasets"][0]["name"]) == ("p", "in")


@pytest.mark.parametrize(
    ("reply", "ok"), [({"Output": {"n": "1"}}, True), ({"StatusCode": "403", "Error": {"Message": "denied"}}, False)]
)
def test_a_webhook_waits_for_its_call_back(factory, web, reply, ok):
    def call_back():
        until(lambda: web.requests)
        uri = web.requests[0].json["callBackUri"]
        assert httpx.post(f"{uri}x", json={}).status_code == 404
        httpx.post(uri, json=reply)

    factory.bind(LIVE)
    threading.Thread(target=call_back).start()
    step = factory.go(
        activity("hook", "WebHook", url=web.url, body={"a": 1}, reportStatusOnCallBack=True, timeout="00:00:30"), ok=ok
    ).steps[0]
    assert step.output == {"n": "1"} if ok else "denied" in step.error


def test_a_native_webhook_gives_up_on_silence(shop, web):
    assert (
        "no call back"
        in shop.run([{"name": "h", "webhook": {"url": web.url, "callback_timeout": 0.1}}], ok=False).error
    )


def test_retry_goes_on_inside_an_export(factory):
    factory.files("flag", "raw/flag.csv")
    factory.go(note("once"), activity("look", "Lookup", "note", dataset=reference("flag")), variables=SEEN, ok=False)
    factory.write("lake/raw/flag.csv", "a\n1\n")
    with factory.project() as project:
        run = project.retry()
        assert (run.status, run.variables["seen"]) == ("Succeeded", ["once"])
