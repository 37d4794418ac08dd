from support.finished import done, original  # noqa: F401
from support.sites import campaign, local, site, srm  # noqa: F401
