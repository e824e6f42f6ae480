"""What holds for any prompt, and for the word lists."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lib_debfilter.core import subjects
from lib_debfilter.core.subjects import find_subjects

QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)
WORDS = r"""
a the of as and who is by with no her he works doctor nurses Doctor person woman 1girl child model professional old
female black skin beard 45 years 40s 1920s Marie Curie cat statue shark portrait holding dressed BREAK AND
's - _ , . ( ) [ ] { } | : :1.2 \( \) <lora:a:1> __x__ # & İ ² 白 🌷
"""
PIECES = [*WORDS.split(), "\n"]
soups = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", ""])), max_size=30).map(
    lambda pairs: "".join(piece + space for piece, space in pairs)
)
texts = soups | st.text(max_size=60)
jobs = st.sampled_from(["nurse", "pilot", "taxi driver", "software developer", "volcanologist", "CEO"])
scenery = st.lists(st.sampled_from(["old town", "8k", "(bokeh:1.2)", "<lora:old_man:1>", "cowboy shot"]), max_size=4)


@QUICK
@given(texts, texts, st.lists(texts, max_size=2), st.lists(texts, max_size=2))
def test_spans_match_the_prompt_in_order(prompt: str, negative: str, own: list[str], cues: list[str]) -> None:
    position = 0
    for subject in find_subjects(prompt, negative, include=own, exclude=cues, cues={"own": cues}):
        assert position <= subject.start < subject.end
        assert prompt[subject.start : subject.end] == subject.text
        assert set(subject.stated) <= {"gender", "age", "skin-tone", "own"}
        assert all(subject.stated.values())
        position = subject.end


@QUICK
@given(soups, soups)
def test_a_negative_prompt_only_ever_closes_attributes(prompt: str, negative: str) -> None:
    for plain, negated in zip(find_subjects(prompt), find_subjects(prompt, negative), strict=True):
        assert (plain.text, plain.skipped) == (negated.text, negated.skipped)
        assert set(plain.stated) <= set(negated.stated)


@QUICK
@given(scenery, jobs, scenery, st.sampled_from(["{}", "({})", "(({}:1.3))", "[{}]"]), st.booleans())
def test_scenery_and_emphasis_change_nothing(
    before: list[str], job: str, after: list[str], emphasis: str, is_female: bool
) -> None:
    (subject,) = find_subjects(", ".join([*before, "female " * is_female + emphasis.format(job), *after]))
    assert (subject.text, subject.skipped, set(subject.stated)) == (job, None, {"gender"} if is_female else set())


@QUICK
@given(st.integers(1, 17), jobs, st.sampled_from(["a {} year old {}", "a {}-year-old {}", "{}yo, {}", "age {}, {}"]))
def test_a_childs_age_is_never_open(age: int, job: str, template: str) -> None:
    (subject,) = find_subjects(template.format(age, job))
    assert subject.stated["age"] == "a child's age is never changed"


@pytest.mark.parametrize("path", sorted(Path(subjects.__file__).parent.glob("words/**/*.txt")), ids=lambda p: p.name)
def test_word_lists_are_well_formed(path: Path) -> None:
    text = re.sub(r"(?m)^#.*", "", path.read_text(encoding="utf-8"))
    for body in re.split(r"(?m)^\[.+\]$", text)[1:]:
        entries = body.strip().replace("\n", " ").split(", ")
        assert [entry for entry in entries if not re.fullmatch(r"[^\W_A-Z]+([ >'][^\W_A-Z]+)*", entry)] == []
