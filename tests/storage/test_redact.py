"""Base64 that may be a key is hidden, and hashes are not."""

import base64
import hashlib
import random

from srmflow.storage.redact import redact


def test_a_plain_looking_line_among_random_ones_is_hidden_too():
    plain = "A" * 32 + "b" * 32
    lines = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(8)]
    assert redact("\n".join([*lines[:4], plain, *lines[4:]]), []) == "[redacted]"
    assert redact(plain, []) == plain


def test_a_list_of_hashes_stays():
    hashes = "\n".join(hashlib.sha256(bytes([number])).hexdigest() for number in range(4))
    assert redact(hashes, []) == hashes
