"""The tables [slurm] and [pbs]."""

import pytest
from support.campaigns import load

from srmflow.errors import UsageError

HEAD = """
name = "c"
storage = "store"
[events]
command = ["true"]
outputs = { out = "{sample}/{event}" }
"""


def policies(project, text):
    project.write("srmflow.toml", HEAD + text)
    return list(load(project).policies.values())


def test_tables_are_merged_key_by_key_whatever_their_spelling(project):
    text = """
        slurm = { cpus_per_task = 2, mem-per-cpu = "1G" }
        pbs = { q = "short", l = "walltime=1:00:00,mem=2gb" }
        [slurm]
        partition = "long"
        mem = "4G"
        [pbs]
        queue = "long"
        account = "physics"
        [samples.a]
        count = 1
        slurm = { "--cpus-per-task" = 4 }
        pbs = { mem = ["4gb", "8gb"] }
    """
    own = policies(project, text)[-1]
    assert own.slurm == {"partition": "long", "cpus-per-task": 4, "mem-per-cpu": "1G"}
    assert own.pbs == {"q": "short", "A": "physics", "walltime": "1:00:00", "mem": ["4gb", "8gb"]}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[slurm]\narray = "1-9"', "slurm.array: `array` cannot be set"),
        ('[slurm]\np = "long"', "not the name of an option"),
        ('[slurm]\ncomment = "a\\nb"', "line break"),
        ('[slurm]\nmem = "{memory}"', "placeholder"),
        ("[slurm]\nmem = []", "empty list"),
        ('[pbs]\nJ = "1-9"', "`J` cannot be set"),
        ('[pbs]\nW = "depend=afterok:1"', "depend"),
        ('[pbs]\nl = "walltime"', "no list such as"),
    ],
)
def test_an_option_that_would_break_the_run_is_refused(project, table, words):
    with pytest.raises(UsageError, match=words):
        policies(project, f"[samples.a]\ncount = 1\n{table}")
