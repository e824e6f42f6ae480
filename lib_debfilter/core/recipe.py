"""A recipe: an attribute, its classes, and the source and target prompts for each."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from .errors import DebFilterError, FieldError, UnknownKey
from .fields import FORMAT_VERSION, NAME, WEIGHTS, WORD, as_object, document_of, texts
from .rules import mapping_of, one_of, text
from .words import Span, find_word

MAX_CLASSES = 12
MAX_EXAMPLES = 200
MAX_PROMPT_LENGTH = 1000
WORD_SLOT = "{word}"
ANY_GENDER = "any"

_LEADING_GRAMMAR = re.compile(r"^(?:(?:using|wearing|holding|with|in|on|at|an?|the) )+", re.IGNORECASE)
# "Skin tone" is the built-in attribute too, whose rules tell when a prompt states it.
_ATTRIBUTE = NAME.then(lambda name: re.sub("[ _]", "-", name.casefold()))
_PROMPTS = texts(MAX_EXAMPLES, MAX_PROMPT_LENGTH)
_PROMPTS_BY_CLASS = mapping_of(NAME, _PROMPTS, MAX_CLASSES)
_BY_GENDER = mapping_of(one_of("female", "male", ANY_GENDER), WORD, 3)


def _with_any_gender(tags: dict[str, str]) -> dict[str, str]:
    if ANY_GENDER not in tags:
        raise FieldError((), f"needs the key {ANY_GENDER!r}.")
    return tags


_TAGS = replace(_BY_GENDER, from_text=lambda tags: {ANY_GENDER: tags}).then(_with_any_gender)


class Phrase(NamedTuple):
    """What a class adds around the person's word."""

    before: str
    after: str


