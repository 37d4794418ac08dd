from support.clients import front  # noqa: F401
