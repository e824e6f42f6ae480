"""Where things are kept outside a WebUI. The command line asks before it loads torch."""

import os
from pathlib import Path


def default_folder() -> Path:
    return Path(os.environ.get("DEBFILTER_FOLDER") or Path.home() / ".debfilter")
