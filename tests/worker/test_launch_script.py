"""What runs before the command: the archive's programs and the `setup` script."""

import shutil
import tarfile

import pytest
from support.campaigns import minimal, plan, stored, work

from srmflow.runners.software import store_software
from srmflow.worker.causes import Failure


def output(project, table, command='["sh", "-c", "echo $A"]'):
    minimal(project, f'stdout = "out"\n[environment]\n{table}', count=1, command=command)
    store_software(plan(project))
    work(project)
    return stored(project, "ev0.out").strip()


@pytest.mark.parametrize(
    "line",
    [
        "source /no/such/thisroot.sh",
        ". ./gone 2>/dev/null",
        "cd /no/such",
        "cmsenv",
        'eval "$(no-conda shell.bash hook)"',
        "export B=$(no-root-config --libdir)",
        "activate() { return 1; }; activate analysis",
        ". <(echo 'module() { false; }')\ntrue && module load nothing",
        "if true; then . ./inner.sh; fi",
    ],
)
def test_a_setup_that_fails_midway_is_the_cause(line, project):
    project.write("setup.sh", f"echo 'source ./gone; :' >inner.sh\n{line}\nexport A=1")
    with pytest.raises(Failure, match=r"line \d of \w+.sh failed") as raised:
        output(project, 'setup = "setup.sh"')
    assert raised.value.cause == "environment"


def test_harmless_failures_in_a_setup_stop_nothing(project, tmp_path):
    (tmp_path / "theirs.sh").write_text("no-geant4-config; cd /no/such; load() { cd /no/such; :; }")
    script = f"""
        grep -q x /dev/null; unalias nothing; which nothing; [ -f gone ] && . ./gone
        . ./gone || true
        no-nvidia-smi >/dev/null 2>&1; B=$(no-lsb-release 2>/dev/null); C=$(no-such) || C=none
        if ! no-such; then . {tmp_path}/theirs.sh; load; fi
        alias finish='export A=1'
        finish
    """
    project.write("setup.sh", script)
    assert output(project, 'setup = "setup.sh"') == "1"


@pytest.mark.parametrize("definition", ['sim() { printf "<%s>" "$@"; }', """alias sim='printf "<%s>"'"""])
def test_the_command_may_be_defined_by_the_setup(definition, project):
    project.write("setup.sh", definition)
    assert output(project, 'setup = "setup.sh"', '["sim", "a b", "$(id)"]') == "<a b><$(id)>"


def test_a_function_that_fails_is_the_payloads_fault(project):
    project.write("setup.sh", "sim() { return 3; }")
    with pytest.raises(Failure, match="the payload exited with status 3"):
        output(project, 'setup = "setup.sh"', '["sim"]')


@pytest.mark.parametrize(("form", "top"), [("gztar", "env"), ("zip", "env"), ("tar", "home/me/env")])
def test_an_archive_with_a_top_folder_has_its_programs_first(form, top, project):
    project.write(f"made/{top}/bin/python3", '#!/bin/sh\necho mine $(cat "$A" "$B")')
    project.write(f"made/{top}/tables", "t")
    archive = shutil.make_archive(project.folder / "env", form, project.folder / "made", top)
    variables = f'A = "${{{{SRMFLOW_SOFTWARE}}}}/tables", B = "$SRMFLOW_SOFTWARE/{top}/tables"'
    assert output(project, f'archive = "{archive}"\nvars = {{ {variables} }}', '["python3"]') == "mine tt"


def test_a_link_by_full_path_into_a_folder_follows_it(project):
    (project.write("env/bin/real", "#!/bin/sh\necho $0; readlink -f $0").parent / "tool").symlink_to(
        project.folder / "env/bin/real"
    )
    assert str(project.folder) not in output(project, 'archive = "env"', '["tool"]')


def test_the_machines_python_does_not_stand_in_for_a_link_to_nothing(project):
    with tarfile.open(project.folder / "env.tar", "w") as archive:
        link = tarfile.TarInfo("bin/python3")
        link.type, link.linkname = tarfile.SYMTYPE, "/no/such/python3.12"
        archive.addfile(link)
    with pytest.raises(Failure, match="its bin/python3 is not executable, or a link") as raised:
        output(project, 'archive = "env.tar"', '["python3", "-V"]')
    assert raised.value.cause == "environment"
