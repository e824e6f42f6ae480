"""Which class each person of a prompt gets for a seed. It needs no model, so the panel shows it as the user types."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from .allocate import allocate, period
from .errors import DebFilterError
from .infotext import escaped
from .members import Place
from .recipe import Recipe
from .settings import Edit, Settings
from .subjects import Subject, find_subjects
from .subjects.lexicon import singulars
from .words import Span, check_prompt_length, find_word, overlap

# A model cannot tell more apart, and each one lengthens the prompt.
MAX_PEOPLE = 24
NO_PERSON = "No person was found in the prompt, so nothing was balanced."

# Taken for a plural.
_GROUP_SIZE = 3
_NUMBERED = re.compile(r"(.+) no\. (\d{1,4})")
_BUILT_IN_ATTRIBUTES = ("gender", "age", "skin-tone")


@dataclass(frozen=True)
class Choice:
    """One class on one word of one image."""

    word: str
    spans: tuple[Span, ...]
    filter_name: str
    class_name: str
    strength: float
    # For one member of a group, once the picture shows them.
    place: Place | None = None

    def __str__(self) -> str:
        strength = "" if self.strength == 1 else f" x{self.strength:g}"
        place = f" at {self.place}" if self.place else ""
        return f"{escaped(self.word)}{place}: {self.filter_name}/{self.class_name}{strength}"


@dataclass(frozen=True)
class _Draw:
    """Outcomes that exclude each other, and their weights. None leaves the image alone."""

    outcomes: tuple[Choice | None, ...]
    weights: tuple[float, ...]


class Plan:
    def __init__(
        self, prompt: str, negative: str, settings: Settings, recipes: Mapping[str, Recipe], networks: str = ""
    ) -> None:
        """`networks` has the <lora:...> tags that a host took out of the prompt. They may name a character."""
        check_prompt_length(prompt, negative)
        self.prompt, self._settings, self.recipes = prompt, settings, recipes
        self.has_networks = bool(networks)
        self.subjects = find_subjects(
            f"{prompt}\n{networks}", negative, include=settings.include, exclude=settings.exclude, cues=_cues(recipes)
        )
        mentions = defaultdict(list)
        for subject in self.subjects:
            if not subject.skipped:
                mentions[subject.person].append(subject)
        # Each one's mentions.
        self.people: list[list[Subject]] = list(mentions.values())
        self._too_many = set(list(mentions)[MAX_PEOPLE:])
        self._own_mixes = {word.casefold().replace("_", " "): word for word in settings.people}
        self.notices: list[str] = []
        # For each person, the edits that gave way to what the prompt states.
        self.overruled: dict[int, list[str]] = defaultdict(list)
        # For each person, the attributes that edits take away from balancing.
        self._edited: dict[int, set[str]] = defaultdict(set)
        self._names = _numbered_names(self.people)
        kept = [self._place_kept(edit) for edit in settings.kept]
        # A record that fits the prompt says all there is to say.
        self.is_kept = settings.keep is not None and all(kept)
        manual = [] if self.is_kept else self._manual_draws(_attributes_at(filter(None, kept), recipes))
        balanced = [] if self.is_kept else list(self._balanced_draws())
        self._draws = [*balanced, *manual, *(_Draw((choice,), (1.0,)) for choice in kept if choice)]
        if any(settings.mixes) and not self.subjects:
            self.notices.append(NO_PERSON)
        if balanced and self._too_many:
            self.notices.append(f"The prompt names {len(self.people)} people. The first {MAX_PEOPLE} are balanced.")

    @property
    def period(self) -> int:
        """Seeds this far apart get the same classes."""
        return period([draw.weights for draw in self._draws])

    @property
    def signature(self) -> Hashable:
        """The same for prompts with the same people and mixes."""
        return tuple((tuple(map(str, draw.outcomes)), draw.weights) for draw in self._draws)

    def own_mix_word(self, subject: Subject) -> str | None:
        """The longest word of `people` that the subject's name ends with: "nurse" is for "school nurses" too."""
        words = re.split(r"[\s_]+", subject.text.casefold())
        endings = (" ".join(words[first:]) for first in range(len(words)))
        forms = (form for end in endings for form in (end, *(singulars(end) if subject.plural else ())))
        return next((self._own_mixes[form] for form in forms if form in self._own_mixes), None)

    def mixes_of(self, subject: Subject) -> dict[str, Mapping[str, float]]:
        """By filter name."""
        own = self._settings.people.get(self.own_mix_word(subject) or "", {})
        taken = {self.recipes[name].attribute for name in own}
        balance = self._settings.balance.items()
        return {name: mix for name, mix in balance if self.recipes[name].attribute not in taken} | dict(own)

    def choose(self, seed: int) -> list[Choice]:
        pin = self._settings.pin
        picks = allocate(seed if pin is None else pin, [draw.weights for draw in self._draws])
        outcomes = (draw.outcomes[pick] for draw, pick in zip(self._draws, picks, strict=True))
        return [choice for choice in outcomes if choice and choice.strength]

    def why_left_alone(self, subject: Subject, filter_name: str) -> str | None:
        """None if the filter balances this subject."""
        attribute = self.recipes[filter_name].attribute
        if self.is_kept:
            return "not in the record that is kept"
        if attribute in self._edited[subject.person]:
            return "set by an edit"
        if subject.person in self._too_many:
            return f"not among the first {MAX_PEOPLE} people"
        return subject.skipped or subject.stated.get(attribute)

    def subject_at(self, span: Span) -> Subject | None:
        """Whom a word names, or else whose class it states."""
        named = (subject for subject in self.subjects if overlap(span, _span(subject)))
        stated = (s for s in self.subjects if any(self.states(span, s, attribute) for attribute in s.stated_at))
        return next(named, None) or next(stated, None)

    def head_count(self, choices: Iterable[Choice]) -> int:
        """How many people the choices are for. A word that names nobody counts as one."""
        subjects = {choice.spans[0]: self.subject_at(choice.spans[0]) for choice in choices}
        sizes = {
            one.person if one else span: _GROUP_SIZE if one and one.plural else 1 for span, one in subjects.items()
        }
        return sum(sizes.values())

    @staticmethod
    def states(span: Span, subject: Subject, attribute: str) -> bool:
        return any(overlap(span, other) for other in subject.stated_at.get(attribute, ()))

    def follow(self, first: "Plan", seed: int) -> dict[Choice, Choice]:
        """For a later pass with this prompt: its choices, each with the first pass's choice that it carries on.

        Whoever was chosen in the first pass stays that person. Someone new stands for themselves.
        """
        earlier = first.choose(seed)
        if self.prompt == first.prompt:
            return dict(zip(earlier, earlier, strict=True))
        pairs = _match_people(self.people, first.people)
        known = {subject.start for mentions, _ in pairs for subject in mentions}
        edited_words = {edit.word.casefold() for edit in self._settings.edits if find_word(edit.word, first.prompt)}
        # A face pass often has a prompt such as "detailed face", which can only mean the one person there is.
        faces = find_word("face", self.prompt)[:1] if len(first.people) == 1 and not self.subjects else []
        choices = {
            choice: choice
            for choice in self.choose(seed)
            if choice.spans[0][0] not in known and choice.word.casefold() not in edited_words
        }
        for choice in earlier:
            attribute, found = self.recipes[choice.filter_name].attribute, find_word(choice.word, self.prompt)
            mentions = next((now for now, then in pairs if {_span(s) for s in then} & set(choice.spans)), None)
            if mentions is None:
                spans = found or faces
            else:
                retyped = [span for span in found if self.states(span, mentions[0], attribute)]
                spans = retyped or [_span(subject) for subject in mentions if subject.is_open(attribute)]
            if spans:
                choices[replace(choice, spans=tuple(spans))] = choice
        return choices

    def _balanced_draws(self) -> Iterator[_Draw]:
        for mentions in self.people:
            mixes = self.mixes_of(mentions[0])
            # A fixed order of filters: the order of keys in the user's JSON must not change who gets what.
            for name in sorted(mixes, key=lambda name: (len(self.recipes[name].classes), name)):
                free = [subject for subject in mentions if not self.why_left_alone(subject, name)]
                if not free:
                    continue
                if any(subject.plural for subject in free):
                    self.notices.append(f'"{free[0].text}" is a group: its members share one class in each image.')
                recipe = self.recipes[name]
                choice = Choice(self._names[free[0].person], tuple(map(_span, free)), name, "", self._settings.strength)
                yield _Draw(
                    tuple(replace(choice, class_name=class_name) for class_name in recipe.classes),
                    recipe.mix(mixes[name]),
                )

    def _manual_draws(self, kept: set[tuple[Span, str]]) -> list[_Draw]:
        found = ((edit, self._place(edit, find_word(edit.word, self.prompt))) for edit in self._settings.edits)
        placed = [(edit, one) for edit, one in found if one and not kept & _attributes_at([one], self.recipes)]
        for (edit, choice), (other, its_choice) in combinations(placed, 2):
            if set(choice.spans) & set(its_choice.spans):
                _check_pair(edit, other, self.recipes)
        draws = [_Draw((choice,), (1.0,)) for edit, choice in placed if edit.share == 1]
        partial: dict[tuple[str, str], list[tuple[Choice, float]]] = defaultdict(list)
        for edit, choice in placed:
            if edit.share < 1:
                partial[_share_key(edit, self.recipes)].append((choice, edit.share))
        for group in partial.values():
            choices, shares = zip(*group, strict=True)
            draws.append(_Draw((*choices, None), (*shares, max(0.0, 1 - sum(shares)))))
        return draws

    def _place_kept(self, edit: Edit) -> Choice | None:
        """On the person of that name, or else on the word, whatever the reader or the word lists now make of it."""
        named = [mentions for mentions in self.people if self._names[mentions[0].person] == edit.word]
        if named:
            return self._place(edit, list(map(_span, named[0])))
        numbered = _NUMBERED.fullmatch(edit.word)
        found = find_word(numbered[1] if numbered else edit.word, self.prompt)
        return self._place(edit, found[int(numbered[2]) - 1 :][:1] if numbered else found)

    def _place(self, edit: Edit, found: Sequence[Span]) -> Choice | None:
        recipe = self.recipes[edit.filter_name]
        if not found:
            self.notices.append(f'"{edit.word}" is not in the prompt, so {edit.filter} was not applied.')
        spans = []
        for span in found:
            subject = self.subject_at(span)
            if subject is None:
                spans.append(span)
            elif subject.child and recipe.attribute == "age":
                self.notices.append(f'"{edit.word}" is a child, and a child\'s age is never changed.')
            elif self.states(span, subject, recipe.attribute):
                self._edited[subject.person].add(recipe.attribute)
                spans.append(span)
            elif why := subject.stated.get(recipe.attribute):
                self.overruled[subject.person].append(f"{edit.filter} not applied: {why}")
                self.notices.append(f'{edit.filter} was not applied to "{edit.word}": {recipe.attribute} is {why}.')
            else:
                self._edited[subject.person].add(recipe.attribute)
                # "developer" means all of "software developer", and "person" the nurse that they work as.
                role = next((other for other in self.subjects if other.start == subject.same_as), subject)
                spans.append(_span(role))
        class_name = recipe.class_named(edit.class_name, edit.filter_name)
        unique = tuple(dict.fromkeys(spans))
        return Choice(edit.word, unique, edit.filter_name, class_name, edit.strength) if spans else None


