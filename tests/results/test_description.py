"""The storage describes itself: `--storage`, and `init --from URL`."""

import gzip
import json
import subprocess
import tomllib
import zipfile

import pytest
from support.campaigns import load, stored, work
from support.project import Project
from support.sites import Site

import srmflow
from srmflow.campaign import screening
from srmflow.campaign.description.campaign_text import relocated
from srmflow.campaign.description.reading import DESCRIPTIONS, described_campaign
from srmflow.planning.prepare import prepare
from srmflow.results.handover import take_over

CAMPAIGN = """
name = "top"
describe = true
storage = "{storage}"  # the author's

[condor]
transfer_input_files = "brought"

[environment]
archive = "soft"

[events]
count = 1
seed_base = 0
matrix = {{ window = ["a", "b"] }}
ship = ["bin", "../common/cuts.txt"]
inputs = {{ card = "cards/card.txt" }}
command = ["bin/job.sh", "{{seed}}"]
outputs = {{ out = "{{window}}/{{event}}.txt" }}

[steps.plot]
after = ["events"]
per = []
command = ["sh", "-c", "xargs cat < {{inputs}} > plot"]
outputs = {{ plot = "plot.txt" }}
"""
JOB = "#!/bin/sh\necho $1 $(cat card cuts.txt brought $SRMFLOW_SOFTWARE/tune) > out\n"


def describe(project):
    prepare(load(project), lambda store, state: None)


def unpacked(site):
    """All that a reader of the storage can get out of its descriptions."""
    found = []
    for path in site.folder.glob("_srmflow/_campaign/*"):
        if path.name.startswith("files~"):
            with zipfile.ZipFile(path) as packed:
                found += map(packed.read, packed.namelist())
        else:
            found.append(gzip.decompress(path.read_bytes()))
    return b"\n".join(found).decode()


def author(project, site):
    project.write("srmflow.toml", CAMPAIGN.format(storage=site.url))
    project.write("bin/job.sh", JOB)
    project.write("brought", "-")
    project.write("soft/tune", "CP5")
    project.write("../common/cuts.txt", "cuts")
    site.put("cards/card.txt", b"card ")


def test_a_colleague_with_a_token_that_only_reads_gets_the_plot_and_makes_it_again(
    project, grid_env, tmp_path, monkeypatch
):
    site = Site(str(grid_env.data / tmp_path.name), grid_env.data / tmp_path.name)
    author(project, site)
    project("run", "events")
    project.edit("srmflow.toml", "count = 1", "count = 2")  # so that a new ledger would give other seeds
    project("run")
    before = site.files()
    assert before["plot.txt"].decode().split()[::3] == ["1", "3", "2", "4"]

    monkeypatch.delenv("X509_USER_PROXY")
    (tmp_path / "empty").mkdir()
    reader = Project(tmp_path / "empty", {"BEARER_TOKEN": grid_env.token("read")})
    url = grid_env.token_url("davs", tmp_path.name)
    status = reader.json("status", "--storage", url)
    assert (status["done"], status["total"], status["stale"]) == (5, 5, 0)
    assert reader("urls", "plot", "--storage", url).stdout == f"{url}/plot.txt\n"
    assert [row["seed"] for row in reader.json("export", "events", "--storage", url)["outputs"]] == [
        1,
        3,
        2,
        4,
    ]
    assert not list(reader.folder.iterdir())
    reader("fetch", "plot", "--storage", url)
    assert (reader.folder / "fetched/plot.txt").read_bytes() == before["plot.txt"]

    assert not reader.json("init", "--from", url, "--storage", "mine")["notes"]
    reader("run")
    assert (reader.folder / "mine/plot.txt").read_bytes() == before["plot.txt"]
    assert "would be overwritten" in reader("init", "--from", url, status=2).stderr
    assert site.files() == before


def test_each_version_is_kept_once_and_the_newest_counts(project, local, tmp_path):
    author(project, local)
    describe(project)
    describe(project)
    first = load(project).spec.groups[0].code
    project.edit("srmflow.toml", "count = 1", "count = 2")
    describe(project)
    project.edit("bin/job.sh", "echo", "echo new")
    describe(project)
    folder = local.folder / DESCRIPTIONS
    assert sorted(path.name.partition("~")[0] for path in folder.iterdir()) == [
        "1",
        "2",
        "3",
        "files",
        "files",
    ]
    newest = load(project).spec.groups[0].code
    assert described_campaign(local.url).spec.groups[0].code == newest != first

    project("init", tmp_path / "old", "--from", local.url, "--code", first, status=2)  # no job stored `soft`
    assert (tmp_path / "old/bin/job.sh").read_text() == JOB
    assert f'storage = "{local.url}"' in (tmp_path / "old/srmflow.toml").read_text()

    next(folder.glob("3~*")).write_bytes(b"torn")
    assert described_campaign(local.url).spec.groups[0].code == first
    project.edit("srmflow.toml", "describe = true", "describe = false")
    describe(project)
    with pytest.raises(srmflow.UsageError, match="no campaign is described"):
        srmflow.open_storage(local.url)


def test_a_dag_for_submitting_by_hand_describes_the_campaign_that_was_planned(project, campaign, local):
    campaign(local)
    old = srmflow.load_campaign(project.folder / "srmflow.toml").plan().write_dag()
    campaign(local, count=4)
    new = srmflow.load_campaign(project.folder / "srmflow.toml").plan().write_dag()
    for dag in (old, new):
        assert not local.folder.exists()
        (line,) = (line for line in dag.read_text().splitlines() if line.startswith("SCRIPT POST describe~"))
        subprocess.run(line.split()[3:], cwd=dag.parent, check=True)
    assert "has changed since this plan" in (old.parent / "post.log").read_text()
    assert srmflow.open_storage(local.url).plan().total == 4


