"""Test equipment: real storage servers, an SRM endpoint, an HTCondor pool and a Slurm cluster, all throwaway.

Use it inside scripts/sandbox, because xrootd listens on every interface that it can see.
"""

from testgrid.grid import PROTOCOLS, Grid
from testgrid.pool import Pool
from testgrid.slurm import Slurm

__all__ = ["PROTOCOLS", "Grid", "Pool", "Slurm"]
