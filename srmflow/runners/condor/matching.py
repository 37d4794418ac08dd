"""Says why no machine takes a job, from the job's ad and those of the pool's slots."""

from collections import Counter
from collections.abc import Sequence

from classad2 import ClassAd, ExprTree

from srmflow.campaign.clauses import clauses
from srmflow.errors import first_few
from srmflow.runners.condor import ads
from srmflow.runners.condor.tools import DEFAULT_SCHEDD, Schedd

_DIVISIBLE = {
    "Cpus": "TotalSlotCpus",
    "Memory": "TotalSlotMemory",
    "Disk": "TotalSlotDisk",
    "GPUs": "TotalSlotGPUs",
}
_VALUES_SHOWN = 5


def explain_idle(job_id: str, schedd: Schedd = DEFAULT_SCHEDD) -> list[str]:
    """What keeps a job, queued or just removed, off every machine. Nothing, if it only waits its turn.

    Raises SchedulerError.
    """
    job = ads.job_ad(job_id, schedd)
    if job is None:
        return []
    wanted = _outside(job, str(job.lookup("Requirements")))
    return explain(job, ads.slot_ads({"Machine", "Requirements", *wanted, *_DIVISIBLE, *_DIVISIBLE.values()}))


def explain(job: ClassAd, slots: Sequence[ClassAd]) -> list[str]:
    if not slots:
        return ["The pool shows no machines."]
    slots = [_unused(slot) for slot in slots]
    fits = {clause: _fitting(clause, job, slots) for clause in clauses(str(job.lookup("Requirements")))}
    if hopeless := [clause for clause, fitting in fits.items() if not fitting]:
        return [f"No machine matches `{clause}`{_values(clause, job, slots)}." for clause in hopeless]
    left = set(range(len(slots)))
    for clause, fitting in fits.items():
        if not left & fitting:
            values = _values(clause, job, [slots[index] for index in left])
            return [f"Of the machines that match the clauses before it, none matches `{clause}`{values}."]
        left &= fitting
    if any(_fitting("Requirements", slots[index], [job]) for index in left):
        return []
    return [
        "The machines that match the job refuse it. Their START policy is for the pool's admins to explain."
    ]


def _unused(slot: ClassAd) -> ClassAd:
    """The slot as it is without jobs. A partitionable one advertises only what they leave over."""
    for left, total in _DIVISIBLE.items():
        if total in slot:
            slot[left] = slot[total]
    return slot


def _fitting(clause: str, own: ClassAd, others: Sequence[ClassAd]) -> set[int]:
    """The indices of the ads that meet the clause.

    HTCondor looks a bare name up in the other ad too. The bindings do not, so it is copied over.
    """
    expression, scope, found = ExprTree(clause), ClassAd(str(own)), set()
    bare = [name for name in _outside(own, clause) if name not in own]
    for index, other in enumerate(others):
        scope.update({name: ExprTree(name).simplify(other) for name in bare})
        if str(expression.simplify(scope, other)) == "true":
            found.add(index)
    return found


def _outside(own: ClassAd, expression: str) -> list[str]:
    """The attributes that an expression wants from the other ad."""
    return sorted({name.rpartition(".")[2] for name in own.externalRefs(ExprTree(expression))} - {""})


def _values(clause: str, job: ClassAd, slots: Sequence[ClassAd]) -> str:
    own = filter(None, job.internalRefs(ExprTree(clause)))  # where there is none, the bindings give [""]
    asked = [f"the job has {name} = {ExprTree(name).simplify(job)}" for name in own]
    offered = [f"the pool offers {name} = {_offers(name, slots)}" for name in _outside(job, clause)]
    return ": " + "; ".join(asked + offered) if asked or offered else ""


def _offers(name: str, slots: Sequence[ClassAd]) -> str:
    """Each value with the number of its machines: the largest numbers, or the commonest of other values."""
    pairs = {(str(ExprTree(name).simplify(slot)), slot.get("Machine")) for slot in slots}
    counts = Counter(value for value, _ in sorted(pairs))
    values = [value for value, _ in counts.most_common()]
    if all(value.isdecimal() for value in values):
        values.sort(key=int, reverse=True)
    machines = {value: "1 machine" if counts[value] == 1 else f"{counts[value]} machines" for value in values}
    return first_few([f"{value} ({machines[value]})" for value in values], _VALUES_SHOWN)
