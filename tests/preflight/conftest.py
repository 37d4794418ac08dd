from support.sites import campaign, local, site, srm  # noqa: F401
