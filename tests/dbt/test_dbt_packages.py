"""Packages: installing them from local repositories and a local Hub, and running what is in them."""

import io
import json
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from dbt_projects import as_dbt, statuses

from sqlpipe import Refused, SqlpipeError


def package(name, says="", needs=()):
    files = {"dbt_project.yml": f"name: {name}", "macros/m.sql": f"{{% macro says() %}}{says}{{% endmacro %}}"}
    return files | ({"packages.yml": yaml.safe_dump({"packages": list(needs)})} if needs else {})


def deps(shop, *packages, **options):
    as_dbt(shop, {"packages.yml": {"packages": list(packages)}} if packages else {})
    with shop.api as project:
        return {each.name: each.version for each in project.deps(**options)}


def said(shop, name):
    with shop.api as project:
        return project.query(f"select '{{{{ {name}.says() }}}}' as text")["text"][0].as_py()


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """Publishes a version of a package, on a server that is laid out as dbt's Hub is."""
    folder = tmp_path_factory.mktemp("hub")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("DBT_PACKAGE_HUB_URL", url := f"http://127.0.0.1:{server.server_port}")

    def publish(name, version, needs=(), more=None):
        with tarfile.open(folder / f"{name}-{version}.tar.gz", "w:gz") as tar:
            for path, text in (package(name, version, needs) | (more or {})).items():
                member = tarfile.TarInfo(f"{name}-{version}/{path}")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        (file := folder / f"api/v1/org/{name}.json").parent.mkdir(parents=True, exist_ok=True)
        listing = json.loads(file.read_text()) if file.exists() else {"versions": {}}
        listing["versions"][version] = {"downloads": {"tarball": (archive := f"{url}/{name}-{version}.tar.gz")}}
        file.write_text(json.dumps(listing))
        return archive

    yield publish
    server.shutdown()
    server.server_close()


def test_hub_versions_fit_every_range_and_stay_as_they_are_locked(shop, hub):
    for version in ("1.2.0", "1.9.0", "1.10.0", "1.11.0-rc1", "2.0.0"):
        hub("low", version)
    hub("top", "0.1.0", [{"package": "org/low", "version": [">=1.0.0", "<2.0.0"]}])
    wanted = {"package": "org/low", "version": ">=1.5.0"}, {"package": "org/top", "version": "0.1.0"}
    assert deps(shop, *wanted) == {"low": "1.10.0", "top": "0.1.0"}
    hub("low", "1.12.0")
    assert (deps(shop)["low"], said(shop, "low")) == ("1.10.0", "1.10.0")
    assert (deps(shop, upgrade=True)["low"], said(shop, "low")) == ("1.12.0", "1.12.0")
    assert deps(shop, {"package": "org/low", "version": "1.2.0"}) == {"low": "1.2.0"}
    assert [folder.name for folder in (shop.folder / "dbt_packages").iterdir()] == ["low"]


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        ({"package": "org/low", "version": "3.0.0"}, "no version of org/low is 3.0.0"),
        ({"package": "org/absent", "version": "1.0.0"}, "answered 404"),
        ({"package": "org/cut", "version": "1.0.0"}, "cannot be unpacked"),
        ({"git": "absent"}, "git clone failed"),
        ({"local": "absent"}, "has no dbt_project.yml"),
        ({"private": "org/x"}, "'private' is not supported"),
    ],
)
def test_a_failure_leaves_the_installed_packages_alone(shop, hub, wanted, words):
    deps(shop, {"tarball": hub("low", "1.0.0"), "name": "low"})
    hub("cut", "1.0.0", more={"../../outside.txt": "x"})
    with pytest.raises(SqlpipeError, match=words):
        deps(shop, wanted)
    assert [folder.name for folder in (shop.folder / "dbt_packages").iterdir()] == ["low"]


