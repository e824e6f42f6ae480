"""Derive the word lists in lib_debfilter/core/subjects/words/wordnet from WordNet 3.0.

    apt-get install wordnet-base
    python tools/build_lexicon.py

Corrections belong in the lists one folder up, which take precedence over these.
"""

import argparse
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

OUTPUT = Path(__file__).resolve().parents[1] / "lib_debfilter/core/subjects/words/wordnet"
HEADER = "# Derived from WordNet 3.0, copyright 2006 Princeton University (see LICENSE) by tools/build_lexicon.py.\n"
ANIMAL, LOCATION, PERSON = 5, 15, 18  # lexicographer file numbers
SENSE_KEY_PARTS = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}
PLAIN = re.compile(r"[a-z]{2,}( [a-z]+){0,3}")
AGENT = re.compile(r"..(er|or|ist|ian|ant)$")
PLAINEST = {"man", "woman", "boy", "girl", "lady", "person", "child", "baby", "adult", "male", "female", "old", "young"}
INSULT = re.compile(r"offensive|derogatory|disparag|slur|obscene|vulgar")
FEMALE = re.compile(r"(an?|the) (\w+ ){0,2}?(woman|girl|female|wife|mother|daughter|sister)\b(?!')(?! or)")
MALE = re.compile(r"(an?|the) (\w+ ){0,2}?(man|boy|male|husband|father|son|brother)\b(?!')(?! or)")
CHILD = re.compile(r"an? (\w+ ){0,2}?(child|boy|girl|baby|infant)\b(?!')(?! or)")
TRADES = {
    "athlete", "businessperson", "communicator", "creator", "engineer", "entertainer", "expert", "lawman", "leader",
    "professional", "relative", "scholar", "scientist", "serviceman", "worker",
}  # fmt: skip
NATIVES = {"African", "Amerindian", "Asiatic", "European", "inhabitant", "native", "Native American", "Semite"}
NOT_GENDERING = re.compile(r"\b(of|or|who|for|to|with|person|someone)\b")


@dataclass(frozen=True)
class Synset:
    category: int
    lemmas: tuple[str, ...]
    parents: tuple[str, ...]
    is_instance: bool
    gloss: str


def records(path: Path) -> Iterator[str]:
    return (line for line in path.read_text(encoding="latin-1").splitlines() if not line.startswith(" "))


def spaced(lemma: str) -> str:
    return re.sub(r"[_-]", " ", lemma)


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.synsets = {line[:8]: self._parse_synset(line) for line in records(folder / "data.noun")}
        self.senses: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for part in ("noun", "verb", "adj", "adv"):
            for fields in map(str.split, records(folder / f"index.{part}")):
                self.senses[part][spaced(fields[0])] = fields[-int(fields[2]) :]
        self.uses: Counter[tuple[str, str]] = Counter()
        for key, _, count in map(str.split, records(folder / "cntlist.rev")):
            lemma, sense = key.split("%")
            self.uses[spaced(lemma), SENSE_KEY_PARTS[sense[0]]] += int(count)
        self.irregular_verbs = {line.split()[0] for line in records(folder / "verb.exc")}

    @staticmethod
    def _parse_synset(line: str) -> Synset:
        head, gloss = line.split(" | ", 1)
        fields = head.split()
        lemmas = tuple(spaced(lemma) for lemma in fields[4 : 4 + 2 * int(fields[3], 16) : 2])
        parents = tuple(fields[i + 1] for i, field in enumerate(fields) if field in ("@", "@i"))
        return Synset(int(fields[1]), lemmas, parents, "@i" in fields, gloss)

    def common_senses(self, word: str) -> list[Synset]:
        """The senses written in lower case, commonest first."""
        synsets = (self.synsets[offset] for offset in self.senses["noun"].get(word, ()))
        return [synset for synset in synsets if word in synset.lemmas]

    def main_part(self, word: str) -> str | None:
        """The part of speech a word has most often; an adjective wins a tie, then a noun."""
        parts = [part for part in ("adj", "noun", "verb", "adv") if word in self.senses[part]]
        if "noun" in parts and not self.common_senses(word):
            parts.remove("noun")
        return max(parts, key=lambda part: self.uses[word, part], default=None)

    def descends_from(self, synset: Synset, lemmas: set[str]) -> bool:
        parents = [self.synsets[offset] for offset in synset.parents]
        return any(parent.lemmas[0] in lemmas or self.descends_from(parent, lemmas) for parent in parents)


def first_senses(wordnet: WordNet) -> dict[str, Synset]:
    plain = filter(PLAIN.fullmatch, wordnet.senses["noun"])
    return {word: senses[0] for word in plain if (senses := wordnet.common_senses(word))}


