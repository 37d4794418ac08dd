"""After any edit, a task that is done and not stale has the files that a run from scratch gives."""

from collections import Counter

import pytest
from support.edits import try_sequence


@pytest.mark.slow
def test_no_sequence_of_edits_leaves_a_wrong_result_done():
    compared = sum(map(try_sequence, range(25)), Counter())
    assert min(compared[name] for name in ("events", "s", "t", "pack")) > 10
