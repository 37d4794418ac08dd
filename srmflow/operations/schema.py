import json

import msgspec

from srmflow.campaign.schema import CampaignTable


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(CampaignTable), indent=2)
