"""The manual builds as a site with no warning, and its search finds what the code says."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_the_site_builds_with_a_reference_from_the_code(tmp_path):
    subprocess.run([sys.executable, "-m", "manual_site", tmp_path], check=True)
    entries = json.loads((tmp_path / "search/search_index.json").read_text())["docs"]
    texts = {entry["location"]: entry["text"] for entry in entries}
    assert "--pilot" in texts["docs/reference/commands.html#srmflow-run"]
    assert "docs/reference/api.html#srmflow.api.Campaign.submit" in texts
    assert "--stagger" in texts["docs/reference/commands.html#srmflow-wrap"]
    assert "docs/tutorial.html" in texts
