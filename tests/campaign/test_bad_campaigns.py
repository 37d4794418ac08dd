"""A bad campaign names its key and the fix, and nothing is written."""

import pytest
from support.campaigns import load, minimal

from srmflow.errors import UsageError

MATRIX = '[events.matrix]\nwindow = ["a", "b"]\n'


def step(more="", name="sum", after='["events"]', to="sum.out"):
    return f'[steps.{name}]\nafter = {after}\ncommand = ["true"]\noutputs = {{ out = "{to}" }}\n{more}\n'


def case(name, /, *expected, more="", **replacements):
    return pytest.param(more, replacements, expected, id=name)


def to(path):
    return f'{{ out = "{path}" }}'


COMMON = [
    case("unknown key", "events.retrys: unknown key", "Did you mean retries?", more="retrys = 2"),
    case("placeholder", "events.command", "{evnt}", "Did you mean {event}?", command='["echo", "{evnt}"]'),
    case("one path", 'events.outputs."out"', "events/0 and events/1", "Put {event}", outputs=to("all.out")),
    case(
        "cycle",
        ".after: the steps form a cycle",
        "Take one out",
        more=step(name="a", after='["b"]') + step(name="b", after='["a"]', to="b"),
    ),
    case(
        "missing script", "events.ship: gone.sh does not exist", "which starts at", more='ship = ["gone.sh"]'
    ),
    case(
        "leaves the root", 'events.outputs."out"', "leaves its root", "without `..`", outputs=to("../{event}")
    ),
]
KEYS = [
    case("camel case", "Write `transfer_input_files`", more='condor.TransferInputFiles = "a"'),
    case("output is input", "ev0.out is an input", more='inputs = { old = "ev{event}.out" }'),
    case("output in input", "ic is an input", more='inputs = { "ic/" = "ic/" }', outputs=to("ic/{event}")),
    case(
        "step over input",
        'steps.sum.outputs."out": eos is an input',
        more='inputs = { eos = "eos" }\n' + step(to="eos"),
    ),
    case("not TOML", "not valid TOML", "line 5", count="3 4"),
    case("curly quotes", "not valid TOML", "straight quotes", name="\u201ctest\u201d"),
    case("huge integer", "not valid TOML", count="9" * 5000),
    case("no name", "name: this key is required", name=""),
    case("name", "name: 'a b'", "Use letters", name='"a b"'),
    case("no count", "events.count", "count = 100", count=""),
    case("count as text", "events.count: expected a whole number", "without quotes", count='"3"'),
    case("count of 0", "events.count", ">= 1", count="0"),
    case("two sources", "events.files: give exactly one", more='files = "list"'),
    case("per_job", "events.per_job", "use `bundle`", more="per_job = 2"),
    case("unknown table", "step: unknown key", "Did you mean steps?", more="[step.a]"),
    case("step key", "steps.sum.uses: unknown key", "Did you mean use?", more=step('uses = ["out"]')),
    case("submit key", "submit.statedir", "Did you mean state_dir?", more='[submit]\nstatedir = "x"'),
    case("wrong table", "events.batch: unknown key", "belongs under [steps.NAME]", more="batch = 2"),
    case("below a table", "events.storage", "above the first table", more='storage = "x"'),
    case("list of outputs", "events.outputs: expected a table", '"name" = "value"', outputs='["out"]'),
    case("upper case", "events.Ship", "Did you mean ship?", more="Ship = []"),
    case("ship as text", "events.ship: expected a list", '["a"]', more='ship = "run.sh"'),
    case("dotted output", 'events.outputs."out".dat', "needs quotes", outputs='{ out.dat = "{event}" }'),
    case("dotted input", "events.inputs", "needs quotes", more='inputs = { eos.dat = "x" }'),
    case("no outputs", "events.outputs", "length >= 1", outputs="{}"),
    case("duration", "events.max_runtime: '3 weeks'", '"70h"', more='max_runtime = "3 weeks"'),
    case("timeout", "transfer.timeout", '"70h"', more="[transfer]\ntimeout = 0"),
    case("executable", "condor.executable", "`command`", more='[condor]\nexecutable = "x"'),
    case("queue", "events.condor.queue", "`count`", more="condor = { queue = 5 }"),
    case("last seed", "events.seed_base", "Lower seed_base", more="seed_base = 2147483645"),
]
COMMANDS = [
    case("command as text", "events.command: expected a list", '"./run.sh"', command='"./run.sh 1"'),
    case("one string", "events.command", "its own string", command='["./run.sh {event}"]'),
    case("empty program", "events.command", "name is empty", command='[""]'),
    case("absent program", "./gone.sh would not be in", "no such file", command='["./gone.sh"]'),
    case("unshipped", "events.command", 'Add "run.sh" to `ship`', command='["./run.sh"]'),
    case("unshipped, bare", "events.command", 'Add "run.sh" to `ship`', command='["run.sh"]'),
    case("unshipped script", "events.validate", 'Add "run.sh" to `ship`', more='validate = ["sh", "run.sh"]'),
    case("absent script", "gone.py would not be in", "no such file", command='["python3", "-u", "gone.py"]'),
    case("no x bit", "not an executable", "chmod +x", more='ship = ["run.sh"]', command='["./run.sh"]'),
    case("ship all", "events.ship", "campaign's own folder", more='ship = ["."]'),
    case("shell variable", "{HOME}", "write {{ or }}", command='["sh", "-c", "echo ${HOME}"]'),
    case("lone brace", "brace without its partner", command='["echo", "{event"]'),
    case("attribute", "unknown placeholder {event.real}", command='["echo", "{event.real}"]'),
    case("format", "format of {event}", "{event:05d}", outputs=to("{event:c}")),
    case("format of text", "format of {window}", more=MATRIX, outputs=to("{window:02d}/{event}")),
    case("no inputs", "unknown placeholder {inputs}", command='["cat", "{inputs}"]'),
    case("no event", "steps.sum.outputs", "unknown placeholder {event}", more=step(to="{event}.sum")),
    case("NUL", "events.command", "NUL", command='["echo", "a\\u0000"]'),
]
PATHS = [
    case("absolute", "leaves its root", outputs=to("/store/{event}")),
    case("URL", "leaves its root", outputs=to("root://se.example.org//{event}")),
    case("local name", "leaves its root", outputs='{ "../out" = "{event}" }'),
    case("manifest", "reserved for srmflow", outputs=to("_srmflow/{event}")),
    case("long name", "longer than 200 bytes", outputs=to("x" * 200 + "{event}")),
    case("two outputs", "events.outputs", "its own path", outputs='{ a = "{event}", b = "./{event}" }'),
    case("two windows", "events/a/0 and events/b/0", "Put {window} and {event}", more=MATRIX),
    case(
        "run together",
        "events/1/10 and events/11/0 would both write 110",
        "text between them",
        more="[events.matrix]\nn = [1, 11]",
        count="11",
        outputs=to("{n}{event}"),
    ),
    case("step on event", "steps.sum.outputs", "events/1 and sum", more=step(to="ev1.out")),
    case("file as folder", "events/1 owns ev1.out", more=step(to="ev1.out/sum")),
    case("shared folder", "would both write all", outputs='{ "*.dat" = "all/" }'),
    case("inside a tree", "events/0 owns 0", outputs='{ "d/" = "{event}/", log = "{event}/log" }'),
    case("grid character", "'#'", storage='"davs://se.example.org/a"', outputs=to("#{event}")),
    case("input leaves", 'events.inputs."a"', "leaves its root", more='inputs = { a = "../a" }'),
    case("input twice", "events.inputs: two would be named a", more='inputs = { a = "x", "./a" = "y" }'),
    case("input on ship", "same name", more='ship = ["run.sh"]\ninputs = { "run.sh" = "x" }'),
    case("stdout", "events.stdout", "leaves its root", more='stdout = "/tmp/log"'),
]
STEPS = [
    case("parent", "steps.sum.after", "Did you mean events?", more=step(after='["event"]')),
    case("own parent", "cycle: sum -> sum", more=step(after='["sum"]')),
    case("named events", "cannot name a step", more=step(name="events")),
    case("use", "steps.sum.use", "Did you mean out?", more=step('use = ["outs"]')),
    case("per", "steps.sum.per", "Did you mean event?", more=step('per = ["events"]')),
    case("batch alone", "steps.sum.merge", "go together", more=step("batch = 5")),
    case("merge alone", "steps.sum.batch", "go together", more=step('merge = ["true"]')),
    case(
        "batch per event",
        "steps.sum.batch",
        "`bundle`",
        more=step('per = ["event"]\nbatch = 2\nmerge = ["a"]'),
    ),
    case("share", "steps.sum.min_complete", '"95%"', more=step('min_complete = "105%"')),
    case("fraction", "steps.sum.min_complete", '"95%"', more=step("min_complete = 0.95")),
    case("share per event", "needs all its parents", more=step('per = ["event"]\nmin_complete = 1')),
    case("matrix value", "events.matrix.w", "'0/5'", more='[events.matrix]\nw = ["0/5"]'),
    case("matrix repeat", "events.matrix.w", "twice", more='[events.matrix]\nw = [1, "1"]'),
    case("matrix key", "events.matrix.seed", "is taken", more="[events.matrix]\nseed = [1]"),
]
LIMITS = [
    case("count", "events.count", "2000000", count="10_000_000_000"),
    case("tasks", "events.count: 4,000,000 tasks", "Split", more=MATRIX, count="2_000_000"),
    case(
        "combinations",
        "events.matrix: over 2,000",
        more="[events.matrix]\n" + "\n".join(f"k{n} = [1, 2]" for n in range(64)),
    ),
    case(
        "outputs",
        "12,000,000 outputs",
        count="2_000_000",
        outputs="{ " + ", ".join(f'{name} = "{name}/{{event}}"' for name in "abcdef") + " }",
    ),
    case("steps", "steps: over 100", more="".join(step(name=f"s{n}") for n in range(101))),
    case("file size", "larger than 1 MiB", more="#" * (1 << 20)),
    case("nesting", "not valid TOML", count="[" * 100_000),
    case("endless list", "events.files", "larger than 32 MiB", count="", more='files = "/dev/zero"'),
]


