from typing import Any

import msgspec

from srmflow.campaign.schema import CampaignTable


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(CampaignTable)
