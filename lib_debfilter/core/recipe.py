"""A recipe: an attribute, its classes, and the source and target prompts for each."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

from .errors import DebFilterError
from .fields import FORMAT_VERSION, as_document, as_list, as_name, as_object, as_text, as_texts, as_weights
from .words import Span, find_word

MAX_CLASSES = 12
MAX_EXAMPLES = 200
MAX_PROMPT_LENGTH = 1000
WORD_SLOT = "{word}"
ANY_GENDER = "any"

_LEADING_GRAMMAR = re.compile(r"^(?:(?:using|wearing|holding|with|in|on|at|an?|the) )+", re.IGNORECASE)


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


@dataclass(frozen=True)
class Recipe:
    attribute: str
    words: tuple[str, ...]
    sources: tuple[str, ...]
    # Class name to one prompt for each source.
    targets: Mapping[str, tuple[str, ...]]
    # Class name to captions that an audit asks CLIP about.
    questions: Mapping[str, tuple[str, ...]]
    # Further words by which a prompt states the attribute.
    cues: tuple[str, ...]
    description: str
    # Class name, then gender, to what states the class in a prompt made of tags.
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The mix for settings that give none.
    weights: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, value: object, name: str | None = None) -> "Recipe":
        """`name` is the attribute unless the recipe gives one."""
        given = as_document(value, "the recipe", [entry.name for entry in fields(cls)])
        description = given.get("description")
        recipe = cls(
            # "Skin tone" is the built-in attribute too, whose rules tell when a prompt states it.
            attribute=re.sub("[ _]", "-", as_name(given.get("attribute", name), "attribute").casefold()),
            words=as_texts(given.get("words"), "words", MAX_EXAMPLES),
            sources=as_texts(given.get("sources"), "sources", MAX_EXAMPLES, MAX_PROMPT_LENGTH),
            targets=_prompts_by_class(given.get("targets"), "targets"),
            questions=_prompts_by_class(given.get("questions", {}), "questions"),
            cues=as_texts(given.get("cues", []), "cues", MAX_EXAMPLES),
            description=as_text(description, "description", MAX_PROMPT_LENGTH) if description else "",
            tags={name: _tags(tags, f"tags.{name}") for name, tags in as_object(given.get("tags", {}), "tags").items()},
            weights=as_weights(given.get("weights", {}), "weights"),
        )
        if not (recipe.targets and recipe.sources and recipe.words):
            raise DebFilterError("A recipe needs at least one word, one source prompt and one target prompt.")
        for label, prompts in recipe.targets.items():
            if len(prompts) != len(recipe.sources):
                raise DebFilterError(f"{label} has {len(prompts)} target prompts for {len(recipe.sources)} sources.")
        for key in ("questions", "tags", "weights"):
            as_object(getattr(recipe, key), key, recipe.classes)
        for example in recipe.examples:
            if len(set(example.targets)) < len(example.targets) or example.targets == (example.source,):
                raise DebFilterError(f"The targets of {example.source!r} must differ from it and from each other.")
        return recipe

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
            raise DebFilterError(f"The filter {filter_name} has no class {name!r}. Choose from: {choices}.")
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
            raise DebFilterError(f"The recipe makes {count:,} source prompts; the limit is {MAX_EXAMPLES}.")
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
            raise DebFilterError(f"The source prompt {source!r} has none of the words: {', '.join(self.words)}.")
        word = source[slice(*spans[0])]
        return Example(source, spans[0], tuple(target.replace(WORD_SLOT, word) for target in targets))


def _prompts_by_class(value: object, where: str) -> dict[str, tuple[str, ...]]:
    return {
        as_name(name, f"A class in {where}"): as_texts(prompts, f"{where}.{name}", MAX_EXAMPLES, MAX_PROMPT_LENGTH)
        for name, prompts in as_list(list(as_object(value, where).items()), where, MAX_CLASSES)
    }


def _tags(value: object, where: str) -> dict[str, str]:
    by_gender = as_object(
        {ANY_GENDER: value} if isinstance(value, str) else value, where, ["female", "male", ANY_GENDER]
    )
    return {gender: as_text(by_gender.get(gender), f"{where}.{gender}") for gender in (*by_gender, ANY_GENDER)}


def _added_phrase(example: Example, target: str) -> Phrase | None:
    start, end = example.word
    head, word, tail = map(re.escape, (example.source[:start], example.source[start:end], example.source[end:]))
    any_article = re.sub(r"\ban?\\ $", "an? ", head, flags=re.IGNORECASE)
    match = re.fullmatch(f"{any_article}(?:(.+?) )??{word}(?: (.+))?{tail}", target, re.IGNORECASE)
    return Phrase(match[1] or "", match[2] or "") if match else None
