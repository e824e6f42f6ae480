"""What Generate would do with the prompt as it stands: the panel's chips and counts."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from modules import extra_networks, scripts, shared

from ...core.checks import check_settings
from ...core.plan import Choice, Plan
from ...core.settings import Settings
from ...core.subjects import Subject
from ...core.subjects.reader import EXCLUDED
from ...core.words import check_prompt_length, find_word, network_tags
from ..options import with_own_words
from ..session import library
from .form import settings_of

# Larger batches get their chips without counts.
MAX_COUNTED_IMAGES = 10_000
# With a random seed, the counts are the range over this many first seeds.
_TRIED_SEEDS = 360
_WORD = re.compile(r"[^\W\d_]{3,}(?:-[^\W\d_]+)*")


@dataclass(frozen=True)
class _Batch:
    size: int
    # None if it is random.
    seed: int | None
    is_variation: bool

    @property
    def seeds(self) -> range:
        length = 1 if self.is_variation else self.size
        return range(length + _TRIED_SEEDS) if self.seed is None else range(self.seed, self.seed + length)

    def count(self, hits: Sequence[int]) -> str:
        """How many people get a choice, given their number for each of `seeds`."""
        if self.is_variation:
            counts = [hit * self.size for hit in hits]
        else:
            totals = [0, *accumulate(hits)]
            counts = [last - first for first, last in zip(totals, totals[self.size :], strict=False)]
        return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)}–{max(counts)}"


def preview_plan(
    form: str, prompt: str, negative: str, styles: list[list[str]], seed: str, images: int, is_variation: bool
) -> dict[str, Any]:
    """`styles` has, for each style that the page shows, the names that it may be a translation of."""
    typed, known = settings_of(form), shared.prompt_styles.styles
    names = [next((name for name in candidates if name in known), "") for candidates in styles]
    settings = with_own_words(typed)
    plan = plan_of(prompt, negative, names, settings)
    fixed_seed = int(seed) if re.fullmatch(r"\d{1,20}", seed.strip()) else None
    batch = _Batch(images, fixed_seed, is_variation) if 1 <= images <= MAX_COUNTED_IMAGES else _Batch(1, None, False)
    notices = list(plan.notices) if plan.prompt.strip() else []
    if is_variation and images > 1 and settings.follows_seed:
        notices.append("Variations share one seed, so they all get the same classes and are not balanced.")
    if not settings.filter_names:
        notices.append("Nothing is ticked and there is no edit, so the images will not change.")
    return {
        "heading": _heading(batch, settings),
        "chips": _chips(plan, settings, typed, batch),
        "notices": list(dict.fromkeys(notices)),
        "words": list(dict.fromkeys([*(subject.text for subject in plan.subjects), *_WORD.findall(plan.prompt)])),
    }


def plan_of(prompt: str, negative: str, styles: Sequence[str], settings: Settings) -> Plan:
    """As a job would read the prompt."""
    recipes = library().recipes_of(settings.filter_names)
    check_settings(settings, recipes)
    check_prompt_length(prompt, negative)
    styled = shared.prompt_styles.apply_styles_to_prompt(prompt, styles)
    negative = shared.prompt_styles.apply_negative_styles_to_prompt(negative, styles)
    return Plan(_as_encoded(styled), _as_encoded(negative), settings, recipes, network_tags(styled))


def _as_encoded(prompt: str) -> str:
    """Without comments and <lora:...> tags."""
    # Forge imports its comment module. AUTOMATIC1111 runs it as a script, which an import would register again.
    loaded = (script.module for script in scripts.scripts_data if Path(script.path).name == "comments.py")
    comments = sys.modules.get("modules.processing_scripts.comments") or next(loaded, None)
    # reForge has no such option, and always strips them.
    if comments and getattr(shared.opts, "enable_prompt_comments", True):
        prompt = comments.strip_comments(prompt)
    return str(extra_networks.parse_prompt(prompt)[0])


def _heading(batch: _Batch, settings: Settings) -> str:
    images = "each image" if batch.size == 1 else f"{batch.size} images"
    return f"Planned for {images}" + (
        " (random seed)" if batch.seed is None and settings.pin is None and settings.keep is None else ""
    )


def _chips(plan: Plan, settings: Settings, typed: Settings, batch: _Batch) -> list[dict[str, Any]]:
    hits: dict[Choice, list[int]] = defaultdict(lambda: [0] * len(batch.seeds))
    for index, seed in enumerate(batch.seeds):
        for choice in plan.choose(seed):
            hits[replace(choice, place=None)][index] += 1
    # Those of a record that is kept. They count as people, also in a single image.
    members = {replace(choice, place=None) for choice in plan.choose(0) if choice.place}

    def outcomes(choices: Sequence[Choice]) -> list[str]:
        by_filter, is_counted = defaultdict(list), batch.size > 1 or not members.isdisjoint(choices)
        for choice in sorted(choices, key=lambda choice: choice.class_name):
            label = choice.class_name + ("" if choice.strength == 1 else f" ×{choice.strength:g}")
            by_filter[choice.filter_name].append(f"{batch.count(hits[choice])} {label}" if is_counted else label)
        separator = ", " if is_counted else " or "
        return [f"{name}: {separator.join(by_filter[name])}" for name in settings.filter_names if name in by_filter]

    chips, shown = [], set()
    for mentions in _everyone(plan):
        subject = mentions[0]
        choices = [choice for choice in hits if any(plan.subject_at(span) in mentions for span in choice.spans)]
        shown.update(choices)
        mixed = list(dict.fromkeys(name for one in mentions for name in plan.member_mixes(one)))
        excluded_by = [word for word in typed.exclude if subject.skipped == EXCLUDED and find_word(word, subject.text)]
        chips.append(
            {
                "word": subject.text,
                "gets": [*outcomes(choices), *(_among_members(plan, subject, name) for name in mixed)],
                "leftAlone": _left_alone(plan, subject, {*mixed, *(choice.filter_name for choice in choices)}),
                "ownMixWord": plan.own_mix_word(subject),
                "canExclude": not subject.skipped,
                "excludedBy": excluded_by,
            }
        )
    others = [choice for choice in hits if choice not in shown]
    for word in dict.fromkeys(choice.word for choice in others):
        gets = outcomes([choice for choice in others if choice.word == word])
        chips.append({"word": word, "gets": gets, "leftAlone": [], "canExclude": False, "excludedBy": []})
    return chips


def _everyone(plan: Plan) -> list[list[Subject]]:
    """The people and the skipped words, each once, in the prompt's order."""
    skipped = defaultdict(list)
    for subject in plan.subjects:
        if subject.skipped:
            skipped[subject.text.casefold(), subject.skipped].append(subject)
    return sorted([*plan.people, *skipped.values()], key=lambda mentions: mentions[0].start)


def _among_members(plan: Plan, subject: Subject, name: str) -> str:
    recipe = plan.recipes[name]
    weights = recipe.mix(plan.mixes_of(subject)[name])
    shares = (
        f"{weight / sum(weights):.0%} {one}" for one, weight in zip(recipe.classes, weights, strict=True) if weight
    )
    return f"{name}: {', '.join(shares)} of each picture's members"


def _left_alone(plan: Plan, subject: Subject, changed: set[str]) -> list[str]:
    """`changed` are the filters that act on the subject."""
    overruled = [] if subject.same_as is not None else list(dict.fromkeys(plan.overruled[subject.person]))
    if subject.skipped:
        return overruled if changed else [*overruled, f"left alone: {subject.skipped}"]
    mixes = plan.mixes_of(subject)
    reasons = {name: plan.why_left_alone(subject, name) for name in mixes if name not in changed}
    shared = [name for name in mixes if plan.is_shared(subject, name) and not plan.why_left_alone(subject, name)]
    return [
        *overruled,
        *(f"{name} is shared by {subject.tie.label}, and mixed across pictures" for name in shared if subject.tie),
        *(f"{name} left alone: {why or 'the strength is 0'}" for name, why in reasons.items()),
    ]
