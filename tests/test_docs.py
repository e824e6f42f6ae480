"""The manual's examples are run as they stand."""

import json
import re
import shlex
from pathlib import Path

import pytest

from lib_debfilter.calibration import trials
from lib_debfilter.cli.main import main
from lib_debfilter.core.checks import check_settings
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import Settings

from .pipelines import fresh

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return found


def test_the_settings_example_is_valid_and_every_key_is_documented(library):
    settings = library.settings(examples("api.md", "json")[0])
    check_settings(settings, library.recipes_of(settings.filter_names))
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [key for key in vars(Settings()) if f"`{key}`" not in page] == []


def test_the_recipe_example_has_words_for_its_classes():
    assert Recipe.parse(json.loads(examples("filters.md", "json")[0])).phrases == (("blond", ""), ("red-haired", ""))


def test_the_command_line_examples_run(tmp_path, monkeypatch, app):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEBFILTER_FOLDER", str(app.library.folder))
    for line in examples("api.md", "sh")[0].splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    app.library.filters.delete("grey")


def test_the_python_example_gives_what_it_says(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBFILTER_FOLDER", str(tmp_path))
    monkeypatch.setattr(trials, "PICTURES", 1)
    *statements, last = examples("api.md", "python")[-1].splitlines()
    names = {"pipe": fresh("StableDiffusion")}
    exec("\n".join(statements), names)
    expression, result = last.split("  # ")
    assert repr(eval(expression, names)) == result


def test_the_person_finder_example_gives_what_it_says():
    *statements, last = examples("people.md", "python")[0].splitlines()
    names = {}
    exec("\n".join(statements), names)
    expression, result = last.split("  # ")
    assert repr(eval(expression, names)) == result


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link
