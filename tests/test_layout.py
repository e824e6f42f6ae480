import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "lib_debfilter"
MAY_IMPORT = {
    "core": set(),
    "families": {"core"},
    "storage": {"core"},
    "calibration": {"families", "core"},
    "audit": {"storage", "core"},
    "app": {"calibration", "audit", "storage", "core"},
    "diffusers_host": {"families", "storage", "core"},
    "pipeline": {"app", "diffusers_host", "storage", "core"},
    "cli": {"app", "diffusers_host", "audit", "storage", "core"},
    "webui": {"app", "families", "audit", "storage", "core"},
}
HOST_PACKAGES = {"modules", "modules_forge", "backend", "gradio", "fastapi", "k_diffusion"}


def imports(paths):
    """Each import as its dotted parts, with relative ones made absolute."""
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = list(path.relative_to(ROOT).parts[: -node.level]) if node.level else []
                module = node.module.split(".") if node.module else []
                yield from ([*base, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    found = list(imports([*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]))
    assert {parts[1] for parts in found if parts[0] == "lib_debfilter"} <= MAY_IMPORT[layer] | {layer}
    outside = {parts[0] for parts in found} - {"lib_debfilter", *sys.stdlib_module_names}
    assert layer == "webui" or not outside & HOST_PACKAGES
    assert layer in ("cli", "diffusers_host") or not outside & {"diffusers", "accelerate"}
    assert layer != "core" or outside == {"torch", "pydantic"}
    assert "benchmarks" not in outside


def test_only_a_family_knows_its_layers_and_rows():
    known = re.compile(r"attn2|\bto_[qkv]\b|\b77\b")
    knowing = {
        path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py") if known.search(path.read_text("utf-8"))
    }
    assert knowing == {"families", "calibration"}


def test_the_host_runs_one_script_file():
    assert [path.name for path in (ROOT / "scripts").glob("*.py")] == ["debfilter.py"]


def test_install_only_checks():
    assert {parts[0] for parts in imports([ROOT / "install.py"])} == {"sys", "importlib"}
    checked = subprocess.run(
        [sys.executable, "-S", "-I", ROOT / "install.py"], capture_output=True, text=True, check=True
    )
    assert "needs torch" in checked.stderr
