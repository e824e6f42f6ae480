import json
from contextlib import suppress

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lib_debfilter.core.errors import DebFilterError, FieldError
from lib_debfilter.core.infotext import flatten, settings_values
from lib_debfilter.core.recipe import RECIPE, Recipe
from lib_debfilter.core.settings import SETTINGS, Edit, Settings
from lib_debfilter.storage.library import SHIPPED

KEYS = ["balance", "edits", "word", "filter", "strength", "share", "start", "end", "pin", "keys", "include", "version"]
RECIPE_KEYS = ["attribute", "words", "sources", "targets", "questions", "cues", "description"]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS + RECIPE_KEYS), inner, max_size=4),
)
names = st.from_regex(r"[a-bé]{1,5}", fullmatch=True)
words = st.text('1ab .=;%{}\\"#,:é', min_size=1, max_size=8).filter(str.split)
edits = st.fixed_dictionaries(
    {"word": st.text(min_size=1, max_size=20).filter(str.split), "filter": names},
    optional={"strength": st.floats(-5, 5), "share": st.floats(0, 0.25)},
)
valid_settings = st.fixed_dictionaries(
    {},
    optional={
        "balance": st.dictionaries(names, st.dictionaries(names, st.floats(0.1, 100), max_size=3), max_size=3),
        "edits": st.lists(edits, max_size=4),
        "people": st.dictionaries(words, st.dictionaries(names, st.just({}), max_size=2), max_size=1),
        "keep": st.sampled_from([None, "unchanged", "a%3Bb: x/y x-0.5; c no. 2: x/z"]),
        "include": st.lists(words, max_size=12),
        "start": st.none() | st.floats(0, 0.5),
        "pin": st.integers(0, 2**63),
        "tuning": st.dictionaries(names, st.floats(0.01, 5), max_size=3),
        "lock_scene": st.booleans(),
        "exclude": st.lists(names, max_size=3),
    },
)
SMILE = {"words": ["chef", "pilot"], "sources": "a {word}", "targets": {"smiling": "a smiling {word}"}}


def test_the_documented_contract_parses():
    edit = {"word": "doctor", "filter": "age/old", "strength": 1.0, "share": 1.0}
    settings = Settings.parse({"balance": {"gender": {"female": 1, "male": 1}}, "edits": [edit]})
    assert settings == Settings(balance={"gender": {"female": 1, "male": 1}}, edits=(Edit("doctor", "age/old"),))
    assert Settings.parse({}).filter_names == []


@given(valid_settings)
def test_settings_survive_their_json(value):
    settings = Settings.parse(value)
    assert Settings.parse(json.loads(settings.to_json())) == settings
    assert "\n" not in settings.to_json()


@given(valid_settings)
def test_settings_survive_an_infotext_that_has_nothing_for_other_tools_to_misread(value):
    settings = Settings.parse(value)
    flat = flatten(settings.to_dict())
    assert Settings.parse(settings_values(flat)) == settings
    assert not set(flat) & set('{}"\\\n')


@given(st.lists(st.sampled_from([*KEYS, "keep", "people", ".", "=", "; ", "0", "%", "true"]), max_size=8).map("".join))
def test_any_entry_is_either_read_or_refused_with_our_error(text):
    with suppress(DebFilterError):
        assert isinstance(Settings.parse(settings_values(text)), Settings)


@given(json_values)
def test_any_json_is_either_accepted_or_refused_with_our_error(value):
    with suppress(DebFilterError):
        assert isinstance(Settings.parse(value), Settings)
    with suppress(DebFilterError):
        assert Recipe.parse(SMILE | value if isinstance(value, dict) else value, "smile").examples


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "must be a JSON object"),
        ({"balanse": {}}, "Unknown key 'balanse'"),
        ({"version": 2}, "needs a newer DebFilter"),
        ({"balance": {"gender": {"female": -1}}}, "balance.gender.female must be a number"),
        ({"balance": {"gender": {"female": 0}}}, "at least one weight"),
        ({"balance": {"../x": {}}}, "letters, digits"),
        ({"edits": [{"word": "a", "filter": "b", "strength": float("nan")}]}, r"edits\[0\].strength"),
        ({"edits": [{"word": "a", "filter": "b", "strength": True}]}, r"edits\[0\].strength"),
        ({"edits": [{"word": " ", "filter": "b"}]}, r"edits\[0\].word"),
        ({"edits": [{"word": "a", "filter": "b"}] * 33}, "the limit is 32"),
        ({"edits": [{"word": "a", "filter": "b/c", "share": 0.6}] * 2}, "more than 1"),
        ({"start": 0.5, "end": 0.4}, "after start"),
        ({"keys": "False"}, "true or false"),
        ({"pin": 1.5}, "whole number"),
        ({"tuning": {"gender": 0}}, "tuning.gender must be a number from 0.01 to 5"),
    ],
)
def test_bad_settings_name_their_fault(value, message):
    with pytest.raises(DebFilterError, match=message):
        Settings.parse(value)


