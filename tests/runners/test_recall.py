"""Requests to bring files from tape."""

import pytest
from support.clients import front  # noqa: F401
from testgrid import traits

from srmflow.runners import journal
from srmflow.runners.tape.recall import recall
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect


@pytest.mark.parametrize(("most", "requests"), [(500, 2), (200, 7), (0, None)])
def test_a_server_that_takes_only_so_many_files_at_once(most, requests, front, tmp_path):  # noqa: F811
    count = 501 if most else 30
    site = front(traits.TapeService({f"/{number}" for number in range(count)}, most=most))
    site.rules.append(traits.tape_discovery(f"{site.origin}/tape"))
    cold = {f"events/{number}": [site.url(str(number))] for number in range(count)}
    with connect(site.url(), Transfer()) as store:
        *_, last = recall(store, tmp_path, cold, lambda task: 60)
    assert not last.waiting
    if most:
        assert not last.failed
        assert sum(call.path == "/tape/stage" for call in site.calls) == requests
    else:
        assert last.failed == set(cold)
        assert all(
            "refused to recall" in one.message and "403" in one.message
            for one in journal.read_journal(tmp_path)
        )
