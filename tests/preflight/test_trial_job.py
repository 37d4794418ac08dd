"""`check --job`, on machines that each lack something."""

import pytest
from support.dags import Campaigns
from testgrid import Pool

# A job with `+Hide` finds nothing at those paths, in a mount namespace of its own.
WRAPPER = """#!/bin/sh
hide=$(sed -n 's/^Hide = "\\(.*\\)"/\\1/p' "$_CONDOR_JOB_AD")
exec unshare -Um --map-current-user --keep-caps sh -c '
for path in $0; do mount --bind /dev/null "$path" 2>/dev/null || mount -t tmpfs none "$path" 2>/dev/null; done
exec "$@"' "$hide" "$@"
"""


class OneMachine(Pool):
    machines = ("node1.example.org",)
    slots = 8


@pytest.fixture(scope="module")
def found(grid, tmp_path_factory):
    """By campaign, what the job said of each check."""
    folder = tmp_path_factory.mktemp("trials")
    (folder / "wrapper").write_text(WRAPPER)
    (folder / "wrapper").chmod(0o755)
    gfal2 = '[transfer]\nclient = "gfal2"'
    cases = {
        "good": ("davs", "", '[environment]\nvars = { TUNE = "CP5" }'),
        "python": ("file", "/usr/bin/python3* /usr/local/bin/python3*", ""),
        "client": ("srm", grid.env["SRMFLOW_GFAL2_PYTHON"], gfal2),
        "ca": ("davs", grid.env["X509_CERT_DIR"], ""),
        "storage": ("file", grid.data, ""),
        "container": ("file", "", '[environment]\ncontainer = "/cvmfs/images.example.org/el9"'),
        "no-match": ("file", "", "requirements = false"),
    }

    def check(name):
        protocol, hide, more = cases[name]
        idle = "max_idle = 1" * (name == "no-match")
        toml = f'count = 5\n{idle}\n[condor]\n"+Hide" = \'"{hide}"\'\n{more}'
        campaign = made.new(name, toml, storage=grid.url(protocol, f"trial-{name}"), env=grid.env)
        checks = campaign.json("check", "--job", status=0 if name == "good" else 3)["checks"]
        assert not campaign.jobs()
        assert not (campaign.folder / ".srmflow" / name).exists()
        return {one["check"].removeprefix("job "): one for one in checks if one["check"].startswith("job")}

    settings = f"USER_JOB_WRAPPER = {folder}/wrapper"
    with OneMachine(folder / "pool", settings) as pool, Campaigns(pool, folder) as made:
        return dict(zip(cases, made.map(check, cases), strict=True))


def test_a_good_pool_passes_and_keeps_nothing(found, grid):
    assert {"python", "credential", "ca", "client", "write", "read", "environment"} <= set(found["good"])
    assert {one["status"] for one in found["good"].values()} == {"ok"}
    assert "node1.example.org has Python 3." in found["good"]["python"]["message"]
    assert not [path for path in (grid.data / "trial-good").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("python", "node1.example.org: the machine has no Python 3.9"),
        ("client", "gfal2"),
        ("ca", "no CA certificate in /"),
        ("storage", "the machine does not see"),
        ("container", "this machine has no image /cvmfs"),
        ("no-match", "No machine matches"),
    ],
)
def test_what_the_machine_lacks_is_named(found, name, words):
    assert found[name][name]["status"] != "ok"
    assert words in found[name][name]["message"]
