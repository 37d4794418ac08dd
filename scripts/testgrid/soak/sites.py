"""The storage of a soak, over either protocol, and how one of its calls is spoiled."""

import re
from collections.abc import Callable
from typing import Protocol

from testgrid import Grid, traits
from testgrid.front import Call, Front, Reply

FOLDER = "soak"


class Site(Protocol):
    protocol: str
    url: str

    def inject(self, call: str, effect: str, path: str) -> Callable[[], bool]:
        """Spoil the next such call. For a hang, the result tells whether it has begun."""

    def unfired(self) -> int: ...

    def calls(self) -> int: ...


class SrmSite:
    protocol = "srm"

    def __init__(self, grid: Grid, door: str) -> None:
        self.url, self._srm = grid.url("srm", FOLDER), grid.srm
        self._ordered: list[str] = []
        grid.srm.configure(turl=door)

    def inject(self, call: str, effect: str, path: str) -> Callable[[], bool]:
        earlier = len(self._srm.hung())
        self._srm.inject(call, fault=effect, path=path)
        self._ordered.append(path)
        return lambda: any(re.search(path, hung) for hung in self._srm.hung()[earlier:])

    def unfired(self) -> int:
        return len(self._ordered) - self._srm.injected().total()

    def calls(self) -> int:
        return self._srm.calls().total()


class WebdavSite:
    """Apache, which offers no checksums, behind a front."""

    protocol = "davs"

    def __init__(self, front: Front) -> None:
        self.url, self._front, self._calls = front.url(FOLDER), front, 0
        self._faults: list[traits.Fault] = []
        front.rules.append(self._rule)
        front.linger = 2  # Apache hangs up after 5 s

    def inject(self, call: str, effect: str, path: str) -> Callable[[], bool]:
        self._faults.append(fault := traits.Fault(effect, call, path))
        return fault.hit.locked

    def unfired(self) -> int:
        return sum(not fault.hit.locked() for fault in self._faults)

    def calls(self) -> int:
        return self._calls

    def _rule(self, call: Call) -> Reply | None:
        self._calls += 1
        self._front.calls.clear()  # or it would hold every upload
        return next(filter(None, (fault(call) for fault in self._faults if not fault.hit.locked())), None)
