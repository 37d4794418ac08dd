"""A campaign's whole life on real servers, with no gfal2, and on imitations of sites that we cannot run."""

import os

import pytest
from support.clients import live, write_campaign
from testgrid import traits


@pytest.fixture(autouse=True)
def _no_gfal2(grid_env, monkeypatch):
    monkeypatch.setenv("SRMFLOW_GFAL2_PYTHON", "/bin/false")


def checks(project, status=0):
    return {one["check"]: one for one in project.json("check", "--no-scheduler", status=status)["checks"]}


@pytest.mark.parametrize("server", ["davs", "token", "root", "apache", "nginx", "rclone"])
def test_a_campaign_lives_on(server, project, grid, area, monkeypatch):
    if server == "token":
        monkeypatch.delenv("X509_USER_PROXY")
        monkeypatch.setenv("BEARER_TOKEN", grid.token())
    write_campaign(
        project, grid.token_url("davs", area / "new") if server == "token" else grid.url(server, area / "new")
    )
    found = checks(project)
    assert ("XRootD" if server == "root" else "WebDAV") in found["client"]["message"]
    assert found["list"]["status"] == ("warning" if server == "nginx" else "ok")
    assert [path.name for path in area.rglob("*")] == ["new", "_srmflow"]

    def restart():
        grid.server("rclone").stop()
        grid.server("rclone").start()

    live(project, area / "new", after_damage=restart if server == "rclone" else lambda: None)
    assert sorted(os.listdir(area / "new/trees/2")) == [".rc", "a b"]


def test_a_site_like_eos_with_a_rate_limit_and_a_token_that_may_not_rename(project, front, area):
    limit = traits.RateLimit(40)
    site = front(limit, traits.refuse("MOVE DELETE", 403), traits.eos)
    write_campaign(project, site.url(area.name), folder=False)
    project("run")
    assert project.json("audit")["findings"] == project.missing() == []
    assert len(list(area.glob("data/.ev*.srmflow-upload-*"))) == 3


def test_listings_that_leave_an_entry_out_or_are_refused(project, front, area):
    site = front()
    write_campaign(project, site.url(area.name), folder=False)
    project("run")
    site.rules = [traits.omit("ev1.txt")]
    assert project.missing() == []
    site.rules = [traits.no_listing]
    assert not project("plan", "--missing", status=3).stdout


@pytest.mark.parametrize("kind", ["denied", "objects"])
def test_a_storage_that_can_neither_list_nor_rename(kind, project, front, area, tmp_path):
    rules = [traits.object_store] if kind == "objects" else [traits.no_listing, traits.refuse("MOVE", 403)]
    url = front(*rules).url(area.name)
    write_campaign(project, url)
    [failure] = [one for one in checks(project, status=3).values() if one["status"] == "failure"]
    assert "manifest" in failure["remedy"]
    assert "manifest" in project("run", status=3).stderr
    write_campaign(project, url, tmp_path / "records")
    project("run")
    assert project.missing() == []
    next(area.glob("data/.ev0*")).unlink()
    assert "events/0" in project.missing()
    project("audit", "--repair", status=1)
    project("run")
    project("clean")
    assert project.json("audit", "--level", "read")["findings"] == []


def test_folders_that_may_not_be_read(project, grid, area, tmp_path):
    (area / "data").mkdir()
    write_campaign(project, grid.url("root", area), tmp_path / "records", folder=False)
    try:
        for folder in (area / "data", area):
            folder.chmod(0o333)
        project("run")
        assert project.missing() == []
    finally:
        for folder in (area, area / "data"):
            folder.chmod(0o755)
    assert sorted(os.listdir(area)) == ["all.txt", "data"]


def test_records_that_were_left_behind_or_went_to_tape(project, front, area, tmp_path):
    tape = traits.TapeService(set())
    site = front(tape)
    site.rules.append(traits.tape_discovery(f"{site.origin}/tape"))
    write_campaign(project, site.url(area.name), count=1, folder=False)
    project("run")
    tape.cold |= {f"/{path.relative_to(area.parent)}" for path in area.glob("_srmflow/_ledger/*")}
    assert project.missing() == []
    assert not tape.cold
    assert "copied to tape" in checks(project)["tape"]["message"]

    write_campaign(project, site.url(area.name), tmp_path / "records", count=1, folder=False)
    assert "Move that folder" in checks(project, status=3)["list"]["remedy"]
    (tmp_path / "records").mkdir(exist_ok=True)
    (area / "_srmflow").rename(tmp_path / "records/_srmflow")
    assert project.missing() == []

    site.rules.insert(0, traits.refuse("HEAD GET", 403, "ev0"))
    assert "permission denied" in project("audit", status=3).stderr


def test_an_input_with_a_query_and_a_tape_service_that_fails(project, front, grid, area):
    for name in "pq":
        (area / f"{name}.txt").write_text(f"{name}\n")
    site = front(traits.refuse("POST", 500))
    site.rules.append(traits.tape_discovery(f"{site.origin}/tape"))
    sources = [grid.url("root", area / "p.txt"), site.url(f"{area.name}/q.txt")]
    project.write("files.txt", "".join(f"{source}?svcClass=disk\n" for source in sources))
    project.write(
        "srmflow.toml",
        """
        name = "q"
        storage = "store"
        transfer = { patience = "1s" }
        [events]
        files = "files.txt"
        command = ["sh", "-c", "cat $0 > out; basename $0 >> out", "{input}"]
        outputs = { out = "{event}" }
        """,
    )
    assert "will not be recalled" in project("run").stderr
    assert {(project.folder / "store" / name).read_text() for name in "01"} == {"p\np.txt\n", "q\nq.txt\n"}
    assert sum(call.method == "POST" for call in site.calls) > 1
    assert {call.target for call in site.calls if "q.txt" in call.path} == {
        f"/{area.name}/q.txt?svcClass=disk"
    }


def test_a_name_that_ends_with_a_space_is_refused(project, grid, area):
    arguments = ("--storage", grid.url("davs", area), "--id=1", "--out=d/=1/")
    ended = project("wrap", *arguments, "--", "sh", "-c", "mkdir d; echo x > 'd/end '", status=15)
    assert "end%20 ends with a space" in ended.stderr
