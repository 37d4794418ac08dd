"""Samples, a step before the events, temp outputs and a campaign that reads another, on grid storage."""

from support.campaigns import plan

MC = """
after = ["pack"]
metrics = "sums.json"

[samples.big]
count = 2
values = { xsec = 7 }

[samples.small]
count = 1
values = { xsec = 3 }
ship = ["event.sh", "note"]
condor = { request_memory = "321MB" }
environment = { vars = { TUNE = "own" } }
outputs = { out = "small/{event}.raw" }

[steps.pack]
after = []
command = ["echo", "{xsec}"]
stdout = "pack"
outputs = { pack = "{sample}/pack" }

[steps.ntuple]
after = ["events"]
per = ["event"]
command = ["sh", "-c", "cat {input} $SRMFLOW_METRICS > nt"]
outputs = { nt = "{sample}/{event}.nt" }
"""
EVENT = """
echo $(cat srmflow-inputs/pack/*/pack) $1 $TUNE $(cat note) > out
echo '{"sumw": 1.5}' > sums.json
"""


def test_two_campaigns_in_a_row(campaigns, grid_env):
    mc = campaigns.new("mc", MC, EVENT, grid_env.url("root", "chain/mc"))
    mc.edit("srmflow.toml", '"ev{event}.txt"', '{ to = "{sample}/{event}.raw", temp = true }')
    mc.write("note", "shipped")
    assert mc.start().finished
    stored = grid_env.data / "chain/mc"
    assert [path.parent.name for path in stored.glob("*/*.raw")] == ["small"]
    assert [ad["RequestMemory"] for ad in mc.jobs("condor_history")].count(321) == 1

    source = 'files = { campaign = "../mc", tasks = "ntuple" }\nper_job = 3'
    skim = campaigns.new(
        "skim", source, "head -qn1 srmflow-inputs/*/nt > out", grid_env.url("davs", "chain/skim")
    )
    assert skim.start().finished
    assert (grid_env.data / "chain/skim/ev0.txt").read_text() == "7 0\n7 1\n3 0 own shipped\n"
    assert '{"events/big/1": {"sumw": 1.5}}' in (stored / "big/1.nt").read_text()
    mc("redo", "ntuple/big/1")
    assert list(plan(mc).remake) == ["events/big/1"]
    assert plan(skim).survey.stale == ["events/0"]
