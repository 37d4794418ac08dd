"""Each command prints as JSON what its method returns."""

import json
import os
import shutil

from support.campaigns import minimal
from typer.testing import CliRunner

import srmflow
from srmflow.cli.app import COMMANDS, build

CALLS = {
    "check --no-scheduler": lambda campaign: campaign.check(no_scheduler=True),
    "plan --missing": lambda campaign: campaign.plan(),
    "run 3": lambda campaign: campaign.run("3"),
    "submit 0": lambda campaign: campaign.submit("0"),
    "renew": lambda campaign: campaign.renew(),
    "cancel": lambda campaign: campaign.cancel(),
    "status": lambda campaign: campaign.status(),
    "why": lambda campaign: campaign.why(),
    "logs events/2": lambda campaign: campaign.logs("events/2"),
    "report": lambda campaign: campaign.report(),
    "fetch --name out": lambda campaign: campaign.fetch(names="out"),
    "urls 0": lambda campaign: campaign.urls("0"),
    "urls --name out --format coffea": lambda campaign: campaign.urls(names="out", format="coffea"),
    "export": lambda campaign: campaign.export(),
    "audit --level read": lambda campaign: campaign.audit("read"),
    "trace 0": lambda campaign: campaign.trace("0"),
    "diff": lambda campaign: campaign.diff(),
    "accept": lambda campaign: campaign.accept(),
    "undescribe": lambda campaign: campaign.undescribe(),
    "redo 0": lambda campaign: campaign.redo("0"),
    "exclude 2 --reason no": lambda campaign: campaign.exclude("2", reason="no"),
    "exclude --list": lambda campaign: campaign.exclude(list=True),
    "adopt --trust": lambda campaign: campaign.adopt(trust=True),
    "drop 0 --yes": lambda campaign: campaign.drop("0", yes=True),
    "clean --older-than 0 --force": lambda campaign: campaign.clean(older_than="0", force=True),
    "clean --all": lambda campaign: campaign.remove(),
    "copy --to copied": lambda campaign: campaign.copy("copied"),
}
NO_METHOD = {"init", "schema", "wrap", "bundle", "missing"}
NO_JSON = {"shell"}


def test_every_command_is_compared():
    assert {line.split()[0] for line in CALLS} == set(COMMANDS) - NO_METHOD - NO_JSON


def test_the_json_of_each_command_is_the_result_of_its_method(project, tmp_path, monkeypatch, subtests):
    command = '["sh", "-c", "echo said >&2; [ {event} != 2 ] && echo 1 > out"]'
    campaign = srmflow.load_campaign(minimal(project, "retries = 0", count=6, command=command))
    campaign.run("0-2", jobs=2)
    campaign.exclude("4", reason="diverges")
    project.write("store/ev5.out", "old")
    project.write(f"store/.ev1.out.srmflow-upload-{'1' * 20}", "debris")
    empty_queue = project.write("bin/condor_q", "#!/bin/sh")
    monkeypatch.setenv("PATH", str(empty_queue.parent), prepend=os.pathsep)
    saved, app = shutil.copytree(project.folder, tmp_path / "saved"), build()

    def start_afresh():
        shutil.rmtree(project.folder)
        monkeypatch.chdir(shutil.copytree(saved, project.folder))

    for line, call in CALLS.items():
        with subtests.test(line):
            start_afresh()
            ended = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
            printed = json.loads(ended.stdout)
            start_afresh()
            result = call(campaign)
            if line == "plan --missing":  # from Python, `write_dag` writes it
                printed["dag"] = None
            assert result.to_json() == printed
            assert "coffea" in line or all(hasattr(result, name) for name in printed)
            assert result.exit_status == ended.exit_code
            warned = [text for text in ended.stderr.splitlines() if text.startswith("warning: ")]
            assert [f"warning: {text}" for text in result.warnings] == warned


def test_submit_and_cancel_on_a_pool(project, pool, monkeypatch):
    for name, value in pool.env.items():
        monkeypatch.setenv(name, value)
    campaign = srmflow.load_campaign(minimal(project, count=1, command='["sleep", "600"]'))
    submitted = campaign.submit()
    assert submitted.cluster == campaign.status().cluster == project.json("status")["cluster"] is not None
    assert campaign.cancel().cluster == submitted.cluster
    minimal(project, count=1)
    ended = campaign.submit(wait=True)
    assert (ended.done, ended.exit_status, ended.scheduler, ended.run) == (
        1,
        0,
        "htcondor",
        str(ended.cluster),
    )
    assert ended.to_json() | {"dag": None, "cluster": None, "run": None} == project.json("submit", "--wait")
