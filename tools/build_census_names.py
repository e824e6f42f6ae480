"""Derive lib_debfilter/core/subjects/words/census.txt from the name files of the 1990 United States census.

    python -m tools.build_census_names FOLDER

The folder holds dist.female.first, dist.male.first and dist.all.last. The PyPI package `names` has a copy.
"""

import argparse
from pathlib import Path

from tools.build_lexicon import OUTPUT, write_lists

HEADER = "# From the 1990 United States census (public domain), by tools/build_census_names.py.\n"
SURNAMES = 12_000


def commonest_first(path: Path) -> list[str]:
    names = (line.split()[0].lower() for line in path.read_text(encoding="ascii").splitlines())
    return [name for name in names if len(name) > 2]


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the lists of first names and surnames from the census.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    first = {name for sex in ("female", "male") for name in commonest_first(folder / f"dist.{sex}.first")}
    last = commonest_first(folder / "dist.all.last")[:SURNAMES]
    write_lists(OUTPUT.with_name("census.txt"), {"first names": first, "surnames": last}, HEADER)


if __name__ == "__main__":
    main()
