"""A campaign's *description*: what its storage keeps of it, so that results can be read with no file.

By default that is only the outline of the tasks and their outputs. With `describe = true` it is also the
campaign file and a zip of the lists and shipped files, which descriptions share while those stay the same.
"""

from srmflow.campaign.description.contents import digest_of, software_of
from srmflow.campaign.description.reading import (
    FOLDER,
    Description,
    campaign_on,
    described_campaign,
    is_described,
    read_description,
    with_scripts,
)
from srmflow.campaign.description.writing import describe, remove_scripts, stored_scripts

__all__ = [
    "FOLDER",
    "Description",
    "campaign_on",
    "describe",
    "described_campaign",
    "digest_of",
    "is_described",
    "read_description",
    "remove_scripts",
    "software_of",
    "stored_scripts",
    "with_scripts",
]
