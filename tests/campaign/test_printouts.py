"""What catalogue tools print is no list of files, and a credential in a table is not shown."""

import json

import pytest
from support.campaigns import minimal

from srmflow.campaign.lists import read_files, read_table
from srmflow.campaign.printouts import logical_names
from srmflow.errors import UsageError
from srmflow.storage.redact import mask

URL = "root://se.example.org//store/a.root"
FILESET = {"tt": {"files": {URL: "Events"}}}


def refusal(read, folder, text):
    (folder / "list").write_text(text)
    with pytest.raises(UsageError) as caught:
        read(folder / "list")
    return f"{caught.value.message}. {caught.value.remedy}"


@pytest.mark.parametrize("read", [read_files, read_table])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_fileset_is_pointed_to_its_key(tmp_path, read, indent):
    said = refusal(read, tmp_path, json.dumps(FILESET, indent=indent))
    assert said.startswith("list, line 1: this is JSON")
    assert "fileset = " in said


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("+--------------+------+", "--pfns"),
        ("|--------------+------|", "rule"),
        ("\u250f\u2501\u2501\u2501\u2533\u2501\u2513", "rule"),
        ("| user.me:a.root | 9DF32550 | ad:56fb0723 | 39.247 kB |   |", "row of a printed table"),
        ("Total files : 2", "total"),
        ("Total size : 1.316 MB", "total"),
        ("2024-01-30 16:50:08,554\tERROR\tCannot authenticate.", "message"),
        ("Showing 1-10 out of 43 results, for more results use --idx/--limit options", "total"),
        ("/store/mc/a.root   1250000  ", "more than an address"),
        ('[{"file":[{"name":"/store/mc/a.root"}]}]', "JSON"),
        ("Successful :", "heading"),
        (f"    CERN-DST : {URL}", "more than an address"),
        ("/lhcb/user/a.dst : ", "more than an address"),
        ("{'Failed': {},", "Python"),
        ("LFN:/lhcb/user/a.dst", "Put a server before"),
        ("alien:///alice/data/AO2D.root", "Put a server before"),
        ("   12 files found", "total"),
        ('<file name="AO2D.root" turl="alien:///alice/data/AO2D.root" />', "XML"),
        ("enstore:/pnfs/exp/raw(1234@vr0123)", "Put a server before"),
        ("File count:\t12", "total"),
        ("a.root\t99346436\t1048576\t200", "more than an address"),
        ("-r-- 2024-03-01 10:00:00     1048576 /store/a.root", "without -l"),
        ("-rw-r--r-- me cms 1048576 2024-03-01 10:00:00 /store/a.root", "without -l"),
        ("[ERROR] Server responded with an error: [3011] No such file", "message"),
        ("total 48", "total"),
        ("$ gfal-ls davs://se.example.org/store", "command"),
        (f"{URL},{URL}", "more than an address"),
        (f"{URL} {URL}", "more than an address"),
        (f'"{URL}", "{URL}"', "JSON or Python"),
        (f"{URL},", "more than an address"),
        (f"{URL},1200,0.5", "use `table`"),
    ],
)
def test_a_line_that_is_no_address_is_refused_by_its_number(tmp_path, line, said):
    refused = refusal(read_files, tmp_path, f"{URL}\n{line}\n")
    assert refused.startswith("list, line 2: ")
    assert said in refused


def test_a_heading_is_no_file(tmp_path):
    assert "line 1: this is a heading" in refusal(read_files, tmp_path, f"File\n{URL}\n")


def test_odd_names_are_still_files(tmp_path):
    (tmp_path / "a.dat 2").touch()
    names = ["file", "my data/run 1", "Run 5: a.root", "total 3.dat", "[a].root", "a,b.root", "run:1", "{x}"]
    names += ["a.root (1)", "v1.a 2.root", "-", "it's", "\u00e9.root", "ERROR 1.log", f"{tmp_path}/a.dat 2"]
    (tmp_path / "list").write_text("\n".join([*names, '"total 48"']))
    assert [member["file"] for _, member in read_files(tmp_path / "list")] == [*names, "total 48"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("+---+---+\n| a | b |\n", "line 1: this is the rule"),
        ("a | b\n--- | ---\nx | y\n", "line 2: this is the rule"),
        ("name  site\n----  ----\nx  y\n", "line 2: this is the rule"),
        ("name\nx\nTotal files : 1\n", "line 3: this is a total"),
        ("name\nx\n(1 row)\n", "line 3: this is a total"),
        ("name,n\nx,1\ny,2\nTotal,3\n", "line 4: this row looks like the total"),
        ("mass,n\n1,1\n2,2\nSum,\n", "line 4: this row looks like the total"),
    ],
)
def test_a_line_that_is_no_row_is_refused_by_its_number(tmp_path, text, said):
    assert said in refusal(read_table, tmp_path, text)


def test_odd_rows_are_still_rows(tmp_path):
    (tmp_path / "list").write_text("kind,n\nelastic,1\n-,2\n[a],4\ntotal,3\n")
    assert len(read_table(tmp_path / "list")) == 4


@pytest.mark.parametrize("name", ["/alice/data/AO2D.root", "/Muon/Run2022C-v1/NANOAOD", "user.me:a.root"])
def test_a_logical_name_gets_a_note(name):
    assert name in logical_names([URL, "/cvmfs/a", "a/b", name])[0]


@pytest.mark.parametrize(
    "text",
    [
        "https://me:{}@example.org/a",
        "https://example.org/a?token={}&b=1",
        "https://example.org/a?b=1&X-Amz-Signature={}",
        "--password={} -v",
        '{{"cell": "API_TOKEN={}", "b": 1}}',
        "Authorization: Bearer {}",
    ],
)
def test_a_credential_is_masked_and_nothing_else(text):
    assert mask(text.format("s3cr3t")) == text.format("[redacted]")


def test_paths_are_not_masked():
    paths = (
        f"{URL}?svcClass=disk signature=4top/a /a/token=1/keyJetsAndLeptons.root me@example.org {'a' * 150}"
    )
    assert mask(paths) == paths


def test_a_credential_in_a_cell_is_never_printed(project):
    cell = "https://me:s3cr3t@example.org/a"
    project.write("list", f"n,url\n1,{cell}\n1,{cell}\n")
    command = '["sh", "-c", "echo {url} > out"]'
    minimal(project, 'table = "list"', count="", command=command)
    ran = project("run")
    assert (project.folder / "store/ev0.out").read_text() == f"{cell}\n"
    table, rows = project("export"), project("export", "--json")
    assert "me:[redacted]@example.org" in table.stdout
    assert "s3cr3t" not in "".join(ended.stdout + ended.stderr for ended in (ran, table, rows))
