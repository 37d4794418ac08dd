from support.finished import done, original  # noqa: F401
