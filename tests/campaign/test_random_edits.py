"""After any edit, a task that is done and not stale has the files that a run from scratch gives.

And no step has run on events of several versions.
"""

from collections import Counter

import pytest
from support.edits import try_sequence


@pytest.mark.slow
def test_no_sequence_of_edits_leaves_a_wrong_result_done():
    compared = sum(map(try_sequence, range(20)), Counter())
    assert min(compared[name] for name in ("events", "s", "t", "pack")) > 5
    assert (
        min(compared[name] for name in ("refused", "accepted", "redone by code", "steps on stale events")) > 0
    )
