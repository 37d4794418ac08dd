"""Fills the template. Its size grows by a byte an event, and no more."""

import base64
import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from srmflow.campaign.model import Campaign, Policy
from srmflow.monitoring import progress
from srmflow.monitoring.advice import advise
from srmflow.monitoring.budget import budget
from srmflow.monitoring.diagnosis import Diagnosis
from srmflow.monitoring.failures import BLAME, Failures
from srmflow.monitoring.falling_errors import FallingError
from srmflow.monitoring.task_states import Row
from srmflow.monitoring.usage import StepUsage
from srmflow.render import costs, explanation, overview, text
from srmflow.render.page import charts, graph, maps
from srmflow.results.figures import Figure
from srmflow.results.versions import CodeVersion
from srmflow.tasks.durations import duration
from srmflow.tasks.partial import Partial
from srmflow.version import __version__

_PACKAGE = "srmflow.render.page"
_HOSTS = 12
_ROWS = 12
"""A longer table is summed by step, so that the figures stay near the top."""
_FEW = 10
"""A chart of fewer values says nothing."""
_SMALL_TRANSFER = 10_000_000
"""Below so many bytes, a rate only measures the wait for the server's answers."""


class Findings(NamedTuple):
    """What the storage holds for a reader who wants the results."""

    figures: Sequence[Figure] = ()
    has_more_figures: bool = False
    errors: Sequence[FallingError] = ()
    partial: Mapping[str, Partial] = {}
    versions: Sequence[CodeVersion] = ()
    exclusions: Mapping[str, Sequence[str]] = {}
    """Tasks by their reason."""


class HostTable(NamedTuple):
    """Failed attempts."""

    causes: list[str]
    rows: list[tuple[str, list[int]]]
    most: int
    hidden: int


def render(campaign: Campaign, found: Diagnosis, findings: Findings, file: Path, clock: float) -> str:
    now = found.status
    rows = [_stale_apart(row) for row in now.rows]
    steps = {row.step: row.counts for row in progress.at_most(0, rows)}
    whole = progress.total(rows)
    script, style = (files(_PACKAGE).joinpath(name).read_text("utf-8") for name in ("map.js", "style.css"))
    event_maps = maps.event_maps(now)
    context = {
        "spec": now.workflow.spec,
        "made": f"{time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(clock))} by srmflow {__version__}",
        "headline": overview.headline(whole) + (f", {whole['stale']:,} stale" if whole["stale"] else ""),
        "findings": findings,
        "graph": graph.step_graph(now.workflow.spec, steps),
        "errors": [(one, charts.falling(one.errors, one.aim)) for one in findings.errors],
        "whole": whole,
        "short_table": overview.table(now, progress.at_most(_ROWS, rows)),
        "table": overview.table(now, rows),
        "metrics": overview.metrics_table(now),
        "warnings": now.warnings,
        "notes": [*overview.notes(now, clock)],
        "budget": budget(campaign, now, clock),
        "maps": event_maps if any(one.counts.keys() != {"done"} for one in event_maps) else [],
        "timeline": _timeline(found),
        "found": found,
        "failures": explanation.standing(found.failures),
        "hosts": _by_host(found.failures),
        "steps": [_resources(step, campaign.policies[step.step]) for step in now.usages],
        "file": file,
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return text.plain(_environment().get_template("page.html.j2").render(context))


def _stale_apart(row: Row) -> Row:
    """On the page a stale task does not count as done, since its reader may see nothing else."""
    return row._replace(counts=row.counts - Counter(done=row.counts["stale"]))


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "counted": text.count, "some": text.some}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["day"] = lambda moment: time.strftime("%Y-%m-%d", time.gmtime(moment))
    environment.globals |= {
        "BOX": {"width": graph.WIDTH, "height": graph.HEIGHT},
        "FEW": _FEW,
        "ROWS": _ROWS,
        "costs": costs,
        "explanation": explanation,
        "BLAME": BLAME,
        "SHADES": maps.SHADES,
    }
    return environment


def _timeline(found: Diagnosis) -> charts.Curves | None:
    done = [(usage.ended, usage.weight) for step in found.status.usages for usage in step.usages]
    failed = [(ended, 1.0) for group in found.failures for ended in group.times if ended]
    return charts.timeline({"done": done, "failed": failed}) if len(done) + len(failed) >= _FEW else None


def _by_host(failures: Sequence[Failures]) -> HostTable:
    cells: Counter[tuple[str, str]] = Counter()
    hosts: Counter[str] = Counter()
    for group in failures:
        cells.update({(host, group.example.cause): n for host, n in group.hosts.items()})
        hosts.update(group.hosts)
    causes = list(dict.fromkeys(cause for (_, cause), _ in cells.most_common()))
    rows = [(host, [cells[host, cause] for cause in causes]) for host, _ in hosts.most_common(_HOSTS)]
    return HostTable(causes, rows, max(cells.values(), default=1), len(hosts) - len(rows))


def _resources(step: StepUsage, policy: Policy) -> dict[str, object]:
    usages = step.usages
    rates = [(one.rate, 1) for one in usages if one.rate and one.moved >= _SMALL_TRANSFER]
    sizes = {"request_memory": policy.resources.memory_mb, "request_disk": policy.resources.disk_mb}
    asked = {key: f"{size}MB" for key, size in sizes.items() if size}
    asked |= {key.lower(): str(value) for key, value in policy.condor.items()}
    return {
        "usage": step,
        "histograms": {
            "Run time": charts.histogram([(one.seconds, one.weight) for one in usages], charts.SECONDS),
            "Peak memory": charts.histogram([(one.memory, one.weight) for one in usages], charts.MEMORY),
            "Transfer rate": charts.histogram(rates, charts.RATE),
        },
        "advice": advise(step.table, usages) if usages else None,
        "asked": asked | {"max_runtime": duration(policy.max_runtime)},
    }
