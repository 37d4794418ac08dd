"""The campaigns of a module are submitted together, because a DAG spends most of its time waiting."""

import pytest
from support.dags import Campaigns


@pytest.fixture(scope="module")
def campaigns(pool, tmp_path_factory):
    with Campaigns(pool, tmp_path_factory.mktemp("campaigns")) as made:
        yield made
