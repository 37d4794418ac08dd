"""Writes records as earlier releases did, for tests. The product only reads them."""

import json

from srmflow.manifest import formats
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import Record

_FILE_KEYS = {1: 6, 2: 8}
"""How many of a file's keys each old format has."""


def encode_in(number: int, record: Record, listed: str, nonce: str) -> tuple[RecordName, bytes]:
    rules = formats.numbered(number)
    today = json.loads(record.encode(listed, nonce)[1])
    fields = {key: today[key] for key in (*rules.record_keys, "nonce")} | {"format": number}
    fields["files"] = [dict(list(file.items())[: _FILE_KEYS.get(number)]) for file in today["files"]]
    data = (json.dumps(fields) + "\n").encode()
    name = record.name_for(data, listed)
    name = name._replace(format=str(number), layout=rules.layout(record.targets, record.sizes))
    return RecordName(*name[: rules.name_fields]), data