@pytest.mark.parametrize(("more", "replacements", "expected"), COMMON)
@pytest.mark.parametrize("command", ["plan", "run"])
def test_the_command_exits_2_and_writes_nothing(project, command, more, replacements, expected):
    file = minimal(project, more, **replacements)
    ended = project(command, status=2)
    assert [text for text in expected if text not in ended.stderr] == [], ended.stderr
    assert not ended.stdout
    assert list(project.folder.iterdir()) == [file]


@pytest.mark.parametrize(("more", "replacements", "expected"), KEYS + COMMANDS + PATHS + STEPS + LIMITS)
def test_the_key_and_the_fix_are_named(project, more, replacements, expected):
    files = {project.write("run.sh", "echo"), minimal(project, more, **replacements)}
    with pytest.raises(UsageError) as caught:
        load(project)
    said = f"{caught.value.message}\n{caught.value.remedy}"
    assert [text for text in expected if text not in said] == [], said
    assert caught.value.remedy
    assert set(project.folder.iterdir()) == files


def test_a_file_that_cannot_be_read_is_named(project):
    assert "srmflow init" in project("plan", status=2).stderr
    (project.folder / "srmflow.toml").mkdir()
    with pytest.raises(UsageError, match="Is a directory"):
        load(project)


def test_too_much_to_ship_is_refused_before_it_is_read(project):
    with (project.folder / "huge").open("wb") as file:
        file.truncate(1 << 40)
    minimal(project, 'ship = ["huge"]')
    with pytest.raises(UsageError, match="pass 1 GiB"):
        load(project)


@pytest.mark.parametrize(
    ("more", "storage", "key"),
    [("", '"code/store"', "storage"), ('[submit]\nstate_dir = "code/state"', '"store"', "submit.state_dir")],
)
def test_a_shipped_folder_holds_nothing_that_a_run_changes(project, more, storage, key):
    project.write("code/run.sh", "echo")
    minimal(project, f'ship = ["code"]\n{more}', storage=storage)
    with pytest.raises(UsageError, match=f"{key}: it lies in code"):
        load(project)
