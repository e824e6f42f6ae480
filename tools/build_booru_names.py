"""Derive lib_debfilter/core/subjects/words/booru/names.txt from the tag list of a1111-sd-webui-tagcomplete.

python -m tools.build_booru_names a1111-sd-webui-tagcomplete/tags/danbooru.csv
"""

import argparse
import csv
import re
from pathlib import Path

from tools.build_lexicon import OUTPUT, write_lists

HEADER = (
    "# Danbooru's tags, as listed by a1111-sd-webui-tagcomplete, copyright 2022 Dominik Reh (see LICENSE).\n"
    "# Derived by tools/build_booru_names.py.\n"
)
# By Danbooru's category: the list, and the fewest pictures from which a checkpoint may have learned a tag.
LISTS = {"4": ("characters", 50), "3": ("series", 300), "1": ("artists", 100)}
GENERAL, ARTIST = "0", "1"
COMMON = 1000
NAME = re.compile(r"(?=.{4})[a-z]+( [a-z]+){0,3}")
OBSCENE = re.compile(r"porn|hentai|\bloli|sexy|\bsex\b|\bpedo|\bshota|\bdick|\bfuta$")


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the lists of characters, series and artists from booru tags.")
    parser.add_argument("tags", type=Path)
    names: dict[str, set[str]] = {title: set() for title, _ in LISTS.values()}
    things: set[str] = set()  # "fox girl" names a character or two, and far more often none
    with parser.parse_args().tags.open(encoding="utf-8", newline="") as file:
        for tag, category, pictures, aliases in csv.reader(file):
            # An artist keeps the qualifier, which would otherwise look like a character's series.
            name = " ".join(re.split(r"[_:/!.()-]+", tag if category == ARTIST else tag.partition("_(")[0])).strip()
            if category == GENERAL and "(" not in tag and int(pictures) >= COMMON:
                things |= {name, name.removesuffix("s"), *aliases.replace("_", " ").split(",")}
            elif (
                category in LISTS
                and int(pictures) >= LISTS[category][1]
                and NAME.fullmatch(name)
                and not OBSCENE.search(name)
            ):
                names[LISTS[category][0]].add(name)
    write_lists(
        OUTPUT.with_name("booru") / "names.txt", {title: found - things for title, found in names.items()}, HEADER
    )


if __name__ == "__main__":
    main()
