"""What a job does for `check --job`, in place of its task: it prints a `CheckResult` a line, as JSON."""

from __future__ import annotations

import json
import platform
import shutil
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from srmflow.errors import SrmflowError
from srmflow.storage import credentials, urls
from srmflow.storage.faults import REMEDIES, Fault
from srmflow.storage.revocation import authorities_folder
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Environment
from srmflow.tasks.workflow import Workflow
from srmflow.worker.attempt import Attempt
from srmflow.worker.environment import Launcher
from srmflow.worker.job import ship_folder
from srmflow.worker.outcome import CheckResult
from srmflow.worker.payload import Command, execute
from srmflow.worker.probe import probe
from srmflow.worker.scratch import Delivery, delivery_file
from srmflow.worker.software import Installer

_SETUP_SECONDS = 900


def report(workflow: Workflow, attempt: Attempt) -> None:
    store, task = attempt.store, workflow.task(attempt.result.task)
    python = f"{attempt.result.host} has Python {platform.python_version()} at {sys.executable}"
    found = [CheckResult("python", "ok", python), *_storage(store)]
    if task.group.environment != Environment():
        found.append(_environment(store, workflow, task))
    for outcome in found:
        print(json.dumps(asdict(outcome)), flush=True)
    attempt.skip("the machine was only tried")


def _storage(store: Store) -> Iterator[CheckResult]:
    if urls.is_local(store.root):
        if store.stat("") is None:  # or the probe would make it on the machine's own disk
            remedy = "Use grid storage, or a folder that the machines share."
            yield CheckResult("storage", "failure", f"the machine does not see {store.root}", remedy)
        else:
            yield from probe(store)
        return
    for credential in credentials.discover():
        if problem := credential.problem():
            yield CheckResult("credential", "warning", problem, REMEDIES[Fault.CREDENTIAL])
        else:
            yield CheckResult("credential", "ok", f"the {credential.kind} has arrived")
    tried = list(probe(store))
    authorities = Path(authorities_folder())
    if any(authorities.glob("*.0")):
        yield CheckResult("ca", "ok", f"there are CA certificates in {authorities}")
    elif any(outcome.status == "failure" for outcome in tried):
        remedy = 'Name a folder that the machines have: environment = "X509_CERT_DIR=..." under [condor].'
        yield CheckResult("ca", "warning", f"there is no CA certificate in {authorities}", remedy)
    yield from tried


def _environment(store: Store, workflow: Workflow, task: Task) -> CheckResult:
    """Starts a command that does nothing, as the task's own would be started."""
    group, fields = task.group, workflow.fields(task)
    wanted, folder = group.environment, Path("srmflow-work").absolute()
    check = "container" if wanted.container or wanted.image else "environment"
    try:
        shutil.copytree(ship_folder(group.key), folder)
        command = Command(["/bin/sh", "-c", ":"], folder, max_runtime=_SETUP_SECONDS)
        command = Delivery.load(Path(delivery_file(group.key))).deliver(command, 0, fields)
        ending = Launcher.install(Installer(Path.cwd()), store, wanted, fields).run(execute, command)
    except SrmflowError as error:
        return CheckResult(check, "failure", error.message, error.remedy)
    if ending.status:
        message = f"a command that does nothing did not succeed in it within {_SETUP_SECONDS} s"
        return CheckResult(check, "failure", message, "Look at it with `srmflow run`.")
    return CheckResult(check, "ok", "a command starts in it")
