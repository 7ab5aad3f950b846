"""ADF's activities for outside compute, in place and imported."""

import json
from pathlib import Path

import pytest
from factories import activity, expression, reference, setting
from job_doubles import TOKEN, MachineLearning, cancel_latest

from sqlpipe.report.text import findings

LIVE = {"linked_services": "live"}
LAKE = reference("lake", "LinkedService")
RETRIES = {"policy": {"retry": 1, "retryIntervalInSeconds": 0}}


def on(type, name="job", after=None, outer=None, **properties):
    return activity(
        name, type, after, {"linkedServiceName": reference("ls", "LinkedService"), **(outer or {})}, **properties
    )


def spark_job(**properties):
    given = {"rootPath": "code/job", "entryFilePath": "main.py", "sparkJobLinkedService": LAKE}
    return on("HDInsightSpark", **given | properties)


def streaming(**properties):
    return on(
        "HDInsightStreaming", **{"mapper": "m.py", "reducer": "r.py", "input": "in", "output": "out"} | properties
    )


def fill(factory, *paths):
    for path in paths:
        factory.write(path, path)


def test_a_spark_job_is_submitted_with_the_files_beside_it(factory, client):
    fill(factory, *(f"lake/code/job/{name}" for name in ("main.py", "pyFiles/a.py", "pyFiles/b.py", "jars/c.jar")))
    factory.add("linkedService", "ls", type="HDInsight", typeProperties={"linkedServiceName": LAKE})
    factory.bind(
        ls={"type": "programs", "submit": client.program(), "master": "local", "conf": {"spark.master": "local"}}
    )
    conf = {"spark.executor.memory": "2g", "runid": "x", "spark.master": "yarn"}
    arguments = ["@add(1, 2)", "wasbs://in@shop.blob.core.windows.net/a.csv", "--conf", "spark.x=1"]
    factory.go(spark_job(sparkJobLinkedService=None, sparkConfig=conf, arguments=arguments, getDebugInfo="Always"))
    assert " ".join(client.calls[0]) == (
        "--master local --jars lake/code/job/jars/c.jar"
        " --py-files lake/code/job/pyFiles/a.py,lake/code/job/pyFiles/b.py"
        " --conf spark.master=local --conf spark.executor.memory=2g"
        " lake/code/job/main.py 3 lake/in/a.csv --conf spark.x=1"
    )


def test_a_jobs_files_come_down_from_a_store(export, client, in_s3):
    in_s3.fill({"code/job/main.py": "main", "code/job/pyFiles/deep/a.py": "a"})
    export.bind(lake=in_s3.profile, ls={"type": "programs", "submit": client.program()})
    export.go(spark_job())
    assert client.files == {"main.py": "main", "a.py": "a"}


def test_databricks_tasks_and_a_synapse_job_through_spark_submit(factory, client):
    fill(factory, "code/jobs/a.py", "code/a.jar", "code/b.jar", "code/c.whl", "code/apps/s.jar")
    binding = {"type": "programs", "submit": client.program(), "code": str(factory.folder / "code")}
    factory.bind(ls=binding, pool=binding)
    properties = {"file": "abfss://apps@shop.dfs.core.windows.net/s.jar", "className": "S", "args": ["@own"]}
    properties["conf"] = {"spark.autotune.trackingId": "1", "spark.dynamicAllocation.enabled": "false"}
    factory.add("sparkJobDefinition", "def", targetBigDataPool=reference("pool"), jobProperties=properties)
    jars = [{"jar": "dbfs:/a.jar"}, {"jar": "dbfs:/b.jar"}]
    factory.go(
        on("DatabricksSparkPython", "py", pythonFile="dbfs:/jobs/a.py", parameters=[1], libraries=[{"whl": "/c.whl"}]),
        on("DatabricksSparkJar", "jar", "py", mainClassName="com.Main", libraries=jars),
        activity("synapse", "SparkJob", "jar", sparkJob=reference("def"), numExecutors=2),
    )
    assert list(map(" ".join, client.calls)) == [
        "--py-files code/c.whl code/jobs/a.py 1",
        "--class com.Main --jars code/b.jar code/a.jar",
        "--class S code/apps/s.jar @own",
    ]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (spark_job(sparkConfig={"spark.pyspark.python": "/bin/sh"}), "may not set 'spark.pyspark.python'"),
        (spark_job(sparkConfig={"spark.driver.extraJavaOptions": "-X"}), "may not set"),
        (spark_job(sparkConfig={"spark.submit.deployMode": "client"}), "may not set"),
        (spark_job(sparkConfig={"spark.app.name=x": "y"}), "pattern"),
        (spark_job(className="org.apache.spark.repl.Main"), "Spark's own class"),
        (spark_job(className="--master"), "pattern"),
        (spark_job(entryFilePath="../../../profiles.yml"), "leads out of the folder"),
        (on("DatabricksSparkPython", pythonFile="file:///bin/sh"), "there is no file"),
        (on("DatabricksSparkPython", pythonFile="--version"), "there is no file"),
        (streaming(arguments=["-jt", "local"]), "may not pass '-jt'"),
        (streaming(mapper="-Dmapreduce.framework.name=local"), "may not pass"),
        (streaming(defines={"mapreduce.framework.name": "local"}), "may not set"),
        (on("Custom", command="true"), "add `shell: /bin/sh`"),
        (on("HDInsightPig", scriptPath="a.pig"), "add `pig: pig`"),
        (spark_job(novelty=1), "'novelty' in the HDInsightSpark is not supported"),
    ],
)
def test_an_export_gets_no_more_than_its_binding_gives(export, client, step, message):
    fill(export, "lake/code/job/main.py")
    export.bind(ls={"type": "programs", "submit": client.program(), "mapred": client.program()})
    assert message in export.go(step, ok=False).error
    assert client.calls == []


