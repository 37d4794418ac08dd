"""When an X.509 proxy ends, and what a list revokes. Reads just enough DER for that, and verifies nothing."""

from __future__ import annotations

import binascii
import hashlib
import re
from collections.abc import Iterator
from datetime import datetime, timezone

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
_OID, _UTC_TIME, _GENERALIZED_TIME = 0x06, 0x17, 0x18
_CONSTRUCTED, _UTF8, _SEQUENCE, _SET, _VERSION = 0x20, 0x0C, 0x30, 0x31, 0xA0
_ENCODINGS = {_UTF8: "utf-8", 0x13: "latin-1", 0x14: "latin-1", 0x16: "latin-1", 0x1E: "utf-16-be"}
_VOMS = (_OID, bytes.fromhex("2b06010401be45646405"))  # 1.3.6.1.4.1.8005.100.100.5


def expiry(pem: bytes) -> float:
    """The earliest end of the certificates and of their VOMS attributes. Raises ValueError if malformed."""
    try:
        return min(end for text in _CERTIFICATE.findall(pem) for end in _ends(binascii.a2b_base64(text)))
    except (IndexError, RecursionError) as error:
        raise ValueError("malformed DER") from error


def der_of(data: bytes) -> bytes:
    """The DER of a certificate or a revocation list that is in PEM or in DER."""
    found = re.search(rb"-----BEGIN [A-Z0-9 ]+-----(.*?)-----END", data, re.DOTALL)
    return binascii.a2b_base64(found[1]) if found else data


def issuer_and_serial(certificate: bytes) -> tuple[bytes, bytes]:
    fields = [content for tag, content in _signed_fields(certificate) if tag != _VERSION]
    return fields[2], fields[0]


def revoked_serials(revocation_list: bytes) -> list[bytes]:
    """The serial numbers on a list. Its sequences are the algorithm, the issuer and any entries."""
    sequences = [content for tag, content in _signed_fields(revocation_list) if tag == _SEQUENCE]
    return [_contents(entry)[0] for entry in _contents(b"".join(sequences[2:]))]


def name_hash(name: bytes) -> str:
    """What OpenSSL calls the files of the CA with this name: a digest of its lower-case form."""
    parts = (b"".join(sorted(map(_canonical, _contents(part)))) for part in _contents(name))
    digest = hashlib.sha1(b"".join(_encoded(_SET, part) for part in parts), usedforsecurity=False)
    return digest.digest()[3::-1].hex()


def _canonical(attribute: bytes) -> bytes:
    kind, (tag, value) = _fields(attribute)
    if tag in _ENCODINGS:
        tag, value = _UTF8, b" ".join(value.decode(_ENCODINGS[tag]).encode().lower().split())
    return _encoded(_SEQUENCE, _encoded(*kind) + _encoded(tag, value))


def _encoded(tag: int, content: bytes) -> bytes:
    if len(content) < 0x80:
        return bytes([tag, len(content)]) + content
    length = len(content).to_bytes(4, "big").lstrip(b"\0")
    return bytes([tag, 0x80 | len(length)]) + length + content


def _signed_fields(der: bytes) -> Iterator[tuple[int, bytes]]:
    return _fields(_contents(_contents(der)[0])[0])


def _contents(der: bytes) -> list[bytes]:
    return [content for _, content in _fields(der)]


def _ends(der: bytes) -> Iterator[float]:
    """The end of each validity, which is the only pair of times in a certificate or a VOMS attribute."""
    fields = list(_fields(der))
    if len(fields) == 2 and all(tag in (_UTC_TIME, _GENERALIZED_TIME) for tag, _ in fields):
        yield _seconds(*fields[1])
    elif len(fields) > 1 and fields[0] == _VOMS:
        yield from _ends(fields[-1][1])
    else:
        for tag, content in fields:
            if tag & _CONSTRUCTED:
                yield from _ends(content)


def _fields(der: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(der):
        tag, length, start = der[position], der[position + 1], position + 2
        if length & 0x80:
            start += length & 0x7F
            length = int.from_bytes(der[position + 2 : start], "big")
        position = start + length
        if position > len(der):
            raise ValueError("truncated DER")
        yield tag, der[start:position]


def _seconds(tag: int, text: bytes) -> float:
    if tag == _UTC_TIME:
        text = (b"19" if text >= b"50" else b"20") + text
    month, day, hour, minute, second = (int(text[start : start + 2]) for start in range(4, 14, 2))
    return datetime(int(text[:4]), month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
