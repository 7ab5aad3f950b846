"""`pytest --fast`: the first and the middle test of each file, one case each.

They are chosen from those that need no server, generate no inputs and are not marked `slow`.
"""

import re
from collections import defaultdict

import pytest
from hypothesis import is_hypothesis_test

PER_FILE = 2
_ON_A_SERVER = re.compile(r"\[.*(postgres|mysql|mariadb|mongo|sqlserver|spark|databricks|blob|s3|sftp)")


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help=__doc__)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds, so --fast leaves it out")


def _is_server(fixture):
    """Only a server is worth keeping for a whole session."""
    return fixture.argname == "browser" or (fixture.scope == "session" and fixture.argname != "tmp_path_factory")


def _is_quick(item):
    fixtures = (each[-1] for each in item._fixtureinfo.name2fixturedefs.values())
    is_slow = is_hypothesis_test(item.function) or item.get_closest_marker("slow")
    return not (is_slow or _ON_A_SERVER.search(item.name) or any(map(_is_server, fixtures)))


def pytest_collection_modifyitems(config, items):
    if not config.option.fast:
        return
    files = defaultdict(dict)
    for item in filter(_is_quick, items):
        files[item.path].setdefault(item.originalname, item)
    firsts = ([*functions.values()] for functions in files.values())
    chosen = {each[len(each) * number // PER_FILE] for each in firsts for number in range(PER_FILE)}
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    if request.config.option.fast and _is_server(fixturedef):
        pytest.skip("it asked for a server as it ran")