def test_a_profile_may_allow_a_setting(export, client):
    fill(export, "lake/code/job/main.py")
    export.bind(ls={"type": "programs", "submit": client.program(), "allow_conf": ["spark.shop.*"]})
    export.go(spark_job(sparkConfig={"spark.shop.day": 1}))
    assert client.calls[0][:2] == ["--conf", "spark.shop.day=1"]


@pytest.mark.parametrize("target", [None, LIVE])
def test_no_program_runs_unbound_even_if_the_target_is_live(export, target):
    export.bind(target)
    export.add("linkedService", "ls", type="AzureBatch", typeProperties={})
    error = export.go(on("Custom", command=f"touch {export.folder}/ran"), ok=False).error
    assert "It needs a connection named ls ({type: programs, shell: /bin/sh})" in error
    assert not (export.folder / "ran").exists()


def test_stubs_and_substitutes_need_none_of_the_settings(factory, client):
    factory.bind(ls={"type": "programs", "shell": client.program()})
    chained = on("Custom", "second", "job", command=expression("@activity('job').output.runOutput"))
    steps = [on("DatabricksNotebook", notebookPath="/n", novelty=1), chained]
    assert {step.status for step in factory.go(*steps, options={"stub_external": True}).steps} == {"Stubbed"}
    factory.bind({"substitutes": {"DatabricksNotebook": {"output": {"runOutput": 1}}, "second": {"output": {}}}})
    assert factory.go(*steps).step("job").output == {"runOutput": 1}
    assert client.calls == []


def test_check_says_what_each_needs(factory):
    factory.bind(ls={"type": "programs", "pig": "pig"})
    steps = [on("HDInsightPig", "pig", scriptPath="a"), on("DatabricksJob", "job", jobId="1"), on("Odd", "odd")]
    steps += [on(type, type) for type in ("DataLakeAnalyticsU-SQL", "AzureMLBatchExecution", "AzureMLUpdateResource")]
    factory.add("pipeline", "p", activities=[*steps, on("Custom", "custom", command="true")])
    with factory.project() as project:
        found = project.check()
    assert (found.problems, len(found.pipelines[0].external)) == ([], 7)
    shown = "\n".join(findings(found))
    assert "needs a connection named ls ({type: databricks, host: URL, token: TOKEN, cluster_id: ID}): job" in shown
    assert 'Lake Analytics is retired (`substitutes: {"DataLakeAnalyticsU-SQL": {build: {select: MODEL}}}`)' in shown
    assert "needs a substitute: odd" in shown
    assert "needs `shell: /bin/sh` on the connection ls: custom" in shown
    assert (shown.count("retired"), "pig" in shown) == (3, False)


def test_hadoops_clients(factory, client):
    fill(factory, "lake/c/a.pig", "lake/c/a.jar", "lake/c/lib.jar", "lake/c/bin/m.py", "lake/c/bin/r.py")
    factory.bind(ls={"type": "programs", **dict.fromkeys(("pig", "hadoop", "mapred"), client.program())})
    jar = {"jarFilePath": "c/a.jar", "jarLibs": ["c/lib.jar"], "jarLinkedService": LAKE, "className": "Count"}
    more = {"fileLinkedService": LAKE, "filePaths": ["c/bin"], "commandEnvironment": ["A=1"]}
    factory.go(
        on("HDInsightPig", "pig", scriptPath="c/a.pig", scriptLinkedService=LAKE, defines={"day": "@string(1)"}),
        on("HDInsightMapReduce", "mr", "pig", **jar, arguments=["in"], defines={"mapreduce.job.reduces": 2}),
        streaming(after="mr", **more, arguments=["-numReduceTasks", 1], defines={"own": "x"}),
    )
    assert list(map(" ".join, client.calls)) == [
        "-param day=1 -file lake/c/a.pig",
        "jar lake/c/a.jar Count -D mapreduce.job.reduces=2 -libjars lake/c/lib.jar in",
        "streaming -D own=x -files lake/c/bin/m.py,lake/c/bin/r.py -input in -output out -mapper m.py -reducer r.py"
        " -cmdenv A=1 -numReduceTasks 1",
    ]


