import pytest

from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.retry import Patience, persist


class Server(Clock):
    """Fails one try for each of `seconds`, after taking that long, and then answers."""

    def __init__(self, *seconds):
        super().__init__()
        self.time, self.seconds = 0.0, list(seconds)

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds

    def call(self):
        if not self.seconds:
            return "stored"
        self.time += self.seconds.pop(0)
        raise StorageError(Fault.TRANSIENT, "write", "davs://example.org/f")


def test_a_job_that_was_suspended_in_a_try_for_all_of_its_patience_tries_again():
    server = Server(1, 1, 4000)
    assert persist(server.call, Patience(3600), server) == "stored"


def test_a_job_that_was_suspended_between_two_tries_keeps_its_patience():
    class Suspended(Server):
        def sleep(self, seconds):
            self.time += seconds + 4000

    server = Suspended(1, 1, 1, 1)
    assert persist(server.call, Patience(3600), server) == "stored"


def test_the_first_try_that_begins_after_the_patience_is_the_last():
    server = Server(1, 1, 4000, 1, 1)
    with pytest.raises(StorageError):
        persist(server.call, Patience(3600), server)
    assert server.seconds == [1]
