from support.clients import front  # noqa: F401
from support.workers import bundle, site  # noqa: F401
