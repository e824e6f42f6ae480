"""Gather the published prompts that tools/train_names.py learns from. Keep the output outside the project.

    python -m tools.collect_prompts CivitaiModelList ImageReward/data/refl_data.json prompts.jsonl

The first is a clone of dfanr/CivitaiModelList, the second a file of THUDM/ImageReward. Three in ten of the creators
and of the ImageReward prompts are left out, so that accuracy can be measured on them.
"""

import argparse
import hashlib
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SEXUAL = re.compile(
    r"nsfw|nude|naked|nipple|sex\b|pussy|penis|\bcum|loli|shota|porn|hentai|topless|panties|underwear|lingerie|erotic"
    r"|cameltoe|bondage|\bass\b|vagin|areol|crotch|pubic|seduct|sexy",
    re.IGNORECASE,
)
SOMEBODY = {"character", "celebrity", "game character", "anime character", "actress", "real person"}
NOBODY = {"style", "art style", "artstyle", "clothing", "clothes", "concept", "poses", "background", "tool", "artist"}
LONGEST = 1500
SET_ASIDE = 77  # of 256


def is_set_aside(key: str) -> bool:
    return hashlib.sha1(key.encode()).digest()[0] < SET_ASIDE


def models(clone: Path) -> Iterator[dict[str, Any]]:
    git = ["git", "-C", str(clone)]
    rows = subprocess.check_output([*git, "ls-tree", "-r", "-z", "HEAD"], text=True).split("\0")
    with subprocess.Popen([*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdin and reader.stdout
        for row in rows:
            if row.endswith(".json") and "/normal/" in row:
                reader.stdin.write(f"{row.split()[2]}\n".encode())
                reader.stdin.flush()
                header = reader.stdout.readline().split()
                try:
                    yield json.loads(reader.stdout.read(int(header[2]) + 1))
                except (IndexError, ValueError):
                    continue  # absent from a partial clone, or no JSON


def shows_somebody(model: dict[str, Any]) -> bool | None:
    """What the creator's tags suggest about the model's example pictures; None if they do not tell."""
    if model["type"] == "Checkpoint":
        return False
    somebody, nobody = model["poi"] or not SOMEBODY.isdisjoint(model["tags"]), not NOBODY.isdisjoint(model["tags"])
    return None if somebody == nobody else somebody


def examples(model: dict[str, Any]) -> list[str]:
    images = [image for version in model.get("modelVersions", []) for image in version.get("images", [])]
    prompts = [(image.get("meta") or {}).get("prompt") for image in images if image.get("nsfw") in ("None", False)]
    return [prompt for prompt in prompts if isinstance(prompt, str) and not SEXUAL.search(prompt)]


def collect(clone: Path, image_reward: Path) -> Iterator[tuple[str, bool]]:
    for model in models(clone):
        is_named = shows_somebody(model)
        if is_named is not None and not is_set_aside(str((model.get("creator") or {}).get("username"))):
            yield from ((prompt, is_named) for prompt in examples(model)[: 2 if model["type"] == "Checkpoint" else 1])
    for entry in json.loads(image_reward.read_text(encoding="utf-8")):
        if not is_set_aside(entry["text"][:40]) and not SEXUAL.search(entry["text"]):
            yield entry["text"], False


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Gather published prompts, with a guess at whether each names someone."
    )
    for name in ("civitai", "image_reward", "output"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    found = {prompt[:80]: (prompt, named) for prompt, named in collect(given.civitai, given.image_reward)}
    lines = [json.dumps({"prompt": text, "named": named}) for text, named in found.values() if len(text) <= LONGEST]
    given.output.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
