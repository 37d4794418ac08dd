"""A plan notices that an input of one task has another size."""

from support.campaigns import minimal, plan, work

SMEAR = """
[steps.smear]
after = ["events"]
per = ["event"]
inputs = { noise = "noise/{event}" }
command = ["cp", "noise", "out"]
outputs = { out = "smear{event}" }
"""


def test_an_input_for_each_event_that_was_replaced_by_a_longer_one(project):
    for number in range(3):
        project.write(f"store/ic/{number}.dat", "1")
        project.write(f"store/noise/{number}", "1")
    minimal(project, 'inputs = { ic = "ic/{event}.dat" }' + SMEAR, command='["cp", "ic", "out"]')
    work(project)
    (project.folder / "store/ic/0.dat").unlink()
    assert plan(project).survey.stale == []
    project.write("store/ic/1.dat", "22")
    project.write("store/noise/2", "22")
    assert plan(project).survey.stale == ["events/1", "smear/1", "smear/2"]
    project("redo", "--stale")
    assert (work(project), plan(project).survey.stale) == (["events/1", "smear/1", "smear/2"], [])


def test_a_listed_file(project):
    paths = [project.write(f"data/{name}", name) for name in "abc"]
    project.write("list", "\n".join(map(str, paths)))
    minimal(project, 'files = "list"\nper_job = 2', count="")
    work(project)
    assert plan(project).survey.stale == []
    paths[1].write_text("longer")
    assert plan(project).survey.stale == ["events/0"]
