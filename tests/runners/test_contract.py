"""What every `Runner` does alike. Each runner has one life here, and the tests look at what it left."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from support.campaigns import load, plan, stored
from support.dags import until
from support.project import Project
from support.troubles import step, write_campaign
from testgrid.pbs import Pbs

from srmflow.planning.access import silent
from srmflow.runners import journal, registry
from srmflow.runners.folder import planned_tasks
from srmflow.runners.local.runner import LocalRunner


def live_through(runner, project):
    """Event 1 heals, and event 2 hangs until `cancel`. A second round then finishes the campaign."""
    go = project.folder / "go"
    cases = f"""
        events/1:0) echo first try >&2; exit 1;;
        events/2:*) echo early; until [ -e {go} ]; do sleep 0.2; done;;
    """
    write_campaign(project, 3, cases, rest=step())
    campaign = load(project)
    seen = SimpleNamespace(runner=runner, project=project, before=runner.observe(campaign))
    seen.checks = list(runner.check(campaign))
    seen.first = runner.start(campaign, runner.write(plan(project)))

    def hanging():
        jobs = runner.observe(campaign).jobs
        started = (
            job for job in jobs if job.state == "running" and job.host
        )  # the host shows a moment later
        return next((job for job in started if job.tasks == ("events/2",)), None)

    def printed():
        text = ""
        for tail in runner.tails(campaign, seen.job, project.folder):
            with closing(tail):
                tail.wait()
                text += "".join(file.read_text() for file in tail.files() if file.exists())
        return text

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(runner.wait, seen.first, silent)
        try:
            seen.job = until(hanging)
            seen.printed = until(printed)
            until(lambda: sum(one.status == "done" for one in journal.read_journal(seen.first.folder)) == 2)
            seen.during, seen.lived = runner.observe(campaign), runner.may_live(seen.first.folder)
        finally:
            seen.cancelled = runner.cancel(campaign)
        waiting.result()
    seen.left, seen.after = plan(project).missing, runner.observe(campaign)
    go.touch()
    seen.second = runner.start(campaign, runner.write(plan(project)))
    runner.wait(seen.second, silent)
    return seen


def on_cluster(name, cluster, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in cluster.env.items():
            patch.setenv(variable, value)
        yield live_through(registry.named(name), Project(tmp_path_factory.mktemp(name)))


class Contract:
    """A subclass for each runner gives the fixture `life`."""

    def test_a_new_campaign_passes_the_checks_and_has_no_jobs(self, life):
        assert life.runner.is_here()
        assert [outcome for outcome in life.checks if outcome.status == "failure"] == []
        assert (list(life.before.rounds), list(life.before.jobs)) == ([], [])

    def test_the_plans_folder_names_its_runner_and_its_tasks(self, life):
        assert registry.of_folder(life.first.folder).name == life.first.scheduler == life.runner.name
        assert planned_tasks(life.first.folder) == {"events/0", "events/1", "events/2", "flow"}
        assert life.runner.was_started(life.first.folder)

    def test_a_live_round_shows_with_its_job_and_what_that_prints(self, life):
        assert list(life.during.rounds) == [life.first]
        assert life.lived
        assert (life.job.scheduler, life.job.attempt) == (life.runner.name, 0)
        assert "early" in life.printed

    def test_a_failure_is_journalled_and_retried_and_its_log_is_kept(self, life):
        failed, healed = (one for one in journal.read_journal(life.first.folder) if one.task == "events/1")
        assert (failed.attempt, failed.cause, healed.attempt, healed.status) == (0, "payload", 1, "done")
        assert "first try" in life.runner.logs(life.first.folder, "events/1", failed)[-1].read_text()

    def test_cancel_ends_all_and_keeps_what_is_done(self, life):
        assert life.cancelled == life.first
        assert (list(life.after.rounds), list(life.after.jobs)) == ([], [])
        assert not life.runner.may_live(life.first.folder)
        assert life.runner.cut_short(life.first.folder)
        assert life.left == ["events/2", "flow"]
        assert life.runner.cancel(load(life.project)) is None

    def test_a_step_runs_after_its_parents(self, life):
        assert [one.task for one in journal.read_journal(life.second.folder)] == ["events/2", "flow"]
        assert not life.runner.cut_short(life.second.folder)
        assert stored(life.project, "flow.txt")


class TestLocal(Contract):
    @pytest.fixture(scope="class")
    @staticmethod
    def life(tmp_path_factory):
        return live_through(LocalRunner(jobs=2), Project(tmp_path_factory.mktemp("local")))


class TestHTCondor(Contract):
    @pytest.fixture(scope="class")
    @staticmethod
    def life(pool, tmp_path_factory):
        yield from on_cluster("htcondor", pool, tmp_path_factory)


class TestSlurm(Contract):
    @pytest.fixture(scope="class")
    @staticmethod
    def life(slurm, tmp_path_factory):
        yield from on_cluster("slurm", slurm, tmp_path_factory)


@pytest.mark.slow
class TestPbs(Contract):
    @pytest.fixture(scope="class")
    @staticmethod
    def life(tmp_path_factory):
        with Pbs(tmp_path_factory.mktemp("server")) as pbs:
            yield from on_cluster("pbs", pbs, tmp_path_factory)


def test_every_runner_is_tested():
    assert {test.__name__.removeprefix("Test").lower() for test in Contract.__subclasses__()} == set(
        registry.RUNNERS
    )