def test_git_and_local_packages(shop):
    def commit(says):
        for name, text in package("tools", says).items():
            shop.write(f"repo/inner/{name}", text)
        for arguments in (
            "init -qb main",
            "add .",
            "-c user.name=a -c user.email=a@example.com commit -qm x",
            f"tag {says}",
        ):
            subprocess.run(["git", *arguments.split()], cwd=shop.folder / "repo", check=True)

    commit("v1")
    commit("v2")
    wanted = {"git": "repo", "subdirectory": "inner"}
    for name, text in package("near", "here").items():
        shop.write(f"near/{name}", text)
    as_dbt(shop, {"packages.yml": {"packages": [wanted, {"local": "near"}]}})
    with pytest.raises(Refused, match="Run `sqlpipe deps`"):
        shop.build()
    assert "installed tools from repo/inner" in shop.cli("deps").out
    assert (said(shop, "tools"), said(shop, "near")) == ("v2", "here")
    commit("v3")
    for revision, upgrade, expected in (("main", False, "v2"), ("main", True, "v3"), ("v1", False, "v1")):
        deps(shop, wanted | {"revision": revision}, upgrade=upgrade)
        assert said(shop, "tools") == expected
    assert (shop.folder / "near/macros/m.sql").exists()


def test_a_package_s_nodes_macros_vars_and_configs(shop):
    macros = """
        {% macro says() %}{{ adapter.dispatch('says', 'kit')() }}{% endmacro %}
        {% macro default__says() %}anywhere{% endmacro %}
        {% macro duckdb__says() %}duck{% endmacro %}
        {% test positive(model, column_name) %}from {{ model }} where {{ column_name }} <= 0{% endtest %}
        """
    kit = {
        "dbt_project.yml": {"name": "kit", "vars": {"a": "kit", "b": "kit", "c": "kit"}, "models": {"+schema": "kit"}},
        "macros/m.sql": macros,
        "seeds/rates.csv": "n\n1\n",
        "models/own.sql": "{{ config(alias='x') }} select '{{ var('a') }} {{ var('b') }} {{ var('c') }} {{ says() }}'",
        "models/twin.sql": "from {{ ref('rates') }}",
        "models/s.yml": "models: [{name: twin, columns: [{name: n, tests: [positive]}]}]",
    }
    files = {f"dbt_packages/kit/{name}": text for name, text in kit.items()} | {
        "models/twin.sql": "select n + 1 as n, '{{ var('c', 'unset') }}' as c from {{ ref('kit', 'twin') }}",
        "models/s.yml": "models: [{name: twin, columns: [{name: n, tests: [kit.positive]}]}]",
    }
    keys = {"vars": {"a": "shop", "b": "shop", "kit": {"b": "chosen"}}, "models": {"kit": {"own": {"+alias": "won"}}}}
    run = as_dbt(shop, files, **keys).build()
    assert set(statuses(run)) == {"rates", "own", "twin", "kit.twin", "positive_twin_n", "kit_positive_twin_n"}
    assert shop.sql("from main_kit.won, twin") == [("shop chosen kit duck", 2, "unset")]
    shop.write("macros/m.sql", "{% macro default__says() %}mine{% endmacro %}")
    assert said(shop, "kit") == "mine"
    as_dbt(shop, dispatch=[{"macro_namespace": "kit", "search_order": ["kit", "shop"]}])
    assert said(shop, "kit") == "duck"


def test_nothing_of_an_earlier_load_is_kept(shop, monkeypatch):
    model = "select '{{ word() }} {{ var('v') }} {{ env_var('WORD') }} {{ target.schema }}'"
    for word in ("one", "two"):
        shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "schema": word})
        monkeypatch.setenv("WORD", word)
        files = {"macros/m.sql": f"{{% macro word() %}}{word}{{% endmacro %}}", "models/m.sql": model}
        as_dbt(shop, files, vars={"v": word}).build()
        assert shop.sql(f"from {word}.m") == [(" ".join([word] * 4),)]


def test_a_later_process_reads_changed_macros_whatever_is_kept_of_the_old(shop):
    as_dbt(shop, {"models/m.sql": "select {{ outer() + 0 }}"})
    kept = shop.folder / ".sqlpipe/templates"
    for number, damage in ((1, None), (2, None), (2, b"damaged"), (1, None)):
        inner = f"{{% macro inner() %}}{{{{ return({number}) }}}}{{% endmacro %}}"
        shop.write("macros/m.sql", inner + "{% macro outer() %}{{ return(inner()) }}{% endmacro %}")
        if damage:
            kept.write_bytes(kept.read_bytes()[:-7] + damage)
        shop.cli("build")
        assert shop.sql("from m") == [(number,)]
    assert kept.exists()