def test_a_custom_command_has_its_files_and_gives_its_outputs(factory, monkeypatch):
    monkeypatch.setenv("JOB_VALUE_SECRET", "opensesame")
    factory.write("lake/c/app/deep/run.sh", "#!/bin/sh\ncat activity.json\ncp datasets.json outputs.json\n")
    factory.files("in", "c/in.csv")
    factory.bind(ls={"type": "programs", "shell": "/bin/sh"})
    extended = {"login": {"type": "SecureString", "value": "opensesame"}, "n": expression("@add(1, 1)")}
    given = {"folderPath": "c/app", "resourceLinkedService": LAKE, "referenceObjects": {"datasets": [reference("in")]}}
    output = factory.go(on("Custom", command="./run.sh | cat", extendedProperties=extended, **given)).step("job").output
    assert (output["exitcode"], output["customOutput"][0]["name"]) == (0, "in")
    seen = json.loads(Path(output["outputs"][0]).read_text())["typeProperties"]["extendedProperties"]
    assert seen == {"login": {"type": "SecureString", "value": "***"}, "n": 2}
    assert factory.go(on("Custom", command="echo broken >&2; exit 3"), ok=False).error.endswith("status 3\n  broken")


def test_jobs_and_notebooks_on_databricks(factory, workspace):
    fill(factory, "lake/code/job/jars/c.jar")
    factory.bind(ls=workspace.profile | {"code": "/Volumes/x/"}, pool=workspace.profile | {"code": "/Shared"})
    workspace.outcomes = [{"notebook_output": {"result": '{"rows": 3}'}}]
    typed = {"n": {"value": expression("@activity('book').output.runOutput.rows"), "type": "int"}}
    run = factory.go(
        on(
            "DatabricksNotebook",
            "book",
            notebookPath="/n",
            baseParameters={"on": True},
            libraries=[{"pypi": {"package": "a"}}],
        ),
        activity(
            "synapse",
            "SynapseNotebook",
            "book",
            notebook=reference("nb"),
            sparkPool=reference("pool"),
            parameters=typed,
        ),
        setting("exit", "@activity('synapse').output.status.Output.result.exitValue", "synapse"),
        spark_job(after="exit", entryFilePath="a.jar", className="Main"),
        on("DatabricksJob", "saved", "job", jobId="7", jobParameters={"a": 1}),
    )
    page = f"{workspace.web.url}/#job/7/run/1"
    assert run.step("book").output == {"runPageUrl": page, "executionDuration": 61, "runOutput": {"rows": 3}}
    assert run.variables["it"] == '{"rows": 3}'
    assert workspace.runs.pop()["request"] == {"job_id": 7, "job_parameters": {"a": "1"}}
    book, synapse, jar = workspace.tasks
    assert (book["notebook_task"]["base_parameters"], book["libraries"]) == (
        {"on": "True"},
        [{"pypi": {"package": "a"}}],
    )
    assert synapse["notebook_task"] == {"notebook_path": "/Shared/nb", "base_parameters": {"n": "3"}}
    assert jar["libraries"] == [{"jar": "/Volumes/x/code/job/a.jar"}, {"jar": "/Volumes/x/code/job/jars/c.jar"}]


def test_a_notebook_is_the_file_whose_path_ends_most_like_it(export):
    export.bind(ls={"type": "spark"})
    book = on("DatabricksNotebook", notebookPath="/Shared/sales/clean")
    assert "is not in" in export.go(book, ok=False).error
    for folder in ("a", "b"):
        export.write(f"export/{folder}/clean.scala", "// Databricks notebook source\n1")
    assert "could be" in export.go(book, ok=False).error
    export.write("export/books/sales/clean.scala", "// Databricks notebook source\n1")
    assert "sales/clean.scala" in export.go(book, ok=False).error