def test_a_campaign_that_opts_out_leaves_nothing(project, campaign, local):
    campaign(local)
    project.edit("srmflow.toml", 'name = "trial"', 'name = "trial"\ndescribe = false')
    describe(project)
    assert not (local.folder / DESCRIPTIONS).exists()


def test_no_credential_and_nothing_too_large_is_stored(project, local, monkeypatch, caplog):
    monkeypatch.setenv("BEARER_TOKEN", "opaque-hunter1")
    monkeypatch.setattr("srmflow.campaign.description.contents.MAX_BYTES", 5000)
    secret = {
        ".netrc": "machine se.example.org login me password hunter2",
        "proxy.pem": "-----BEGIN RSA PRIVATE KEY-----\nhunter3",
        "get.sh": "curl https://me:hunter4@example.org/x",
        "db.py": 'DB_PASSWORD = "hunter5"',
        "db.ini": "[db]\r\npassword = hunter11\r\n",
        "private": "hunter12",
        "prod.env": "DB=hunter13",
        "token.txt": "hunter14",
        "mine.txt": "opaque-hunter1",
        "big": "hunter6" * 1000,
    }
    for name, text in (secret | {"fine.sh": 'curl -H "Authorization: Bearer $TOKEN"'}).items():
        project.write(f"bin/{name}", text)
    (project.folder / "bin/private").chmod(0o600)
    project.write("rows.csv", "m,db\n1,https://me:hunter7@example.org\n")
    project.write(
        "srmflow.toml",
        f"""
        name = "top"
        describe = true
        storage = "{local.url}"
        [events]
        table = "rows.csv"
        ship = ["bin"]
        command = ["sh", "-c", "echo {{m}} > out", "--token", "hunter8"]
        outputs = {{ out = "{{event}}" }}
        environment.vars = {{ API_KEY = "hunter9" }}
        condor = {{ "+Db" = '"https://example.org/?token=hunter10"' }}
        """,
    )
    describe(project)
    work(project)
    assert "Bearer $TOKEN" in unpacked(local)
    assert "hunter" not in unpacked(local)
    assert "keeps no copy of 'bin/big'" in caplog.text
    assert srmflow.open_storage(local.url).plan().done == 1


@pytest.mark.parametrize(
    "text",
    [
        'token = os.environ["TOKEN"]',
        'BEARER_TOKEN_FILE = "/tmp/bt_u1"',
        'password="$1"',
        "tokens = 'a b'",
        "token = options.token",
    ],
)
def test_a_script_that_only_speaks_of_credentials_is_stored(text):
    assert not screening.may_hold_credential("job.py", text.encode())


def test_a_description_starts_no_program_and_asks_no_other_place(project, campaign, local, tmp_path):
    (card := tmp_path / "card").write_text("the author's")
    campaign(local, events=f'inputs = {{ card = "{card}" }}', more='[transfer]\ngfal2_setup = "/bin/false"')
    describe(project)
    work(project)
    card.write_text("what the reader has there")
    assert json.loads(unpacked(local).strip())["spec"]["transfer"]["gfal2_setup"] == ""
    plan = srmflow.open_storage(local.url).plan()
    assert (plan.done, plan.stale) == (3, ())
    with pytest.raises(srmflow.UsageError, match="has no scripts"):
        plan.write_dag()


@pytest.mark.parametrize(
    "text",
    [
        'name = "a"\nevents = { count = 1 }\nstorage = "theirs"',
        'name = "a"\r\n"storage" = """\ntheirs"""\r\nmanifest = "theirs"\r\n[events]\r\ncount = 1',
        'name = "a" # storage = "x"\nevents.count = 1\nfallback = "theirs"\nstorage = \'theirs\'',
    ],
)
@pytest.mark.parametrize("manifest", ["", "records"])
def test_a_rebuilt_file_keeps_none_of_the_authors_addresses(text, manifest):
    expected = {"name": "a", "storage": "mine", "events": {"count": 1}}
    if manifest:
        expected["manifest"] = manifest
    assert tomllib.loads(relocated(text, "mine", manifest)) == expected


def figure_campaign(project):
    project.write("job.sh", "#!/bin/sh\necho old > out\n")
    project.write(
        "srmflow.toml",
        """
        name = "figure"
        describe = true
        storage = "store"
        [events]
        count = 1
        ship = ["job.sh"]
        command = ["./job.sh"]
        outputs = { out = "{event}" }
        [steps.plot]
        after = ["events"]
        command = ["cp", "{input}", "plot"]
        outputs = { plot = "plot" }
        """,
    )
    describe(project)
    work(project)


def test_the_code_of_a_step_rebuilds_the_figure_that_it_made(project, tmp_path):
    figure_campaign(project)
    project.edit("job.sh", "old", "new")
    describe(project)
    spec = load(project).spec
    with spec.connect() as store:
        take_over(store, tmp_path / "mine/srmflow.toml", "store", spec.groups[1].code)
    mine = Project(tmp_path / "mine")
    work(mine)
    assert stored(mine, "plot") == stored(project, "plot") == "old\n"


def test_the_code_of_a_step_is_refused_if_no_stored_version_made_its_figure(project, tmp_path):
    figure_campaign(project)
    project.edit("job.sh", "old", "new")
    project.edit("srmflow.toml", '"cp", ', '"cp", "-f", ')
    describe(project)
    work(project)
    spec = load(project).spec
    with spec.connect() as store, pytest.raises(srmflow.UsageError, match="several versions"):
        take_over(store, tmp_path / "mine/srmflow.toml", "store", spec.groups[1].code)
    assert not (tmp_path / "mine").exists()