@pytest.mark.parametrize(
    ("value", "path", "problem"),
    [
        ({"strength": "1"}, ("strength",), "must be a number from 0 to 5, not '1'."),
        ({"strength": None}, ("strength",), "must be a number from 0 to 5, but is empty."),
        ({"strength": 10**400}, ("strength",), "must be a number from 0 to 5, not 1000"),
        ({"keys": 1}, ("keys",), "must be true or false, not 1."),
        ({"pin": True}, ("pin",), "must be a whole number"),
        ({"method": "best"}, ("method",), "must be one of auto, offset, not 'best'."),
        ({"balance": [["gender", {}]]}, ("balance",), "must be a JSON object"),
        ({"balance": {"a b": {}, "a  b": {}}}, ("balance",), "has the key 'a b' twice."),
        ({"balance": {"a.b": {}}}, ("balance",), "has a key that must be made of letters"),
        ({"people": {"a.b": {"age": {"old": None}}}}, ("people", "a.b", "age", "old"), "must be a number"),
        ({"edits": [{"word": "a", "filter": "b"}, {"word": "a"}]}, ("edits", 1, "filter"), "must be text"),
        ({"edits": [{"wrd": "a"}]}, ("edits", 0), "has the unknown key 'wrd'. The keys are: word, filter,"),
        ({"include": ["a", 1]}, ("include", 1), "must be text of 1 to 100 characters, not 1."),
        ({"start": 1}, ("end",), "must come after start."),
        ({"keep": "a: b/c x9"}, ("keep",), "must be an image's DebFilter result"),
        ({"version": 2, "new": 1}, ("version",), "2 needs a newer DebFilter."),
    ],
)
def test_an_error_gives_the_path_and_the_problem_apart(value, path, problem):
    with pytest.raises(FieldError) as caught:
        Settings.parse(value)
    assert (caught.value.path, caught.value.problem[: len(problem)]) == (path, problem)


SCHEMAS = {"settings": json.loads(json.dumps(SETTINGS.schema)), "recipe": json.loads(json.dumps(RECIPE.schema))}


def fits(value, schema):
    return jsonschema.Draft7Validator(SCHEMAS[schema]).is_valid(value)


@given(valid_settings)
def test_the_schema_allows_valid_settings(value):
    assert fits(value, "settings")


def test_the_schemas_are_valid_and_know_the_limits():
    for schema in SCHEMAS.values():
        jsonschema.Draft7Validator.check_schema(schema)
    assert {fits(json.loads(path.read_bytes()), "recipe") for path in SHIPPED.glob("*.json")} == {True}
    assert fits(SMILE, "recipe") and not fits({"words": "chef"}, "recipe")
    bad = [{"balanse": {}}, {"end": None}, {"balance": {"a": {"b": -1}}}, {"edits": [{}]}, {"include": ["a"] * 2001}]
    assert [value for value in bad if fits(value, "settings")] == []


def test_a_built_in_attribute_is_known_however_it_is_spelled():
    assert Recipe.parse(SMILE | {"attribute": "Skin Tone"}).attribute == "skin-tone"


def test_a_template_is_filled_with_each_word():
    recipe = Recipe.parse(SMILE, "smile")
    assert [(e.source, e.source[slice(*e.word)], e.targets) for e in recipe.examples] == [
        ("a chef", "chef", ("a smiling chef",)),
        ("a pilot", "pilot", ("a smiling pilot",)),
    ]
    assert Recipe.parse(json.loads(json.dumps(recipe.to_dict()))) == recipe


@pytest.mark.parametrize(
    ("sources", "targets", "phrases"),
    [
        (["a chef", "an old pilot"], ["a happy chef", "an old happy pilot"], (("happy", ""),)),
        (["a chef at work"], ["an angry chef at work"], (("angry", ""),)),
        (["a chef"], ["a chef who smiles"], (("", "who smiles"),)),
        (["a chef in a park"], ["a chef at night"], None),
        (["a chef", "a pilot"], ["a happy chef", "a glad pilot"], None),
    ],
)
def test_a_class_has_words_only_if_its_targets_do_nothing_but_add_them(sources, targets, phrases):
    assert Recipe.parse(SMILE | {"sources": sources, "targets": {"x": targets}}, "x").phrases == phrases


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sources": "a deliveryman", "words": "man"}, "has none of the words"),
        ({"targets": {"x": ["a", "b"]}}, "2 target prompts for 1 sources"),
        ({"targets": {"x": "a {word}"}}, "must differ"),
        ({"targets": {}}, "at least one"),
        ({"questions": {"frowning": "a frown"}}, "Unknown key 'frowning'"),
        ({"words": [f"w{n}" for n in range(150)], "sources": ["a {word}"] * 2, "targets": {"x": ["b"] * 2}}, "limit"),
    ],
)
def test_bad_recipes_name_their_fault(change, message):
    with pytest.raises(DebFilterError, match=message):
        Recipe.parse(SMILE | change, "smile")
