"""Refusing settings that the recipes cannot give."""

from collections.abc import Mapping
from itertools import combinations

from .errors import DebFilterError
from .members import AMONG
from .recipe import Recipe
from .settings import Edit, Settings


def check_settings(settings: Settings, recipes: Mapping[str, Recipe]) -> None:
    """Refuse classes, mixes and pairs of edits that cannot be given, whatever the prompt."""
    for edit in (*settings.edits, *settings.kept):
        recipes[edit.filter_name].class_named(edit.class_name, edit.filter_name)
    for edit, other in (*combinations(settings.edits, 2), *combinations(settings.kept, 2)):
        if edit.word.casefold() == other.word.casefold() and not edit.word.startswith(AMONG):
            check_pair(edit, other, recipes)
    for mixes in settings.mixes:
        _check_mixes(mixes, recipes)


def _check_mixes(mixes: Mapping[str, Mapping[str, float]], recipes: Mapping[str, Recipe]) -> None:
    balanced_by: dict[str, str] = {}
    for name, weights in mixes.items():
        recipe = recipes[name]
        if len(recipe.classes) == 1:
            raise DebFilterError(f"{name} has one class, so there is nothing to balance. Use an edit with a share.")
        if (first := balanced_by.setdefault(recipe.attribute, name)) != name:
            raise DebFilterError(f"{first} and {name} both balance {recipe.attribute}. Keep one.")
        for class_name in weights:
            recipe.class_named(class_name, name)


def check_pair(edit: Edit, other: Edit, recipes: Mapping[str, Recipe]) -> None:
    """Of two edits on one person."""

    def outcome(one: Edit) -> tuple[str, bool]:
        recipe = recipes[one.filter_name]
        class_name, strength = recipe.resolve(recipe.class_named(one.class_name, one.filter_name), one.strength)
        return class_name, strength > 0

    key, its_key = share_key(edit, recipes), share_key(other, recipes)
    both_act = all(one.strength and one.share for one in (edit, other))
    divide_images = key == its_key and round(1000 * (edit.share + other.share)) <= 1000
    if key[1] == its_key[1] and both_act and not divide_images and outcome(edit) != outcome(other):
        first, second = (f'{one.filter}{" (reversed)" * (one.strength < 0)} on "{one.word}"' for one in (edit, other))
        raise DebFilterError(
            f"The edits {first} and {second} contradict each other. Remove one, or put both on one word with shares "
            "that add up to at most 1."
        )


def share_key(edit: Edit, recipes: Mapping[str, Recipe]) -> tuple[str, str]:
    return edit.word.casefold(), recipes[edit.filter_name].attribute
