import json
import os
import subprocess
import sys
from pathlib import Path

from PIL import Image

from benchmarks.judge import Reading
from lib_debfilter.cli import demo
from lib_debfilter.cli.main import main

from .floor import floor_app
from .host.webui import free_port


def in_two_processes(*arguments):
    # Without MPI, --multi_gpu is the launcher's only way to start several processes. They find no GPU here.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free_port()), "--gpu_ids", "all"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    command = [*launch, "-m", "lib_debfilter.cli.main", *map(str, arguments)]
    run = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    return run


def test_two_processes_generate_the_same_list_as_one(model, library, tmp_path):
    floor_app(model, library)
    (tmp_path / "prompts.txt").write_text("a nurse\na lake\na pilot\n")
    generate = ["generate", "--prompts", str(tmp_path / "prompts.txt"), "--count", "2", "--batch-size", "2"]
    generate += ["--steps", "1", "--width", "64", "--height", "64", "--folder", str(library.folder), "--out"]
    assert main([*generate, str(tmp_path / "one")]) == 0
    assert "Sharing the pictures between 2" in in_two_processes(*generate, tmp_path / "two").stderr
    one, two = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("one", "two"))
    assert (len(one), one) == (7, two)


def test_two_processes_give_the_same_files_as_one(app, tmp_path):
    # Three batches, so that one process sits out the last round.
    (tmp_path / "prompts.txt").write_text("a nurse\na pilot\nan empty room\n")
    audit = ["audit", "--prompts", str(tmp_path / "prompts.txt"), "--count", "2", "--steps", "6", "--cfg", "4"]
    audit += ["--folder", str(app.library.folder), "--json", "--out"]
    assert main([*audit, str(tmp_path / "one")]) == 0

    run = in_two_processes(*audit, tmp_path / "two")
    assert "Sharing the audit between 2 processes" in run.stderr
    assert json.loads(run.stdout)["images"] == 6
    for name in ("audit.json", "audit.csv", "audit.html"):
        assert (tmp_path / "two" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()


def test_the_demo_counts_its_sheet_and_replaces_only_its_own_files(app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "SEEDS", range(2))
    monkeypatch.setattr(demo, "PROMPTS", ["a nurse"])
    monkeypatch.setattr(demo, "app_from", lambda given: app)
    Image.new("RGB", (8, 8)).save("debfilter-demo.png")
    Path("debfilter-demo-2.json").write_text("[1]")
    theirs = {path: path.read_bytes() for path in tmp_path.iterdir()}

    assert main(["demo"]) == main(["demo"]) == 0
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert {path.name for path in set(tmp_path.iterdir()) - set(theirs)} == {
        "debfilter-demo-3.json",
        "debfilter-demo-3.png",
    }
    counts, sheet = (
        json.loads(Path("debfilter-demo-3.json").read_text())["counts"]["a nurse"],
        Image.open("debfilter-demo-3.png"),
    )
    for side, bottom in (("before", sheet.height // 2), ("after", sheet.height)):
        judged = Reading([sheet.crop((left, bottom - 128, left + 128, bottom)) for left in (0, 128)]).classes("gender")
        assert counts[side] == {label: judged.count(label) for label in ("female", "male")}
    assert counts["after"] == {"female": 1, "male": 1} != counts["before"]
