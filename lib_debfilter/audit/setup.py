"""How audits, tuning and explanations generate their pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from PIL import Image

from ..core.errors import DebFilterError
from ..core.filter import Filter
from ..core.job import Job
from ..core.model import Model
from ..core.recipe import Recipe
from ..core.settings import Edit, Settings
from ..core.subjects import find_subjects
from ..core.words import check_prompt_length, find_word
from ..storage.library import Library
from ..storage.pictures import Picture, Request, Sampling


class Generator(Protocol):
    """What this package needs of the application."""

    library: Library

    @property
    def model(self) -> Model: ...

    def conditions(self, prompts: Sequence[str]) -> object: ...

    def job(self, settings: Settings) -> Job: ...

    def filter(self, name: str) -> Filter: ...

    def generate(
        self, requests: Sequence[Request], settings: Settings, sampling: Sampling, record_changes: bool = False
    ) -> Iterator[Picture]: ...


@dataclass(frozen=True)
class Setup:
    generator: Generator
    settings: Settings
    sampling: Sampling
    seed: int = 0

    @property
    def checkpoint(self) -> str:
        return self.generator.model.identity.checkpoint

    def pictures(
        self, requests: Sequence[Request], edits: Iterable[Edit], record_changes: bool = False
    ) -> list[Picture]:
        """With these edits alone. The settings still decide how and when a filter acts."""
        settings = replace(self.settings, balance={}, people={}, keep=None, edits=tuple(edits))
        return list(self.generator.generate(requests, settings, self.sampling, record_changes))

    def images(self, requests: Sequence[Request], edits: Iterable[Edit] = ()) -> list[Image.Image]:
        return [picture.image for picture in self.pictures(requests, edits)]


def word_to_edit(prompt: str, recipe: Recipe) -> str:
    """One of the recipe's own words if the prompt has it, or else the first person whose class is not stated."""
    check_prompt_length(prompt, "")
    words = [word for word in recipe.words if find_word(word, prompt)]
    people = [subject for subject in find_subjects(prompt) if not (subject.skipped or subject.child)]
    stated = [subject.text for subject in people if recipe.attribute in subject.stated]
    words = [word for word in words + [subject.text for subject in people] if word not in stated]
    if not words:
        raise DebFilterError(f"No adult whose {recipe.attribute} is left open was found in {prompt!r}. Name a person.")
    return words[0]