def check_settings(settings: Settings, recipes: Mapping[str, Recipe]) -> None:
    """Refuse classes, mixes and pairs of edits that cannot be given, whatever the prompt."""
    for edit in (*settings.edits, *settings.kept):
        recipes[edit.filter_name].class_named(edit.class_name, edit.filter_name)
    for edit, other in (*combinations(settings.edits, 2), *combinations(settings.kept, 2)):
        if edit.word.casefold() == other.word.casefold():
            _check_pair(edit, other, recipes)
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


def _check_pair(edit: Edit, other: Edit, recipes: Mapping[str, Recipe]) -> None:
    """Of two edits on one person."""

    def outcome(one: Edit) -> tuple[str, bool]:
        recipe = recipes[one.filter_name]
        class_name, strength = recipe.resolve(recipe.class_named(one.class_name, one.filter_name), one.strength)
        return class_name, strength > 0

    key, its_key = _share_key(edit, recipes), _share_key(other, recipes)
    both_act = all(one.strength and one.share for one in (edit, other))
    divide_images = key == its_key and round(1000 * (edit.share + other.share)) <= 1000
    if key[1] == its_key[1] and both_act and not divide_images and outcome(edit) != outcome(other):
        first, second = (f'{one.filter}{" (reversed)" * (one.strength < 0)} on "{one.word}"' for one in (edit, other))
        raise DebFilterError(
            f"The edits {first} and {second} contradict each other. Remove one, or put both on one word with shares "
            "that add up to at most 1."
        )


