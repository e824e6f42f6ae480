"""Give a testbed plurals that mean what their singulars mean. On a wide canvas either draws a row of people.

The new tokens take the ids of words that mean nothing in this world, so no shape changes.
Usage: python -m benchmarks.training.plurals TESTBED     It is changed in place.
"""

import json
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file
from transformers import CLIPTokenizer

from . import world

folder = Path(sys.argv[1])
clip = folder / "clip"
tokenizer = CLIPTokenizer.from_pretrained(clip)
vocabulary = json.loads((clip / "vocab.json").read_text())
header, *merges = (clip / "merges.txt").read_text().splitlines()
nouns = sorted({job.split()[-1] for job in world.OCCUPATIONS} - {"person"})
plurals = {noun: noun[:-1] + "ies" if noun.endswith("y") else noun + "s" for noun in nouns}
kept = set(tokenizer.tokenize(" ".join([world.vocabulary_text(), *plurals.values(), "group team two three four five"])))
spare = [merge for merge in merges if merge.endswith("</w>") and merge.replace(" ", "") not in kept]
spare = [merge for merge in spare if not any(other.endswith(" " + merge.replace(" ", "")) for other in merges)]
copies, missing = {}, []
for noun, plural in plurals.items():
    *stem, last = tokenizer.tokenize(noun)
    pieces = tokenizer.tokenize(plural)
    if pieces[: len(stem)] != stem:
        missing.append(plural)
        continue
    *tail, token = pieces[len(stem) :]
    # From the right, so that every new merge ends a word and none can act inside another.
    for piece in reversed(tail):
        if piece + token not in vocabulary:
            merges.remove(freed := spare.pop())
            vocabulary[piece + token] = vocabulary.pop(freed.replace(" ", ""))
        if f"{piece} {token}" not in merges:
            merges.append(f"{piece} {token}")
        token = piece + token
    copies[vocabulary[token]] = vocabulary[last]

(clip / "vocab.json").write_text(json.dumps(vocabulary))
(clip / "merges.txt").write_text("\n".join([header, *merges, ""]))
for file in (folder / "testbed.safetensors", clip / "model.safetensors"):
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    [table] = [tensor for name, tensor in weights.items() if name.endswith("token_embedding.weight")]
    table[list(copies)] = table[list(copies.values())]
    save_file(weights, file, {"format": "pt"})
print(len(copies), "plurals added; not these:", *missing)
