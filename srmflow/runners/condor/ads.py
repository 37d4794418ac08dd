"""Whole ClassAds, for the few decisions that need expressions evaluated. Importing this is slow."""

import classad2

from srmflow.runners.condor.removal import Ad
from srmflow.runners.condor.tools import DEFAULT_SCHEDD, Schedd, condor

_RECENT = "50000"
"""How many jobs of the history are searched. All of a busy scheduler's would take minutes."""


def job_ad(job_id: str, schedd: Schedd = DEFAULT_SCHEDD) -> classad2.ClassAd | None:
    """A job's ad, from the queue or else from the history, which is the way that a job moves."""
    ads = _parse(schedd.run("condor_q", "-long", job_id)) or _parse(
        schedd.run("condor_history", "-long", "-limit", "1", "-scanlimit", _RECENT, job_id)
    )
    return ads[0] if ads else None


def slot_ads(attributes: set[str]) -> list[classad2.ClassAd]:
    """These attributes of the pool's slots. A partitionable one stands for those split from it."""
    whole = 'SlotType =!= "Dynamic"'
    return _parse(condor("condor_status", "-long", "-constraint", whole, "-attributes", ",".join(attributes)))


def evaluated(ad: classad2.ClassAd) -> Ad:
    values = {name: ad.eval(name) for name in ad}
    return {name: value for name, value in values.items() if not isinstance(value, classad2.Value)}


def _parse(text: str) -> list[classad2.ClassAd]:
    return list(classad2.parseAds(text, classad2.ParserType.Old)) if text.strip() else []
