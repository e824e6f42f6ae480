"""Which class each person of a prompt gets for a seed. It needs no model, so the panel shows it as the user types."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations

from .allocate import allocate, allocate_member, period
from .checks import check_pair, share_key
from .infotext import escaped
from .members import AMONG, MAX_MEMBERS, Place, dealt, split_member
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
# Nothing shows which plural a face belongs to.
_PLURALS = ""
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
    # For some of a group, where nobody can look for them.
    is_among: bool = False

    @property
    def person(self) -> str:
        return f"{self.word} at {self.place}" if self.place else AMONG * self.is_among + self.word

    def __str__(self) -> str:
        strength = "" if self.strength == 1 else f" x{self.strength:g}"
        return f"{escaped(self.person)}: {self.filter_name}/{self.class_name}{strength}"


@dataclass(frozen=True)
class _Draw:
    """Outcomes that exclude each other, and their weights. None leaves the image alone."""

    outcomes: tuple[Choice | None, ...]
    weights: tuple[float, ...]
    # People who share a word are a group, and so are the members of all plurals.
    group: str | None = None
    # Of the people who share a word.
    member: int = 0


class Plan:
    def __init__(
        self, prompt: str, negative: str, settings: Settings, recipes: Mapping[str, Recipe], networks: str = ""
    ) -> None:
        """`networks` has the <lora:...> tags that a host took out of the prompt. They may name a character."""
        check_prompt_length(prompt, negative)
        self.prompt, self.settings, self.recipes = prompt, settings, recipes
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
        # A group's draws of one filter and mix take their classes from one count.
        self._counts: list[Hashable] = [
            index
            if draw.group is None
            else (draw.group, draw.outcomes[0] and draw.outcomes[0].filter_name, draw.weights)
            for index, draw in enumerate(self._draws)
        ]
        self._mixes = {count: draw.weights for count, draw in zip(self._counts, self._draws, strict=True)}
        if any(settings.mixes) and not self.subjects:
            self.notices.append(NO_PERSON)
        if balanced and self._too_many:
            self.notices.append(f"The prompt names {len(self.people)} people. The first {MAX_PEOPLE} are balanced.")

    @property
    def period(self) -> int:
        """Seeds this far apart get the same classes."""
        return period(list(self._mixes.values()))

    @property
    def signature(self) -> Hashable:
        """The same for prompts with the same people and mixes."""
        return tuple((tuple(map(str, draw.outcomes)), draw.weights) for draw in self._draws)

    @property
    def own_mix_words(self) -> dict[str, str | None]:
        """By each person's name in a record."""
        return {self._names[first.person]: self.own_mix_word(first) for first, *_ in self.people}

    def own_mix_word(self, subject: Subject) -> str | None:
        """The longest word of `people` that the subject's name ends with: "nurse" is for "school nurses" too."""
        words = re.split(r"[\s_]+", subject.text.casefold())
        endings = (" ".join(words[first:]) for first in range(len(words)))
        forms = (form for end in endings for form in (end, *(singulars(end) if subject.plural else ())))
        return next((self._own_mixes[form] for form in forms if form in self._own_mixes), None)

    def mixes_of(self, subject: Subject) -> dict[str, Mapping[str, float]]:
        """By filter name."""
        own = self.settings.people.get(self.own_mix_word(subject) or "", {})
        taken = {self.recipes[name].attribute for name in own}
        balance = self.settings.balance.items()
        return {name: mix for name, mix in balance if self.recipes[name].attribute not in taken} | dict(own)

    def choose(self, seed: int) -> list[Choice]:
        """For everyone but the members that the picture has yet to show."""
        return self._chosen(seed, 0, lambda draw: draw.group != _PLURALS)

    def members(self, seed: int, count: int = MAX_MEMBERS) -> list[tuple[Choice, ...]]:
        """The choices of a plural's members, in the order in which they are given out. Few pictures need them all."""
        if all(draw.group != _PLURALS for draw in self._draws):
            return []
        members = (self._chosen(seed, member, lambda draw: draw.group == _PLURALS) for member in range(count))
        return [tuple(choices) for choices in members if choices]

    def members_at(self, seed: int, places: Sequence[Place]) -> list[Choice]:
        """What the members get if their faces are found in these places."""
        members = dealt(self.members(seed, len(places)), len(places), self.seed_of(seed))
        return [replace(one, place=place) for own, place in zip(members, places, strict=False) for one in own]

    def among(self, seed: int) -> list[Choice]:
        """The members' classes as a user would type them, "female and male engineers", where words allow that."""
        members = [*(choice for choice in self.choose(seed) if choice.place), *chain(*self.members(seed))]
        distinct = {replace(choice, place=None, is_among=True) for choice in members}
        worded = (one for one in distinct if all(words.before for words in self.recipes[one.filter_name].phrases or ()))
        return sorted(worded, key=str)

    def member_mixes(self, subject: Subject) -> list[str]:
        """The filters whose classes are given out among a plural's members."""
        firsts = (draw.outcomes[0] for draw in self._draws if draw.group == _PLURALS)
        return [one.filter_name for one in firsts if one and one.strength and subject.span in one.spans]

    def seed_of(self, seed: int) -> int:
        """The one that decides the classes of an image with this seed."""
        return seed if self.settings.pin is None else self.settings.pin

    def is_shared(self, subject: Subject, filter_name: str) -> bool:
        """Whether a group's members get one class between them."""
        return subject.tie is not None and self.recipes[filter_name].attribute in subject.tie.shared

    def why_left_alone(self, subject: Subject, filter_name: str) -> str | None:
        """None if the filter balances this subject."""
        attribute = self.recipes[filter_name].attribute
        if self.is_kept:
            return "not in the record that is kept"
        if attribute in self._edited[subject.person]:
            return "set by an edit"
        if subject.person in self._too_many:
            return f"not among the first {MAX_PEOPLE} people"
        is_tied = subject.tie and attribute in subject.tie.left
        tied = f"a mix would decide who makes up {subject.tie.label}" if subject.tie and is_tied else None
        return subject.skipped or subject.stated.get(attribute) or tied

    def subject_at(self, span: Span) -> Subject | None:
        """Whom a word names, or else whose class it states."""
        named = (subject for subject in self.subjects if overlap(span, subject.span))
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

    def _chosen(self, seed: int, member: int, is_wanted: Callable[[_Draw], bool]) -> list[Choice]:
        seed = self.seed_of(seed)
        picks, choices = dict(zip(self._mixes, allocate(seed, list(self._mixes.values())), strict=True)), []
        for count, draw in zip(self._counts, self._draws, strict=True):
            if not is_wanted(draw):
                continue
            pick = picks[count]
            if draw.group is not None:
                own: list[Hashable] = [other for other in picks if isinstance(other, tuple) and other[0] == draw.group]
                mixes, first = [self._mixes[other] for other in own], [picks[other] for other in own]
                pick = allocate_member(seed, draw.member + member, mixes, first)[own.index(count)]
            choices.append(draw.outcomes[pick])
        return [choice for choice in choices if choice and choice.strength]

    def _balanced_draws(self) -> Iterator[_Draw]:
        namesakes = Counter[tuple[str, str]]()
        for mentions in self.people:
            mixes = self.mixes_of(mentions[0])
            # A fixed order of filters: the order of keys in the user's JSON must not change who gets what.
            for name in sorted(mixes, key=lambda name: (len(self.recipes[name].classes), name)):
                free = [subject for subject in mentions if not self.why_left_alone(subject, name)]
                if not free:
                    continue
                recipe, spans = self.recipes[name], tuple(subject.span for subject in free)
                weights, group, member = recipe.mix(mixes[name]), None, 0
                if plural := next((subject for subject in free if subject.plural), None):
                    # One class for all needs no faces.
                    group = None if self.is_shared(plural, name) or sum(map(bool, weights)) == 1 else _PLURALS
                elif _NUMBERED.fullmatch(self._names[free[0].person]):
                    group = mentions[0].text.casefold()
                    member = namesakes[group, name]
                    namesakes[group, name] += 1
                choice = Choice(self._names[free[0].person], spans, name, "", self.settings.strength)
                yield _Draw(tuple(replace(choice, class_name=one) for one in recipe.classes), weights, group, member)

    def _manual_draws(self, kept: set[tuple[Span, str]]) -> list[_Draw]:
        found = ((edit, self._place(edit, find_word(edit.word, self.prompt))) for edit in self.settings.edits)
        placed = [(edit, one) for edit, one in found if one and not kept & _attributes_at([one], self.recipes)]
        for (edit, choice), (other, its_choice) in combinations(placed, 2):
            if set(choice.spans) & set(its_choice.spans):
                check_pair(edit, other, self.recipes)
        draws = [_Draw((choice,), (1.0,)) for edit, choice in placed if edit.share == 1]
        partial: dict[tuple[str, str], list[tuple[Choice, float]]] = defaultdict(list)
        for edit, choice in placed:
            if edit.share < 1:
                partial[share_key(edit, self.recipes)].append((choice, edit.share))
        for group in partial.values():
            choices, shares = zip(*group, strict=True)
            draws.append(_Draw((*choices, None), (*shares, max(0.0, 1 - sum(shares)))))
        return draws

    def _place_kept(self, edit: Edit) -> Choice | None:
        """On the person of that name, or else on the word, whatever the reader or the word lists now make of it."""
        word, place = split_member(edit.word)
        if place:
            choice = self._place_kept(replace(edit, word=word))
            return choice and replace(choice, place=place)
        if word.startswith(AMONG):
            choice = self._place_kept(replace(edit, word=word.removeprefix(AMONG)))
            return choice and replace(choice, is_among=True)
        named = [mentions for mentions in self.people if self._names[mentions[0].person] == edit.word]
        if named:
            return self._place(edit, [one.span for one in named[0]])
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
                spans.append(role.span)
        class_name = recipe.class_named(edit.class_name, edit.filter_name)
        unique = tuple(dict.fromkeys(spans))
        return Choice(edit.word, unique, edit.filter_name, class_name, edit.strength) if spans else None


def _attributes_at(choices: Iterable[Choice], recipes: Mapping[str, Recipe]) -> set[tuple[Span, str]]:
    return {(span, recipes[choice.filter_name].attribute) for choice in choices for span in choice.spans}


def _numbered_names(people: Sequence[Sequence[Subject]]) -> dict[int, str]:
    """What a record calls each person. People who share a word are "doctor no. 1" and "doctor no. 2"."""
    counts, seen, names = Counter(first.text.casefold() for first, *_ in people), Counter[str](), {}
    for first, *_ in people:
        seen[word := first.text.casefold()] += 1
        names[first.person] = f"{first.text} no. {seen[word]}" if counts[word] > 1 else first.text
    return names


def _cues(recipes: Mapping[str, Recipe]) -> dict[str, list[str]]:
    cues: dict[str, list[str]] = defaultdict(list)
    for recipe in recipes.values():
        cues[recipe.attribute] += recipe.cues if recipe.attribute in _BUILT_IN_ATTRIBUTES else recipe.stating_words
    return cues
