"""The page that `sqlpipe docs` writes: its data, and a headless Chromium to look at it in."""

import json
import re
import shutil

import pytest

_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def data_of(file):
    return json.loads(re.search(r'id="data">(.*?)</script>', file.read_text(), re.DOTALL)[1])


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright is started, its thread cannot run another event loop."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=program, args=_QUIET))
        started.close()


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails if the page raises, complains, opens a dialog or asks for anything."""
    context = browser.new_context(viewport={"width": 1440, "height": 820}, offline=True)
    complaints = []

    def open_page(file, fragment=""):
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or complaints.append(request.url))
        page.goto(f"{file.as_uri()}#{fragment}")
        return page

    yield open_page
    context.close()
    assert not complaints
