import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.judge import Reading
from lib_debfilter.cli.main import TESTBED, main

ROOT = Path(__file__).parents[1]
QUICK = ["--steps", "12", "--cfg", "4"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEBFILTER_FOLDER", str(tmp_path / "folder"))

    def command(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return command


def test_generate_writes_a_balanced_batch_with_infotext(run):
    Path("settings.json").write_text('{"preset": "Even gender"}')
    output = run("generate", "a nurse", "--settings", "settings.json", "--seed", 10, "--count", 4, "--out", "o", *QUICK)
    images = [Image.open(f"o/{seed}.png") for seed in range(10, 14)]
    assert Reading(images).classes("gender") == ["female", "male"] * 2
    assert 'DebFilter result: "nurse: gender/male"' in images[1].info["parameters"]
    assert "nurse: gender/male (2)" in output.out
    assert "Building gender" in output.err
    assert "gender (female, male) on testbed: fidelity" in run("list").out


def test_build_then_inspect(run):
    arguments = ["build", "grey", "--source", "a {word}", "--target", "an old {word}", "--word", "chef"]
    assert "fidelity" in run(*arguments, "--model", TESTBED / "testbed.safetensors").out
    [details] = json.loads(run("list", "grey").out)
    assert details["recipe"]["targets"] == {"grey": ["an old {word}"]}
    assert "exists" in run(*arguments, status=1).err


def test_subjects_prints_a_line_for_each_prompt(run):
    lines = run("subjects", "a female judge listening to a Lawyer", "").out.splitlines()
    first, second = map(json.loads, lines)
    assert (first["gender"], first["age"]) == (["Lawyer"], ["judge", "Lawyer"])
    assert first["left_alone"] == [{"word": "judge", "attributes": ["gender"], "reason": 'stated by "female"'}]
    assert not any(second.values())


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("{", [], "not valid JSON"),
        ('{"balance": {"hats": {}}}', [], "no filter named 'hats'"),
        ('{"edits": [{"word": "nurse", "filter": "age/ancient"}]}', [], "age/young"),
        ("{}", ["--sampler", "DDIM"], "Unknown sampler"),
        ("{}", ["--model", "settings.json"], "not a .safetensors"),
        ("{}", ["--model", "."], "Cannot load the model"),
    ],
)
def test_bad_input_gets_a_message_and_no_image(run, settings, arguments, message):
    Path("settings.json").write_text(settings)
    assert message in run("generate", "a nurse", "--settings", "settings.json", *arguments, status=1).err
    assert not list(Path().glob("*.png"))


def test_the_wheel_works_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    script = "import sys, lib_debfilter.cli.main as m; print(m.__file__); sys.exit(m.main(sys.argv[1:]))"
    finished = subprocess.run(
        [sys.executable, "-c", script, "generate", "a nurse", "--seed", "1", "--folder", "folder", *QUICK],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site"), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert finished.stdout.startswith(str(tmp_path / "site"))
    assert Reading([Image.open(tmp_path / "1.png")]).classes("gender") == ["male"]
