"""A fallback storage, on which workers park the results that the storage will not take."""

from simulation.disk import Disk
from simulation.scheduler import Scheduler
from simulation.site import SITES, Site
from simulation.stores import SimulatedClock, store_on
from srmflow.worker.parking import Parking


class Fallback(Site):
    """It has files of its own, and the faults of any other site."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(Disk({}), SITES["replaces"], scheduler, lambda operation, url, destroyed: None)
        self.parking = Parking(store_on(self, SimulatedClock(scheduler)), "simulation")

    def makedirs(self, url: str) -> None:
        """It has no ledger, so a worker may make it anew."""

    @property
    def files(self) -> frozenset[str]:
        return frozenset(self._disk.files)
