"""A stand-in for OpenPBS and Torque, neither of which can be installed from a package.

It follows their manuals and sources where srmflow depends on them, and really runs the jobs.
"""

from testgrid.pbs.server import Pbs

__all__ = ["Pbs"]
