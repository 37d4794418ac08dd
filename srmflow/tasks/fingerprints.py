"""All that a task's result depends on, worked out alike by the planner and the worker.

`Group.code` covers what the campaign file says, `Stamps` the declared inputs, and the basis the rest.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from srmflow.manifest import names
from srmflow.manifest.formats import CURRENT, Format, format_of
from srmflow.manifest.names import NONE, RecordName
from srmflow.manifest.record import fingerprint_of
from srmflow.storage.store import Store
from srmflow.tasks.acceptances import BASIS, CODE, INPUTS, Acceptances, Change
from srmflow.tasks.format_1 import OldBasis
from srmflow.tasks.members import key, key_in_format_2, masked
from srmflow.tasks.series import Task
from srmflow.tasks.stamps import Stamps
from srmflow.tasks.workflow import Workflow


def has_code_of(task: Task, name: RecordName) -> bool:
    return name.code == task.group.code_in(name.format)


def identity(name: RecordName, paths: Sequence[str] | None = None) -> str:
    """A digest of the content of a record's outputs at `paths`, or of all. Format 1 has only a token."""
    if (parts := name.parts()) is None:
        return name.contents or name.token
    held = parts.values() if paths is None else (parts.get(names.key(path), "") for path in paths)
    return "".join(sorted(held))


class Fingerprints:
    def __init__(self, store: Store, workflow: Workflow) -> None:
        self._workflow = workflow
        self.stamps = Stamps(store, workflow)
        self.acceptances = Acceptances(store)
        self._old = OldBasis(store, workflow)

    def basis(
        self, task: Task, parents: Sequence[Task], records: Mapping[str, RecordName], rules: Format = CURRENT
    ) -> str:
        """The fingerprint of the task's values, its entries of a list, and its `parents`' `records`."""
        workflow, group, fields = self._workflow, task.group, task.series.fields
        if rules.masks_values and fields:
            fields = masked(fields)
        key_of = key if rules.masks_values else key_in_format_2
        lines = [
            repr((name, fields[name]))
            for name in group.mentions
            if name in fields.keys() - task.series.values
        ]
        lines += [repr(key_of(member)) for member in workflow.listed(task)]
        lines += [feed.identity if feed else "" for feed in workflow.feeds(task)]
        if rules.knows_transferred and task.series.prefix in workflow.spec.transferred:
            lines.append(workflow.spec.transferred[task.series.prefix].get(task.id, ""))
        for series in {parent.series.prefix: parent.series for parent in parents}.values():
            # The command sees its parents' outputs by name and in order, or by path if they are not staged.
            lines.append(repr([(out.name, group.stage or out.to) for out in series.used_by(group)]))
        for parent in parents:
            paths = [output.to for output in workflow.used(task, parent)] if group.use else None
            lines.append(f"{parent.id} {identity(records[parent.id], paths)}")
        return names.digest("\n".join(lines)) if lines else NONE

    def is_current(
        self, task: Task, name: RecordName, parents: Sequence[Task] | None, records: Mapping[str, RecordName]
    ) -> bool:
        """Whether today's campaign would make this record. Without `parents`, the basis is not compared."""
        return has_code_of(task, name) and not self.changes(task, name, parents, records)

    def changes(
        self, task: Task, name: RecordName, parents: Sequence[Task] | None, records: Mapping[str, RecordName]
    ) -> list[Change]:
        """The ways in which a record is not current."""
        found = [] if has_code_of(task, name) else [Change(CODE, name.code, task.group.code)]
        knows_contents = format_of(name).knows_contents
        if knows_contents and not self.stamps.match(task, name):
            found.append(Change(INPUTS, name.inputs, fingerprint_of(self.stamps.of(task))))
        if parents is not None:
            if knows_contents:
                basis = self.basis(task, parents, records, format_of(name))
            else:
                basis = self._old.of(task, [records[parent.id].token for parent in parents])
            if name.basis.removeprefix(names.ADOPTED) != basis:
                found.append(Change(BASIS, name.basis, basis))
        return found

    def is_as_good_as_todays(self, task: Task, name: RecordName) -> bool:
        """Whether the record's code and declared inputs are today's, or were accepted."""
        return all(self.acceptances.of(task, name, one) for one in self.changes(task, name, None, {}))

    def was_adopted_without_parents(self, task: Task, name: RecordName) -> bool:
        return name.is_adopted and name.basis == names.ADOPTED + self.basis(task, [], {})
