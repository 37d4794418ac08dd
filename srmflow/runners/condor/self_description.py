"""Lets a DAG that is submitted by hand describe its campaign. See `wrappers/srmflow-dag`."""

import json
import sys
from pathlib import Path

from srmflow.campaign import description
from srmflow.campaign.load import load_campaign
from srmflow.campaign.model import Campaign
from srmflow.errors import SrmflowError
from srmflow.tasks import ledger
from srmflow.worker.job import JOB_FILE, Job

_ORDER = "describe.json"


def leave_order(campaign: Campaign, folder: Path) -> None:
    order = {"campaign": str(campaign.file), "digest": description.digest_of(campaign)}
    (folder / _ORDER).write_text(json.dumps(order))


def main(folder: Path) -> None:
    order, spec = json.loads((folder / _ORDER).read_bytes()), Job(folder / JOB_FILE).workflow.spec
    try:
        campaign = load_campaign(order["campaign"])
        if description.digest_of(campaign) != order["digest"]:
            sys.exit("srmflow: the campaign has changed since this plan, so the storage gets no description")
        with spec.connect() as store:
            ledger.projected(ledger.load(store), spec)  # refuses another campaign's storage
            description.describe(store, campaign, spec)
    except SrmflowError as error:
        sys.exit(f"srmflow: the storage gets no description: {error.message}")


if __name__ == "__main__":
    main(Path.cwd())
