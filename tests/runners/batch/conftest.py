import pytest
from support.idle_queue import Site

from srmflow.runners import registry


@pytest.fixture
def site(project, monkeypatch):
    made = Site(project)
    monkeypatch.setattr(registry, "in_use", lambda campaign: [made.runner])
    return made
