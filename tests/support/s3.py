"""A place of its own on MinIO for each test, and a server in front that can act as another."""

import contextlib
import os

import pytest
from testgrid.front import Front


@pytest.fixture
def bucket(s3_env):
    """A new prefix in MinIO's bucket."""
    return s3_env.path(os.urandom(6).hex())


@pytest.fixture
def s3_front(s3, bucket):
    """Makes a `Front` with some rules before MinIO. Also gives the address of `bucket` through it."""
    with contextlib.ExitStack() as stack:

        def make(*rules, tls=True):
            site = stack.enter_context(Front(s3.pki, bucket.host, *rules, tls=tls))
            return site, bucket.url.replace(bucket.host, f"localhost:{site.server_port}")

        yield make
