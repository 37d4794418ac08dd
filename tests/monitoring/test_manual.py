"""docs/diagnosis.md and docs/json.md, held against the code."""

import re
from pathlib import Path

from srmflow.monitoring.failures import BLAME
from srmflow.worker.causes import CAUSES

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "diagnosis.md").read_text()


def test_the_table_of_causes_is_the_workers():
    rows = re.findall(r"^\| `([a-z-]+)` \| ?(\d*) \| (\w+) \| (yes|no) \|", MANUAL, re.MULTILINE)
    documented = {name: (int(status or 0), blame, retried == "no") for name, status, blame, retried in rows}
    assert documented == {name: (one.status, one.blame, one.permanent) for name, one in CAUSES.items()}


def test_every_blame_can_be_put_in_words():
    assert {cause.blame for cause in CAUSES.values()} == set(BLAME)


def test_every_json_field_is_documented(troubled):
    status, why = troubled.json("status"), troubled.json("why")
    fields = {
        *status,
        *status["budget"],
        *status["budget"]["rows"][0],
        *status["rows"][0],
        *why,
        *why["failures"][0],
        *why["reasons"][0],
    }
    states = MANUAL.split("\n## status\n")[1].split("\n#")[0]
    described = (DOCS / "json.md").read_text().split("\n## status\n")[1].split("\n## Results\n")[0]
    assert fields <= set(re.findall(r"`(\w+)`", states + described))
