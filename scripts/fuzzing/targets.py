"""The parsers to fuzz. To add one, give it a line in TARGETS."""

import json
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign import lists
from srmflow.campaign.fileset import read_fileset
from srmflow.campaign.importing.convert import convert
from srmflow.campaign.load import load_campaign
from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest import history, names, record
from srmflow.storage.classify import Trouble
from srmflow.storage.webdav import propfind

_TESTS = Path(__file__).parents[2] / "tests"
_SAMPLES = _TESTS / "campaign/importing/samples"
_URL = "root://se.example.org:1094//store/a.root"


class Target(NamedTuple):
    read: Callable[[Path], object]
    seeds: Callable[[], list[bytes]]
    """Good files, to be spoiled."""
    refusal: type[Exception] = UsageError


def _given(*texts: str) -> Callable[[], list[bytes]]:
    return lambda: [text.encode() for text in texts]


def _conversion(file: Path) -> None:
    """What it writes must be TOML, and load or be refused."""
    campaign = file.with_name("srmflow.toml")
    file.with_name("report.sh").touch(0o755)
    for path, text in convert(file, campaign, None).files.items():
        path.write_text(text, encoding="utf-8")
    tomllib.loads(campaign.read_text(encoding="utf-8"))
    load_campaign(campaign)


def _submit_files() -> list[bytes]:
    forms = (_SAMPLES / "forms.txt").read_bytes().split(b"\n== ")[1:]
    return [b"executable = report.sh\n#" + form for form in forms] + [(_SAMPLES / "hydro.sub").read_bytes()]


def _stored() -> list[Path]:
    return sorted(_TESTS.glob("stored/*/store/_srmflow/**/*~*"))


def _manifest_names(file: Path) -> None:
    listed = {name: len(name) for name in file.read_text(errors="replace").split("\n")}
    for leaf, entries in history.by_leaf(listed).items():
        found = history.history_of(names.task_at("_srmflow/events/_0", leaf), entries)
        for name in found.records:
            name.parts()
            found.gone(name, history.DROPPED)
    for path in listed:
        names.debris(path)


def _record(file: Path) -> None:
    data = file.read_bytes()
    name = names.parse("0~1~0~0~0~0~0~0~0")._replace(token=names.digest(data.decode(errors="replace")))
    record.decode(name, data, _URL)


def _propfind(file: Path) -> None:
    data = file.read_bytes()
    chunks = [data[start : start + 100] for start in range(0, len(data), 100)]
    with suppress(Trouble):
        propfind.entry(chunks)
    propfind.listing(chunks, "davs://se.example.org/d")


_ENTRY = """<D:response><D:href>{}</D:href><D:propstat><D:prop>{}
<D:getlastmodified>Fri, 01 Mar 2024 10:00:00 GMT</D:getlastmodified></D:prop>
<D:status>HTTP/1.1 200 OK</D:status></D:propstat></D:response>
"""
_LISTING = (
    '<?xml version="1.0" encoding="utf-8"?>\n<D:multistatus xmlns:D="DAV:">\n'
    + _ENTRY.format("/d/", "<D:resourcetype><D:collection/></D:resourcetype>")
    + _ENTRY.format("https://se.example.org/d/a%20b%2e", "<D:getcontentlength>12</D:getcontentlength>")
    + "</D:multistatus>"
)
_FILES = {_URL: {"object_path": "Events", "steps": [[0, 5], [5, 9]], "num_entries": 9}, "b.root": "Events"}
_FILESETS = (
    {"/tt/v1/NANO": {"files": _FILES, "metadata": {"xsec": 0.1, "sample": [True]}}},
    {"a": [f"{_URL}:Events"], "b": {"up": {"files": [{"path": _URL, "nevts": 1}], "treename": "T"}}},
)
_DIRAC = """JobName = "a_%n"; Executable = "report.sh"; Arguments = "%s %(b)s %j"; Parameters = 3;
ParameterStart = 1; ParameterFactor = 1.5; Parameters.b = {0.10, "x", y}; InputSandbox = {"report.sh"};
OutputData = {"LFN:/vo/o_%s.root"}; OutputSandbox = {"std.out", "*.log"}; ExecutionEnvironment = {"A=b%20c"};
"""

TARGETS = {
    "list": Target(
        lambda file: lists.with_notes(file, lists.read_files(file), keep_repeats=False),
        _given(
            f'{_URL} # good\n"data/b 1.root",\n/c\nsrm://[::1]:1/s?SFN=/a%20b\n',
            "+---+\n| a | 1 |\nTotal : 2",
        ),
    ),
    "table": Target(
        lambda file: lists.with_notes(file, lists.read_table(file), keep_repeats=False),
        _given(
            'a,B c\n0.10,"x, y"\n2,https://me:pw@example.org?token=1\n', "sep=;\nm;n\na;1\nb;2\ntotal;4\n"
        ),
    ),
    "fileset": Target(read_fileset, _given(*(json.dumps(one, indent=1) for one in _FILESETS))),
    "submit": Target(_conversion, _submit_files),
    "jdl": Target(_conversion, lambda: [(_SAMPLES / "scan.jdl").read_bytes(), _DIRAC.encode()]),
    "names": Target(_manifest_names, lambda: ["\n".join(path.name for path in _stored()).encode()]),
    "record": Target(_record, lambda: list(filter(None, map(Path.read_bytes, _stored()))), SrmflowError),
    "webdav": Target(_propfind, _given(_LISTING), Trouble),
}