def described_as(pattern: re.Pattern[str], synset: Synset) -> bool:
    match = pattern.match(synset.gloss)
    return bool(match and not NOT_GENDERING.search(match[0]))


def people_lists(wordnet: WordNet) -> dict[str, Iterable[str]]:
    nouns = first_senses(wordnet)
    ever_persons = {word for word in nouns if any(sense.category == PERSON for sense in wordnet.common_senses(word))}
    persons = {w: s for w, s in nouns.items() if s.category == PERSON and len(w) > 2 and not INSULT.search(s.gloss)}

    def is_literal(phrase: str) -> bool:
        """False for idioms ("night owl") and for phrases better read word by word ("old man")."""
        *modifiers, head = phrase.split()
        is_role = head in persons or bool(AGENT.search(head))
        return not modifiers or (is_role and PLAINEST.isdisjoint([*modifiers, head]) and "of" not in modifiers)

    persons = {word: synset for word, synset in persons.items() if is_literal(word)}
    return {
        "people": {w for w in persons if wordnet.main_part(w) == "noun"},
        "trades": {
            w for w, s in persons.items() if wordnet.main_part(w) == "noun" and wordnet.descends_from(s, TRADES)
        },
        "adjective people": {w for w in persons if wordnet.main_part(w) == "adj"},
        "rarely people": {w for w in ever_persons - persons.keys() if " " not in w and AGENT.search(w)},
        "female": {w for w, s in persons.items() if described_as(FEMALE, s)},
        "male": {w for w, s in persons.items() if described_as(MALE, s)},
        "child": {w for w, s in persons.items() if described_as(CHILD, s)},
        "not people": {w for w in nouns.keys() - ever_persons if " " in w and w.split()[-1] in persons},
    }


def name_lists(wordnet: WordNet) -> dict[str, Iterable[str]]:
    names: dict[str, set[str]] = {"famous": set(), "artists": set(), "places": set()}
    for synset in wordnet.synsets.values():
        if not synset.is_instance or synset.category not in (PERSON, LOCATION):
            continue
        is_artist = wordnet.descends_from(synset, {"painter", "photographer", "sculptor", "architect", "illustrator"})
        section = "places" if synset.category == LOCATION else "artists" if is_artist else "famous"
        for name in filter(PLAIN.fullmatch, map(str.lower, synset.lemmas)):
            is_main_sense = wordnet.synsets[wordnet.senses["noun"][name][0]].category == synset.category
            if is_main_sense and wordnet.main_part(name) is None and len(name) > 3:
                names[section].add(name)
    return {**names, "peoples": peoples(wordnet)}


def peoples(wordnet: WordNet) -> set[str]:
    """Words such as "Carthaginian", unless they are also plain words or slurs."""
    natives = (s for s in wordnet.synsets.values() if s.category == PERSON and not s.is_instance)
    return {
        name.lower()
        for synset in natives
        if wordnet.descends_from(synset, NATIVES) and not INSULT.search(synset.gloss)
        for name in synset.lemmas
        if re.fullmatch("[A-Z][a-z]{4,}", name) and not wordnet.common_senses(name.lower())
    }


def grammar_lists(wordnet: WordNet) -> dict[str, Iterable[str]]:
    words = {w for part in wordnet.senses.values() for w in part if re.fullmatch(r"[a-z]{2,14}", w)}
    parts = {word: wordnet.main_part(word) for word in words}
    return {
        "nouns": {w for w in words if parts[w] == "noun"},
        "adjectives": {w for w in words if parts[w] == "adj"},
        "adverbs": {w for w in words if parts[w] == "adv"},
        "mostly verbs": {w for w in words if parts[w] == "verb"},
        "sometimes verbs": {w for w in words if parts[w] != "verb" and w in wordnet.senses["verb"]},
        "irregular verb forms": {w for w in wordnet.irregular_verbs if w.isalpha()},
        "animals": {w for w, s in first_senses(wordnet).items() if s.category == ANIMAL and parts.get(w) == "noun"},
    }


def write_lists(path: Path, sections: dict[str, Iterable[str]], header: str = HEADER) -> None:
    text = header
    for title, entries in sections.items():
        unbreakable = ", ".join(entry.replace(" ", "_") for entry in sorted(entries))
        text += f"\n[{title}]\n{textwrap.fill(unbreakable, 120).replace('_', ' ')}\n"
    path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the person finder's word lists from WordNet 3.0.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("/usr/share/wordnet"))
    wordnet = WordNet(parser.parse_args().folder)
    write_lists(OUTPUT / "people.txt", people_lists(wordnet))
    write_lists(OUTPUT / "names.txt", name_lists(wordnet))
    write_lists(OUTPUT / "grammar.txt", grammar_lists(wordnet))


if __name__ == "__main__":
    main()