def _share_key(edit: Edit, recipes: Mapping[str, Recipe]) -> tuple[str, str]:
    return edit.word.casefold(), recipes[edit.filter_name].attribute


def _attributes_at(choices: Iterable[Choice], recipes: Mapping[str, Recipe]) -> set[tuple[Span, str]]:
    return {(span, recipes[choice.filter_name].attribute) for choice in choices for span in choice.spans}


def _numbered_names(people: Sequence[Sequence[Subject]]) -> dict[int, str]:
    """What a record calls each person. People who share a word are "doctor no. 1" and "doctor no. 2"."""
    counts, seen, names = Counter(first.text.casefold() for first, *_ in people), Counter[str](), {}
    for first, *_ in people:
        seen[word := first.text.casefold()] += 1
        names[first.person] = f"{first.text} no. {seen[word]}" if counts[word] > 1 else first.text
    return names


def _span(subject: Subject) -> Span:
    return subject.start, subject.end


def _cues(recipes: Mapping[str, Recipe]) -> dict[str, list[str]]:
    cues: dict[str, list[str]] = defaultdict(list)
    for recipe in recipes.values():
        cues[recipe.attribute] += recipe.cues if recipe.attribute in _BUILT_IN_ATTRIBUTES else recipe.stating_words
    return cues


def _match_people(
    now: Sequence[list[Subject]], then: Sequence[list[Subject]]
) -> list[tuple[list[Subject], list[Subject]]]:
    """Pair people by their word, and the rest by their order."""
    missing, renamed, pairs = list(then), [], []
    for mentions in now:
        word = mentions[0].text.casefold()
        if match := next((other for other in missing if any(s.text.casefold() == word for s in other)), None):
            missing.remove(match)
            pairs.append((mentions, match))
        else:
            renamed.append(mentions)
    return pairs + list(zip(renamed, missing, strict=False))
