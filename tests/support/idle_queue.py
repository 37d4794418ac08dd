"""A queue that runs nothing by itself, for tests of what the driver of Slurm and PBS decides."""

import time
from dataclasses import replace

from support.campaigns import minimal, plan

from srmflow.runners import journal, rounds
from srmflow.runners.batch import slurm, steward
from srmflow.runners.batch.queue import BatchJob, SiteLimits, SubmitRefused
from srmflow.runners.batch.runner import SlurmRunner
from srmflow.worker.result import write_results


class Site:
    """Its `jobs` are changed by the test, which also writes what a job would."""

    def __init__(self, project):
        self.project, self.jobs, self.requests, self.history, self.limit = project, [], [], {}, 10**6
        site = self

        class Queue(slurm.Slurm):
            def limits(self, options):
                return SiteLimits(memory_mb=5000, machines=3)

            def time_limits(self):
                return []

            def dry_run(self, request):
                pass

            def submit(self, request):
                if len(site.jobs) + request.count > site.limit:
                    raise SubmitRefused("jobs", "too many")
                site.requests.append(request)
                name = str(len(site.requests))
                ids = [f"{name}_{index}" for index in range(request.count)] if request.count > 1 else [name]
                site.jobs += [
                    BatchJob(one, name, request.name, index, "idle") for index, one in enumerate(ids)
                ]
                return name

            def poll(self):
                return list(site.jobs)

            def cancel(self, ids):
                site.jobs = [job for job in site.jobs if job.id not in ids and job.array_id not in ids]

            def endings(self, ids):
                return site.history

        self.runner = SlurmRunner()
        self.runner.queue = Queue

    def submit(self, toml="", count=1):
        minimal(self.project, toml, count=count)
        self.folder = rounds.submit(self.runner, plan(self.project)).folder

    @property
    def work(self):
        return [job for job in self.jobs if job.name[-1].isdecimal()]

    @property
    def last_array(self):
        return [request for request in self.requests if request.name[-1].isdecimal()][-1]

    def line(self, job):
        return (
            (self.folder / f"arrays/{job.name.rpartition('.')[2]}/jobs").read_text().splitlines()[job.index]
        )

    def end(self, job, *results, status=None, said="", ending=None):
        """With an `ending`, the queue still knows the job."""
        array = self.folder / "arrays" / job.name.rpartition(".")[2]
        (array / f"{job.index}.start").write_text(f"n1 {time.time():.0f}\n")
        (array / f"out-{job.index}").write_text(said)
        write_results(array / f"{job.index}.json", results)
        if status is not None:
            (array / f"{job.index}.exit").write_text(f"{status}\n")
        self.jobs.remove(job)
        if ending is not None:
            self.jobs.append(replace(job, state="ended", ending=ending, name=job.name))

    def turn(self):
        steward.take_turn(self.runner, self.folder, "steward")
        self.jobs = [job for job in self.jobs if job.state != "ended"]
        return [one.cause or one.status for one in journal.read_journal(self.folder)]
