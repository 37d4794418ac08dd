"""The keys of the campaign file and their types. The published JSON Schema is made from these."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MAX_TASKS = 2_000_000

Name = Annotated[str, Meta(min_length=1)]
Arguments = Annotated[list[str | int | float], Meta(min_length=1, description="A program and its arguments")]
Duration = Annotated[int | float | str, Meta(description='Seconds, or a time such as "70h"')]
Size = Annotated[int | float | str, Meta(description='A size with its unit, such as "2GB"')]
Positive = Annotated[int, Meta(ge=1)]
Scalar = str | int | float | bool
Condor = Annotated[
    dict[str, Scalar | list[Scalar]], Meta(description="Submit commands; a list is per attempt")
]
Options = Annotated[
    dict[str, Scalar | list[Scalar]], Meta(description="Options of sbatch or qsub; a list is per attempt")
]


class Table(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class OutputTable(Table, kw_only=True):
    to: Name
    optional: bool = False
    allow_empty: bool = False
    temp: Annotated[bool, Meta(description="Deleted once all the tasks that use it are done")] = False


class UpstreamTable(Table, kw_only=True):
    """Files that Rucio or another campaign names: give one of rucio, campaign and storage."""

    rucio: Annotated[Name | list[Name], Meta(description="A dataset or container, as scope:name")] = []
    rses: Annotated[str, Meta(description="Rucio's expression for the storages to read from")] = ""
    campaign: str = ""
    storage: str = ""
    tasks: Name | list[Name] = []
    name: Annotated[Name | list[Name], Meta(description="Globs for the outputs' names or paths")] = []


class EnvironmentTable(Table, kw_only=True):
    """What the commands run in."""

    vars: dict[str, Scalar] = {}
    modules: Annotated[list[Name], Meta(description="For `module load`, before `setup`")] | None = None
    setup: Annotated[str, Meta(description="A script that bash sources before the command")] | None = None
    archive: Annotated[str, Meta(description="A folder, tar or zip, for $SRMFLOW_SOFTWARE")] | None = None
    container: Annotated[str, Meta(description="A folder, a .sif file or an Apptainer URL")] | None = None


class CheckpointTable(Table, kw_only=True):
    files: Annotated[list[Name], Meta(min_length=1, description="Files, folders and patterns to save")]
    exit_code: Annotated[int, Meta(ge=1, le=255)] = 85
    limit: Positive = 1000
    requeue_after: Duration | None = None


class ResourcesTable(Table, kw_only=True):
    """What one job needs, on every scheduler."""

    cpus: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    memory: Size | None = None
    disk: Size | None = None
    gpus: Annotated[int, Meta(ge=0, le=1000)] | None = None


class MetricsTable(Table, kw_only=True):
    file: Name
    mean: Annotated[list[Name], Meta(description="Metrics to average over tasks; the others are summed")] = []


Outputs = Annotated[
    dict[str, Name | OutputTable],
    Meta(min_length=1, description="Name in the job's folder = path under storage"),
]


class GroupTable(Table, kw_only=True):
    command: Arguments = []
    outputs: Outputs = {}
    after: list[str] = []
    use: Annotated[list[str], Meta(description="The parents' outputs to stage; default all")] = []
    inputs: Annotated[
        dict[str, Name | Annotated[list[Name], Meta(min_length=1)]],
        Meta(description="Name in the job's folder = path under storage, a URL, or a list of mirrors"),
    ] = {}
    ship: Annotated[
        list[Name] | dict[str, Name],
        Meta(description="Local files, copied at plan time; a table names each in the job's folder"),
    ] = []
    validate: Arguments | None = None
    stdout: str = ""
    stderr: str = ""
    stage: Annotated[bool, Meta(description="false lists URLs in {inputs} and copies nothing")] = True
    retries: Annotated[int, Meta(ge=0, le=100)] | None = None
    max_runtime: Duration | None = None
    max_idle: Duration | None = None
    max_jobs: Positive | None = None
    max_growth: Annotated[float, Meta(ge=1, le=1000)] | None = None
    bundle: Annotated[int, Meta(ge=1, le=1000, description="Tasks in one job")] | None = None
    resources: ResourcesTable = field(default_factory=ResourcesTable)
    condor: Condor = {}
    slurm: Options = {}
    pbs: Options = {}
    environment: EnvironmentTable = field(default_factory=EnvironmentTable)
    checkpoint: CheckpointTable | None = None
    metrics: (
        Annotated[str, Meta(description="A JSON file of numbers that the command writes")] | MetricsTable
    ) = ""


class UntilTable(Table, kw_only=True):
    """Add events in rounds, until the standard error of a metric's mean is small enough."""

    metric: Name
    error: Annotated[int | float | str, Meta(description='A number, or a share of the mean such as "1%"')]
    start: Annotated[int, Meta(ge=2, description="Events in the first round")] = 100


