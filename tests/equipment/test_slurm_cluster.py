"""The Slurm cluster that the other tests rely on."""


def test_an_array_runs_on_the_node_that_it_asks_for(slurm, tmp_path):
    script = 'echo "$SLURMD_NODENAME $SLURM_ARRAY_TASK_ID"'
    slurm.run("sbatch", "--wait", "--array=3,4", "--nodelist=n2", f"--output={tmp_path}/%a", "--wrap", script)
    assert [(tmp_path / name).read_text() for name in "34"] == ["n2 3\n", "n2 4\n"]
