"""Asks Rucio which files a sample's datasets hold, and where their replicas lie.

Rucio's own client does the asking, with the user's `rucio.cfg` and login. Workers only get the answer.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from srmflow.campaign.lists import MAX_LINES
from srmflow.errors import SrmflowError, UsageError
from srmflow.storage import urls
from srmflow.storage.backend import adler32_in
from srmflow.tasks.paths import source_path
from srmflow.tasks.samples import RUCIO, Member, RucioFile, Sample

MAX_REPLICAS = 6
"""Addresses for one file. Every job's plan holds them all."""
_SCHEMES = [scheme for scheme in urls.SCHEMES if scheme != "s3"]
_QUIET = logging.Logger("rucio", logging.CRITICAL)
"""The client logs what it then raises."""


def with_rucio_files(sample: Sample, known: Sequence[Sequence[Member]], timeout: float) -> Sample:
    """The sample with its datasets' files. If one that is `known` has gone, Rucio is asked twice."""
    with _client(sample, timeout) as client:
        files = _files(client, sample)
        if any(member["file"] not in files for chunk in known for member in chunk):
            files |= _files(client, sample)
    if not 0 < len(files) <= MAX_LINES:
        raise UsageError(
            f"Rucio lists {len(files):,} files in {', '.join(sample.rucio)}",
            f"Name a dataset with 1 to {MAX_LINES:,} files.",
        )
    return replace(sample, members=tuple({"file": name} for name in sorted(files)), rucio_files=files)


@contextmanager
def _client(sample: Sample, timeout: float) -> Iterator[Any]:
    """Rucio's client. Whatever keeps it from answering is an error, and never an empty dataset."""
    try:
        from rucio.client import Client
        from rucio.common.exception import DataIdentifierNotFound, InvalidRSEExpression
    except ImportError:
        raise UsageError("Rucio's client is not installed", "Run `pip install 'srmflow[rucio]'`.") from None
    try:
        yield Client(timeout=timeout, logger=_QUIET)
    except (DataIdentifierNotFound, InvalidRSEExpression) as error:
        raise UsageError(f"Rucio says: {_one_line(error)}", "Correct `rucio` or `rses`.") from None
    except Exception as error:  # its client also raises those of its configuration and of `requests`
        raise SrmflowError(
            f"{sample.table}.files: cannot ask Rucio for {', '.join(sample.rucio)}: {_one_line(error)}",
            "Check that `rucio whoami` works. `status`, `fetch` and `copy` also work with --storage URL.",
        ) from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def _files(client: Any, sample: Sample) -> dict[str, RucioFile]:
    """The files, by Rucio name. One with no replica is among them, so that its event fails, not vanishes."""
    dids = [dict(zip(("scope", "name"), name.split(":", 1), strict=True)) for name in sample.rucio]
    # Only this call refuses a dataset that is unknown. The next answers that it is empty.
    rows = [row for did in dids for row in client.list_files(**did)]
    rows += client.list_replicas(
        dids, schemes=_SCHEMES, rse_expression=sample.rses or None, resolve_archives=False
    )
    return {
        f"{RUCIO}{row['scope']}:{row['name']}": RucioFile(
            row["bytes"],
            adler32_in(row.get("adler32") or ""),
            row.get("md5") or "",
            _mirrors(row.get("pfns", {})),
        )
        for row in rows
    }


def _mirrors(pfns: Mapping[str, Mapping[str, Any]]) -> tuple[str, ...]:
    """A file's addresses, disks before tapes, and in Rucio's order: one of every site, then the next."""
    mirrors: list[str] = []
    for on_tape in (False, True):
        by_site: dict[str, list[str]] = {}
        for pfn, about in sorted(pfns.items(), key=lambda item: item[1].get("priority", 0)):
            if (about.get("type") == "TAPE") == on_tape:
                with suppress(UsageError):  # such as an address that is signed, and would be a secret
                    address = source_path(pfn)
                    by_site.setdefault(about["rse"], []).append(address)
        mirrors += [address for turn in zip_longest(*by_site.values()) for address in turn if address]
    return tuple(mirrors[:MAX_REPLICAS])
