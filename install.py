"""The host runs this at start-up. DebFilter needs only what every WebUI has, so this checks and never installs."""

import sys
from importlib.util import find_spec

REQUIRED = ("torch", "safetensors", "transformers", "PIL", "gradio", "jinja2", "pydantic")

if sys.version_info < (3, 10):  # noqa: UP036
    print("DebFilter needs Python 3.10 or later.", file=sys.stderr)
if missing := [name for name in REQUIRED if find_spec(name) is None]:
    print(f"DebFilter needs {', '.join(missing)}, which this WebUI's environment lacks.", file=sys.stderr)
