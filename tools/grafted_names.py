"""Put made-up names into prompts that have none.

Published prompts that name somebody are mostly one site's tag lists. Without these, the model would learn that nobody
in a sentence or in a painting has a name.
"""

import random

from lib_debfilter.core.subjects import Subject
from lib_debfilter.core.subjects.lexicon import words

# Each replaces the start of the prompt, up to the end of its first person word.
PLACES = (
    "{name} as {before}{person}",
    "{name} as a {person}",
    "portrait of {name} as a {person}",
    "{name} {person}",
    "portrait of {name}, {person}",
    "{name}, {before}{person}",
    "{before}{person}, {name},",
    "{before}{name} {person}",
    "{before}{person} {name}",
    "{before}{person}, outdoors, {trigger},",
    "{before}{person} who looks like {name},",
)


class Grafter:
    def __init__(self) -> None:
        self._random = random.Random(0)
        self._common, self._first, self._last, self._characters = (
            sorted(words(name))
            for name in ("names:given names", "census:first names", "census:surnames", "booru/names:characters")
        )

    def graft(self, prompt: str, person: Subject) -> str:
        choose = self._random.choice
        first, last = choose(choose((self._common, self._first))), choose(self._last)
        full, trigger = f"{first} {last}", choose((first + last, first.title() + last.title()))
        name = choose((full, full, full, full.title(), trigger, trigger, choose(self._characters)))
        start = choose(PLACES).format(name=name, trigger=trigger, before=prompt[: person.start], person=person.text)
        return start + prompt[person.end :]
