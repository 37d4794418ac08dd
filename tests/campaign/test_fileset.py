"""coffea filesets, in the shapes that coffea and the frameworks on top of it write."""

import gzip
import json
import re

import pytest

from srmflow.campaign.fileset import Dataset, read_fileset
from srmflow.errors import UsageError

A, B = "root://se.example.org//store/a.root", "root://se.example.org:1094//store/b.root"
BOTH = ({"file": A}, {"file": B})
WHOLE = {"object_path": "Events", "steps": [[0, 5], [5, 9]], "num_entries": 9, "uuid": "u"}


@pytest.fixture
def read(tmp_path):
    def read(document):
        (tmp_path / "s.json").write_text(document if isinstance(document, str) else json.dumps(document))
        return read_fileset(tmp_path / "s.json")

    return read


@pytest.mark.parametrize(
    "entry",
    [
        {"files": [A, B], "treename": "Events"},
        {"files": [A, B], "metadata": {"treename": "Events"}},
        {"files": {A: "Events", B: "Events"}, "metadata": None},
        {"files": {A: {"object_path": "Events", "steps": None}, B: "Events"}, "form": "H4sI"},
        {A: "Events", B: "Events"},
        [f"{A}:Events", f"{B}:Events"],
    ],
)
def test_each_shape_gives_the_same_sample(read, entry):
    assert read({"tt": entry}) == ([Dataset("tt", BOTH, {"treename": "Events", "dataset": "tt"})], [])


def test_metadata_become_placeholders(read):
    metadata = {"xsec": 831.76, "isMC": True, "sample": "TT", "k-factor": None, "2l": [1, "a"], "seed": 3}
    (dataset,), _ = read({"tt": {"files": [A], "metadata": metadata, "year": "2018"}})
    assert dataset.values == {
        "xsec": "831.76",
        "isMC": "true",
        "sample_": "TT",
        "_2l": '[1, "a"]',
        "seed_": "3",
        "year": "2018",
        "dataset": "tt",
    }
    assert dataset.unset == ("k_factor",)


def test_any_dataset_gets_a_name_that_fits_a_task_and_depends_on_no_other(read):
    long = "/TTTo2L2Nu_TuneCP5_13TeV-powheg-pythia8/RunIISummer20UL18NanoAODv9-106X-v{}/NANOAODSIM"
    titles = ["/Muon/Run2022C-v1/NANOAOD", "t t", long.format(1), long.format(2), "batch1", "\u03c4"]
    datasets, _ = read({title: [A] for title in titles})
    names = [dataset.name for dataset in datasets]
    assert names[:2] == ["Muon_Run2022C-v1_NANOAOD", "t_t"]
    assert all(re.fullmatch(r"(?!batch\d+$)[A-Za-z0-9+-][\w.+-]{0,63}", name, re.ASCII) for name in names)
    assert [dataset.values["dataset"] for dataset in datasets] == titles
    assert [read({title: [A]})[0][0].name for title in titles] == names


def test_variations_of_a_process_are_samples(read):
    files = [{"path": A, "nevts": 4}, {"path": B, "nevts": 5}]
    datasets, notes = read({"tt": {name: {"nevts_total": 9, "files": files} for name in ("nominal", "up")}})
    assert datasets[1] == Dataset("tt__up", BOTH, {"nevts_total": "9", "dataset": "tt__up"})
    assert notes == ["s.json, tt__nominal and 1 more: a file's `nevts` is not used."]


def test_what_is_not_used_is_named(read):
    datasets, notes = read({"a": {"files": {A: WHOLE}}, "none": {"files": {}}, "twice": [A, B, A]})
    assert [(dataset.name, len(dataset.members)) for dataset in datasets] == [("a", 1), ("twice", 2)]
    assert [note.split(", ")[1] for note in notes] == [
        "a: `steps` are not used",
        "none: it has no files",
        "twice: a file that is listed twice counts once.",
    ]


def test_a_packed_fileset_with_a_local_file(tmp_path):
    (tmp_path / "s.json.gz").write_bytes(gzip.compress(b'\xef\xbb\xbf{"a": ["data/a.root"]}\r\n'))
    assert read_fileset(tmp_path / "s.json.gz")[0][0].members == ({"file": f"{tmp_path}/data/a.root"},)


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"a": {"files": {A: WHOLE | {"steps": [[0, 5]]}}}}, "only part of it"),
        ({"a": {"files": {A: WHOLE | {"steps": [[0, 2], [5, 9]]}}}}, "only part of it"),
        ({"a": {"files": {A: "Events", B: "Runs"}}}, "different trees"),
        ({"a b": [A], "a/b": [B]}, "also the sample a_b"),
        ({"a": {"files": [A], "metadata": {"k-f": 1, "k f": 2}}}, "would be {k_f}"),
        ({"a": ["/data/*.root"]}, "not the address of one file"),
        ({"a": {"metadata": {"xsec": 1}}}, "no `files`"),
        ({"a": [3]}, "no address"),
        ({"a": []}, "lists no file"),
        ([A], "does not name its datasets"),
        (f'{{"a": ["{A}"], "a": ["{B}"]}}', "'a' is there twice"),
        ("{'a': []}", "not valid JSON"),
    ],
)
def test_what_would_change_the_result_is_refused(read, document, said):
    with pytest.raises(UsageError, match=re.escape(said)) as caught:
        read(document)
    assert caught.value.remedy
