"""Test equipment: real storage servers, an SRM endpoint, an HTCondor pool and a Slurm cluster, all throwaway.

Use it inside scripts/sandbox, because xrootd listens on every interface that it can see.
"""

from testgrid.grid import PROTOCOLS, Grid
from testgrid.pool import Pool
from testgrid.s3 import S3
from testgrid.slurm import Slurm

__all__ = ["PROTOCOLS", "S3", "Grid", "Pool", "Slurm"]
