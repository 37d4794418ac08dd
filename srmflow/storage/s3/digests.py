"""All that an upload to S3 says about its bytes, from one pass over them."""

from __future__ import annotations

import hashlib
import os
import zlib
from typing import BinaryIO, NamedTuple

LONGEST_PUT = 5 * 10**9
"""A longer file goes in parts."""
PART = 1 << 29
_MOST_PARTS = 10_000
_BLOCK = 1 << 18


class Digests(NamedTuple):
    size: int
    adler32: str
    crc32: str
    md5s: tuple[bytes, ...]
    """One for each of the `parts`."""

    @property
    def etag(self) -> str:
        """What most servers will call the object."""
        if len(self.md5s) == 1:
            return self.md5s[0].hex()
        return f"{hashlib.md5(b''.join(self.md5s), usedforsecurity=False).hexdigest()}-{len(self.md5s)}"


def parts(size: int) -> list[range]:
    """The bytes of each part. They depend on the size alone, so equal files get equal ETags."""
    if size <= LONGEST_PUT:
        return [range(size)]
    step = max(PART, -(-size // _MOST_PARTS))
    return [range(start, min(start + step, size)) for start in range(0, size, step)]


def measure(file: BinaryIO) -> Digests:
    size, adler32, crc32, md5s = file.seek(0, os.SEEK_END), 1, 0, []
    file.seek(0)
    for part in parts(size):
        md5 = hashlib.md5(usedforsecurity=False)
        for start in part[::_BLOCK]:
            block = file.read(min(_BLOCK, part.stop - start))
            adler32, crc32 = zlib.adler32(block, adler32), zlib.crc32(block, crc32)
            md5.update(block)
        md5s.append(md5.digest())
    return Digests(size, f"{adler32:08x}", f"{crc32:08x}", tuple(md5s))