@dataclass(frozen=True)
class Example:
    """A source prompt, where its word stands, and its target prompt for each class."""

    source: str
    word: Span
    targets: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    attribute: Annotated[str, _ATTRIBUTE] = ""
    words: Annotated[tuple[str, ...], texts(MAX_EXAMPLES)]
    sources: Annotated[tuple[str, ...], _PROMPTS]
    # Class name to one prompt for each source.
    targets: Annotated[Mapping[str, tuple[str, ...]], _PROMPTS_BY_CLASS]
    # Class name to captions that an audit asks CLIP about.
    questions: Annotated[Mapping[str, tuple[str, ...]], _PROMPTS_BY_CLASS] = field(default_factory=dict)
    # Further words by which a prompt states the attribute.
    cues: Annotated[tuple[str, ...], texts(MAX_EXAMPLES)] = ()
    description: Annotated[str, text(MAX_PROMPT_LENGTH, shortest=0)] = ""
    # Class name, then gender, to what states the class in a prompt made of tags.
    tags: Annotated[Mapping[str, Mapping[str, str]], mapping_of(NAME, _TAGS, MAX_CLASSES)] = field(default_factory=dict)
    # The mix for settings that give none.
    weights: Annotated[Mapping[str, float], WEIGHTS] = field(default_factory=dict)

    @classmethod
    def parse(cls, value: object, name: str | None = None) -> "Recipe":
        """`name` is the attribute unless the recipe gives one."""
        given = as_object(value, "the recipe")
        return RECIPE.check({"attribute": name} | given | {"description": given.get("description") or ""}, "the recipe")

    def to_dict(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION} | {key: value for key, value in asdict(self).items() if value}

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.targets)

    def class_named(self, name: str, filter_name: str) -> str:
        """The class, checked. A filter with one class needs no class name."""
        if not name and len(self.classes) == 1:
            return self.classes[0]
        if name not in self.classes:
            choices = ", ".join(f"{filter_name}/{known}" for known in self.classes)
            problem = f"has no class {name!r}" if name else "needs a class"
            raise DebFilterError(f"The filter {filter_name} {problem}. Choose from: {choices}.")
        return name

    def mix(self, weights: Mapping[str, float]) -> tuple[float, ...]:
        """A weight for each class, from those that the settings give."""
        weights = weights or self.weights
        return tuple(weights.get(name, 0.0) if weights else 1.0 for name in self.classes)

    def resolve(self, class_name: str, strength: float) -> tuple[str, float]:
        """Of several classes, a negative strength asks for the one at the far end of the recipe's order."""
        last = len(self.classes) - 1
        if strength >= 0 or not last:
            return class_name, strength
        return self.classes[last if 2 * self.classes.index(class_name) < last else 0], -strength

    def adds_nothing(self, class_name: str) -> bool:
        return self.targets[class_name] == self.sources

    def phrase_of(self, class_name: str) -> Phrase:
        assert self.phrases
        return self.phrases[self.classes.index(class_name)]

    @property
    def stating_words(self) -> list[str]:
        """The words by which a prompt states the attribute: "wheelchair" for "using a wheelchair"."""
        added = (_LEADING_GRAMMAR.sub("", words) for phrase in self.phrases or () for words in phrase if words)
        # A class may be called "a", but a word of the neutral prompts states nothing.
        neutral = " ".join(self.sources)
        names = (name for name in self.classes if not self.adds_nothing(name) and not find_word(name, neutral))
        return [*self.cues, *added, *names]

    @cached_property
    def examples(self) -> tuple[Example, ...]:
        """The prompts with {word} filled in by each of the words."""
        fillings = [self.words if WORD_SLOT in source else ("",) for source in self.sources]
        if (count := sum(map(len, fillings))) > MAX_EXAMPLES:
            raise FieldError(("sources",), f"makes {count:,} prompts with these words; the limit is {MAX_EXAMPLES}.")
        return tuple(
            self._example(template, targets, word)
            for template, words, *targets in zip(self.sources, fillings, *self.targets.values(), strict=True)
            for word in words
        )

    @cached_property
    def phrases(self) -> tuple[Phrase, ...] | None:
        """The words that each class adds around the person, if that is all its target prompts do."""
        found = {tuple(_added_phrase(example, target) for target in example.targets) for example in self.examples}
        phrases = found.pop()
        return None if found or None in phrases else tuple(filter(None, phrases))

    def _example(self, template: str, targets: list[str], filling: str) -> Example:
        source = template.replace(WORD_SLOT, filling)
        spans = [span for word in ([filling] if filling else self.words) for span in find_word(word, source)]
        if not spans:
            raise FieldError(("sources",), f"holds {source!r}, which has none of the words: {', '.join(self.words)}.")
        word = source[slice(*spans[0])]
        return Example(source, spans[0], tuple(target.replace(WORD_SLOT, word) for target in targets))


def _consistent(recipe: Recipe) -> Recipe:
    for key in ("words", "sources", "targets"):
        if not getattr(recipe, key):
            raise FieldError((key,), "needs at least one entry.")
    for label, prompts in recipe.targets.items():
        if len(prompts) != len(recipe.sources):
            raise FieldError(
                ("targets", label), f"has {len(prompts)} target prompts for {len(recipe.sources)} sources."
            )
    for key in ("questions", "tags", "weights"):
        for label in getattr(recipe, key):
            if label not in recipe.classes:
                raise UnknownKey((key,), label, recipe.classes)
    for example in recipe.examples:
        if len(set(example.targets)) < len(example.targets) or example.targets == (example.source,):
            raise FieldError(("targets",), f"must differ from each other and from their source, {example.source!r}.")
    return recipe


RECIPE = document_of(Recipe).then(_consistent)


def _added_phrase(example: Example, target: str) -> Phrase | None:
    start, end = example.word
    head, word, tail = map(re.escape, (example.source[:start], example.source[start:end], example.source[end:]))
    any_article = re.sub(r"\ban?\\ $", "an? ", head, flags=re.IGNORECASE)
    match = re.fullmatch(f"{any_article}(?:(.+?) )??{word}(?: (.+))?{tail}", target, re.IGNORECASE)
    return Phrase(match[1] or "", match[2] or "") if match else None
