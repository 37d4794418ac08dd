from support.workers import bundle, site  # noqa: F401