def test_a_live_workspace_and_a_handler_of_its_failure(export, workspace):
    cluster = {"newClusterVersion": "15.4", "newClusterNodeType": "D3", "newClusterNumOfWorker": "1:4"}
    sign_in = {"domain": workspace.web.url, "accessToken": {"type": "SecureString", "value": TOKEN}}
    export.add("linkedService", "ls", type="AzureDatabricks", typeProperties=sign_in | cluster)
    workspace.outcomes, book = [{"error": "ValueError: no rows"}], on("DatabricksNotebook", notebookPath="/n")
    assert "would reach outside" in export.go(book, ok=False).error
    assert workspace.web.requests == []
    export.bind(LIVE)
    run = export.go(book, setting("why", "@activity('job').output.runError", {"job": ["Failed"]}))
    assert run.variables["it"].endswith("ValueError: no rows")
    scale = {"min_workers": 1, "max_workers": 4}
    assert workspace.tasks[0]["new_cluster"] == {"spark_version": "15.4", "node_type_id": "D3", "autoscale": scale}


def test_a_function_is_called_with_its_key(factory, web):
    factory.bind(ls={"type": "rest", "url": web.url, "auth": {"header": "x-functions-key", "key": "function-key"}})
    web.replies = {"/api/sum/2?x=1": [(202, {"total": 3}, {"Location": "/status"})], "/api/hi": [(200, "Hello")]}
    run = factory.go(
        on("AzureFunctionActivity", functionName="sum/2?x=1", method="POST", body={"n": expression("@add(1, 1)")}),
        on("AzureFunctionActivity", "text", "job", functionName="hi", method="GET", body="unsent", headers={"A": 1}),
    )
    assert (run.step("job").output["total"], run.step("text").output["Response"]) == (3, "Hello")
    post, get = web.requests
    assert (post.json, post.headers["x-functions-key"]) == ({"n": 2}, "function-key")
    assert (get.method, get.body, get.headers["A"]) == ("GET", b"", "1")


def test_a_live_function_that_fails_is_called_once(export, web):
    key = {"type": "SecureString", "value": "function-key"}
    export.add(
        "linkedService", "ls", type="AzureFunction", typeProperties={"functionAppUrl": web.url, "functionKey": key}
    )
    export.bind(LIVE)
    web.replies["/api/f"] = [(500, "KeyError, with function-key")]
    error = export.go(on("AzureFunctionActivity", functionName="f", method="GET"), ok=False).error
    assert error.endswith("HTTP status 500\n  KeyError, with ***")
    assert [request.headers["x-functions-key"] for request in web.requests] == ["function-key"]


def test_a_machine_learning_pipeline_is_waited_for(factory, web):
    factory.bind(ls=(service := MachineLearning(web)).profile)
    service.endings = [{"StatusCode": 3}, {"StatusCode": "Failed", "StatusDetail": "Step train failed"}]
    given = {"experimentName": "e", "mlPipelineParameters": {"rate": 0.5}, "continueOnStepFailure": True}
    run = factory.go(
        on("AzureMLExecutePipeline", mlPipelineId="p1", **given),
        on("AzureMLExecutePipeline", "next", "job", RETRIES, mlPipelineEndpointId="e1", version="2", mlParentRunId="r"),
        ok=False,
    )
    assert run.step("job").output == {"azureMLPipelineRunId": "run-1"}
    assert "run run-3 on Azure ML ended as Failed: Step train failed" in run.error
    body = {"ExperimentName": "e", "ParameterAssignments": {"rate": "0.5"}, "ContinueRunOnStepFailure": True}
    assert service.submissions[0] == ("PipelineSubmit/p1", body)
    assert service.submissions[1][0] == "PipelineEndpointSubmit/Id/e1?parentRunId=r&pipelineVersion=2"


@pytest.mark.parametrize(("status", "submissions"), [(504, 1), (400, 2)])
def test_a_machine_learning_pipeline_is_asked_for_again_only_if_it_was_refused(export, web, status, submissions):
    export.bind(ls=(service := MachineLearning(web)).profile)
    service.faults = [(status, "")]
    run = export.go(on("AzureMLExecutePipeline", outer=RETRIES, mlPipelineId="p"), ok=submissions == 2)
    assert len(service.submissions) == submissions
    assert run.succeeded or "may have started the job" in run.error


def test_a_machine_learning_pipeline_is_cancelled_with_its_run(export, web):
    export.bind(ls=(service := MachineLearning(web)).profile)
    service.endings, step = [{"StatusCode": "Running"}], on("AzureMLExecutePipeline", mlPipelineId="p")
    export.add("pipeline", "p", activities=[step])
    with export.project() as other:
        service.on_submit, cancels = lambda: cancels.append(cancel_latest(other)), []
        assert export.go(step, ok=False).status == "Cancelled"
        cancels[0].join()
    assert service.runs == [[{"StatusCode": "Canceled"}]]
