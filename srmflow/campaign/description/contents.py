"""Decides what goes into a description: the outline that readers need, or the whole campaign."""

import hashlib
import json
import os
import zipfile
from collections.abc import Container, Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from srmflow.campaign import screening, shipping
from srmflow.campaign.model import Campaign
from srmflow.campaign.parse import MAX_CAMPAIGN_BYTES, read_text
from srmflow.campaign.software import sha256
from srmflow.campaign.versions.version import git_commit, version_of
from srmflow.storage.redact import is_secret
from srmflow.storage.settings import Transfer
from srmflow.tasks.members import masked
from srmflow.tasks.spec import Environment, Group, Software, Spec

MAX_BYTES = 50 << 20
"""Of lists and shipped files together. The smallest are kept first."""
OUTLINE = "outline_"
"""Starts the digest of a description that holds no command, variable or file."""
_OTHERS_READ = 0o044


class Outline:
    """All that reading results needs: the tasks, their inputs and outputs, and their fingerprints."""

    def __init__(self, campaign: Campaign) -> None:
        self._file = campaign.file
        spec = replace(campaign.spec, groups=tuple(map(_without_code, campaign.spec.groups)))
        self._model = _model(spec)
        self.digest = OUTLINE + _digest(self._model)

    def screened(self, archive: Path) -> dict[str, Any]:
        """The description's fields. It has no zip."""
        secrets = screening.secrets_in(read_text(self._file, MAX_CAMPAIGN_BYTES))
        model: dict[str, Any] = screening.screened_json(self._model, secrets)
        return model | {"file": "", "files": "", "places": {}, "left_out": {}, "software": {}}


def _without_code(group: Group) -> Group:
    return replace(
        group, command=(), validate=(), merge=(), environment=Environment(), checkpoint=None, outside=()
    )


class WholeCampaign:
    """The campaign with its file, lists and scripts.

    Its digest is quick to take. The search for credentials waits until something is to be stored.
    """

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._base = campaign, campaign.file.parent
        self._others_read = campaign.file.stat().st_mode & _OTHERS_READ
        self._model = _model(campaign.spec)
        self._text = read_text(campaign.file, MAX_CAMPAIGN_BYTES)
        self._left_out: dict[str, str] = {}
        self._roots: dict[str, Path] = {}
        shipped = (path for policy in campaign.policies.values() for path in policy.ship.values())
        for path in dict.fromkeys(Path(os.path.normpath(path)) for path in (*campaign.sources, *shipped)):
            if self._roots.setdefault(name_in_zip(path, self._base), path) != path:
                self._left_out[str(path)] = "another file has its name"
        self._software = {one.digest: Path(one.source) for one in software_of(campaign.spec.groups)}
        self._files: dict[str, tuple[Path, str]] = {}
        sizes = {(name, path): path.stat().st_size for name, path in shipping.files_of(self._roots)}
        total = 0
        for name, path in sorted(sizes, key=sizes.__getitem__):
            if (total := total + sizes[name, path]) > MAX_BYTES:
                self._left_out[name] = f"the campaign's files pass {MAX_BYTES >> 20} MiB"
            else:
                self._files[name] = path, f"{_digest(path.read_bytes())} {os.access(path, os.X_OK)}"
        self._label = _digest(sorted((name, what) for name, (_, what) in self._files.items()))
        self.digest = _digest([self._model, self._text, self._label, self._left_out])

    def screened(self, archive: Path) -> dict[str, Any]:
        """The description's fields. Writes the zip."""
        from srmflow.campaign.description import campaign_text

        left_out, named = dict(self._left_out), _secret_values(self._campaign.spec)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            for name, (path, _) in sorted(self._files.items()):
                data = path.read_bytes()
                if screening.may_hold_credential(name, data) or any(one.encode() in data for one in named):
                    left_out[name] = "it may hold a credential"
                elif self._others_read and not path.stat().st_mode & _OTHERS_READ:
                    left_out[name] = "only its owner may read it"
                else:
                    packed.write(path, name)
        text = campaign_text.relocated(self._text, "")
        secrets = screening.secrets_in(text)
        return {
            **screening.screened_json(self._model, secrets),
            "file": screening.screened_text(text, [*secrets, *named]),
            "files": f"files~{_digest([self._label, sorted(left_out)])}",
            "places": self._places(campaign_text.strings_in(text)),
            "left_out": left_out,
            "software": {digest: name_in_zip(path, self._base) for digest, path in self._software.items()},
            "versions": screening.screened_json(self._versions(left_out), [*secrets, *named]),
        }

    def _versions(self, left_out: Container[str]) -> str:
        """Each group's version, as JSON. A file that is left out has no digest, which could give it away."""
        campaign, versions = self._campaign, {}
        commit = git_commit(self._base)
        hidden = {sha256(path) for name, (path, _) in self._files.items() if name in left_out}
        for group in campaign.spec.groups:
            version = version_of(campaign, group)
            files = {name: "" if digest in hidden else digest for name, digest in version.files.items()}
            versions[group.key] = replace(version, files=files, commit=commit)
        return json.dumps(versions, default=_fields)

    def _places(self, strings: Iterable[str]) -> dict[str, str]:
        """The paths among `strings` that lead out of the campaign's folder, with their names in the zip."""
        known = {os.path.normpath(path) for path in (*self._roots.values(), *self._software.values())}
        places = {}
        for text in strings:
            place = os.path.normpath(self._base / os.path.expanduser(text))
            if text.startswith(("/", "../", "~")) and place in known:
                places[text] = name_in_zip(Path(place), self._base)
        return places


def contents_of(campaign: Campaign) -> Outline | WholeCampaign:
    return WholeCampaign(campaign) if campaign.describe else Outline(campaign)


def digest_of(campaign: Campaign) -> str:
    """The digest of the campaign's description. It changes with any edit of what that holds."""
    return contents_of(campaign).digest


def name_in_zip(path: Path, base: Path) -> str:
    """As for a shipped file, so that the fingerprint of a rebuilt campaign is the same."""
    path = Path(os.path.normpath(path))
    return path.relative_to(base).as_posix() if path.is_relative_to(base) else path.name


def software_of(groups: Iterable[Group]) -> set[Software]:
    environments = [group.environment for group in groups]
    return {one for each in environments for one in (each.archive, each.image) if one}


def _secret_values(spec: Spec) -> set[str]:
    """The credentials among the campaign's `values` and the cells of its tables."""
    rows = [row for sample in spec.samples for row in (sample.values, *sample.members)]
    rows += [dict(group.values) for group in spec.groups]
    return {value for row in rows for name, value in row.items() if is_secret(name, value)}


def _model(spec: Spec) -> str:
    """The spec as JSON, without its credentials and what belongs to the author's machine."""
    samples = tuple(
        replace(one, rucio_files={}, values=masked(one.values), members=list(map(masked, one.members)))
        for one in spec.samples
    )
    groups = tuple(
        replace(one, values=tuple(masked(dict(one.values)).items()), transferred=()) for one in spec.groups
    )
    spec = replace(spec, samples=samples, groups=groups)
    spec = replace(spec, storage="", manifest="", fallback="", transfer=Transfer())
    return json.dumps({"spec": spec}, default=_fields)


def _fields(value: Any) -> dict[str, Any]:
    return {one.name: getattr(value, one.name) for one in fields(value)}


def _digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value).encode()).hexdigest()[:32]