Matrix = dict[str, Annotated[list[str | int | float], Meta(min_length=1)]]
Values = Annotated[dict[str, Scalar], Meta(description="Placeholders that are no part of an id")]


class EventsTable(GroupTable, kw_only=True):
    """The simulation: give one of count, files, table and fileset, or samples."""

    count: Annotated[int, Meta(ge=1, le=MAX_TASKS)] | None = None
    files: (
        Annotated[str, Meta(description="A file that lists input files, one a line")] | UpstreamTable | None
    ) = None
    table: Annotated[str, Meta(description="A CSV file of parameters, with a header")] | None = None
    fileset: Annotated[str, Meta(description="A coffea fileset, which makes the samples")] | None = None
    per_job: Annotated[int, Meta(ge=1, description="Lines of files or table in one event")] = 1
    first: Annotated[int, Meta(ge=0, le=10**15)] = 0
    seed_base: Annotated[int, Meta(ge=0, description="Default: one made from the name")] | None = None
    matrix: Matrix = {}
    values: Values = {}
    until: UntilTable | None = None


class SampleTable(EventsTable, kw_only=True):
    """One sample. What it does not set comes from [events]."""

    seeds_of: Annotated[str, Meta(description="The sample whose events and seeds it repeats")] = ""


class StepTable(GroupTable, kw_only=True):
    """An analysis step."""

    command: Arguments
    outputs: Outputs
    after: list[str]
    per: Annotated[list[str], Meta(description='Matrix keys that split the step, and "event"')] | None = None
    min_complete: Annotated[int | str, Meta(description='A count, or a share such as "95%"')] = "100%"
    batch: Annotated[int, Meta(ge=2)] | None = None
    merge: Arguments | None = None
    matrix: Matrix = {}
    values: Values = {}


class SubmitTable(Table, kw_only=True):
    scheduler: Literal["htcondor", "slurm", "pbs"] | None = None
    command: str = ""
    """A site's wrapper for condor_submit, sbatch or qsub."""
    state_dir: Name = ".srmflow"
    breaker: Annotated[int, Meta(ge=0)] = 20
    """Failures in a row, all of one cause, after which no more jobs start. 0 turns that off."""
    schedd: Annotated[str, Meta(pattern=r"^(\w[\w.@-]*)?$", description="The scheduler's name")] = ""
    on_end: Arguments | None = None
    scratch: Annotated[str, Meta(description="On Slurm and PBS, where the nodes make the tasks' folders")] = (
        ""
    )
    steward: Annotated[
        dict[str, Scalar], Meta(description="Options for the job that follows the others")
    ] = {}


class TransferTable(Table, kw_only=True):
    connections: Annotated[int, Meta(ge=1, le=256)] | None = None
    streams: Annotated[int, Meta(ge=1, le=64)] | None = None
    timeout: Duration | None = None
    patience: Duration | None = None
    starts_per_second: Annotated[float, Meta(gt=0)] | None = None
    verify: Literal["checksum", "size"] | None = None
    client: Literal["auto", "gfal2", "native"] | None = None
    gfal2_python: str | None = None
    gfal2_setup: str | None = None


class CampaignTable(Table, kw_only=True):
    """A srmflow campaign."""

    name: Name
    storage: Annotated[str, Meta(min_length=1, description="A grid URL or a folder")]
    manifest: Annotated[str, Meta(min_length=1, description="Another place for the records")] | None = None
    fallback: (
        Annotated[
            str, Meta(min_length=1, description="Where a job parks a result that `storage` will not take")
        ]
        | None
    ) = None
    renamed_from: Annotated[str, Meta(description="The name under which the storage knows it")] = ""
    describe: (
        Annotated[bool, Meta(description="true shares this file and its scripts on the storage")] | None
    ) = None
    events: EventsTable = field(default_factory=EventsTable)
    samples: dict[str, SampleTable] = {}
    steps: dict[str, StepTable] = {}
    resources: ResourcesTable = field(default_factory=ResourcesTable)
    condor: Condor = {}
    slurm: Options = {}
    pbs: Options = {}
    environment: EnvironmentTable = field(default_factory=EnvironmentTable)
    submit: SubmitTable = field(default_factory=SubmitTable)
    transfer: TransferTable = field(default_factory=TransferTable)
