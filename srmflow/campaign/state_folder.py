"""Makes the folder in which a campaign keeps its plans, logs and versions on this machine."""

from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign

_DEFAULT_NAME = ".srmflow"


def make_state_folder(campaign: Campaign) -> Path:
    """`state_dir/name`, which only its owner may enter and which git ignores. Raises `OSError`.

    Plans hold credentials and variables. `state_dir` may be a folder of the user's with other things in it,
    so it is closed too only if it is new or has the default name.
    """
    if campaign.state_dir.name == _DEFAULT_NAME or not campaign.state_dir.exists():
        _make_private(campaign.state_dir)
    return _make_private(campaign.state_dir / campaign.spec.name)


def _make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with suppress(PermissionError):  # some file systems have no modes, and some folders are shared
            folder.chmod(0o700)
    ignore = folder / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n")
    return folder
