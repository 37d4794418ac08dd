from srmflow.cli.render import terminal


def schema() -> None:
    """Print the JSON Schema of the campaign file, for editors.

    \b
    srmflow schema > srmflow.schema.json
    """
    import json

    import msgspec

    from srmflow.campaign.schema import CampaignTable

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    terminal.say(json.dumps(dialect | msgspec.json.schema(CampaignTable), indent=2))
