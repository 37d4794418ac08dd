"""Whoever asks whether a task is done asks the same function."""

from support.campaigns import load, minimal, plan, work

from srmflow.maintenance.audit.audit import audit
from srmflow.manifest import done
from srmflow.planning.access import opened
from srmflow.planning.wrapped import missing_ids


def test_a_broken_rule_misleads_the_worker_the_plan_and_the_audit_alike(project, monkeypatch):
    minimal(project, count="1")
    work(project)
    project.write("store/ev0.out", "of another size")

    def answers():
        with opened(load(project)) as (store, workflow):
            asked = [plan(project).missing, audit(store, workflow, "list").findings, missing_ids(store, [0])]
        return list(map(bool, [*asked, work(project, "events/0")]))

    with monkeypatch.context() as patch:
        patch.setattr(done, "compare", lambda *_, **__: None)
        assert answers() == [False] * 4
    assert answers() == [True] * 4
