"""Lets a DAG that is submitted by hand describe its campaign. See `wrappers/srmflow-dag`."""

import json
import sys
from pathlib import Path

from srmflow.campaign.description.contents import digest_of
from srmflow.campaign.description.writing import describe
from srmflow.campaign.load import load_campaign
from srmflow.campaign.model import Campaign
from srmflow.errors import SrmflowError
from srmflow.tasks import ledger
from srmflow.worker.job import JOB_FILE, Job

_FILE = "describe.json"


def prepare(campaign: Campaign, folder: Path) -> None:
    planned = {"campaign": str(campaign.file), "digest": digest_of(campaign)}
    (folder / _FILE).write_text(json.dumps(planned))


def main(folder: Path) -> None:
    planned, spec = json.loads((folder / _FILE).read_bytes()), Job(folder / JOB_FILE).workflow.spec
    try:
        campaign = load_campaign(planned["campaign"])
        if digest_of(campaign) != planned["digest"]:
            sys.exit(
                "srmflow: the campaign has changed since this plan, so it is not described on its storage"
            )
        with spec.connect() as store:
            ledger.projected(ledger.load(store), spec)  # refuses another campaign's storage
            describe(store, campaign, spec)
    except SrmflowError as error:
        sys.exit(f"srmflow: the campaign is not described on its storage: {error.message}")


if __name__ == "__main__":
    main(Path.cwd())
