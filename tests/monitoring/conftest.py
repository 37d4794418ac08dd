import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from support.project import Project
from support.troubles import HOSTILE, step, write_campaign
from testgrid.tools import require_sandbox

_QUIET = (
    *("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"),
    *("disable-component-update", "disable-sync", "disable-dev-shm-usage", "window-size=1280,1000"),
)


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """Has run once: four events fail in four ways, one heals, and a step is blocked. Only read it."""
    project = Project(tmp_path_factory.mktemp("troubled"))
    project.write("hostile.txt", HOSTILE)
    cases = f"""
        events/near/0:*) echo seed $SRMFLOW_SEED >&2; exit 3;;
        events/near/1:*) kill -SEGV $$;;
        events/near/2:*) exit 0;;
        events/near/3:*) cat {project.folder}/hostile.txt >&2; printf '\\377' >&2; exit 4;;
        events/far/0:0) exit 1;;
    """
    events = 'retries = 1\nmatrix = { c = ["near", "far"] }'
    write_campaign(project, 5, cases, events, step(to="{c}/flow.txt"))
    project("run", "-j", 2, status=1)
    return project


@pytest.fixture(scope="module")
def browser():
    require_sandbox()
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*_QUIET, *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def visit(browser):
    """Opens a page. Its console must stay empty: no script error, and no attempt to load anything."""

    def open_page(path: Path):
        browser.get(path.as_uri())
        return browser

    yield open_page
    assert browser.get_log("browser") == []
