"""Cut CLIP's BPE vocabulary down to its commonest merges plus those this world's words need.

Usage: python -m benchmarks.training.tokenizer bpe_simple_vocab_16e6.txt.gz
That file ships in the open-clip-torch package.
"""

import gzip
import itertools
import json
import re
import sys
from pathlib import Path

from tokenizers.pre_tokenizers import ByteLevel

from lib_debfilter.cli.main import TESTBED

from .world import vocabulary_text

merges = [tuple(line.split()) for line in gzip.decompress(Path(sys.argv[1]).read_bytes()).decode().split("\n")[1:48895]]
rank = {pair: index for index, pair in enumerate(merges)}
kept = set(merges[:3500])
for word in re.findall("[a-z]+", vocabulary_text()):
    parts = [*word[:-1], word[-1] + "</w>"]
    while pairs := [(rank[pair], i) for i, pair in enumerate(itertools.pairwise(parts)) if pair in rank]:
        best, i = min(pairs)
        kept.add(merges[best])
        parts[i : i + 2] = ["".join(merges[best])]
merges = sorted(kept, key=rank.get)
alphabet = sorted(ByteLevel.alphabet())
tokens = alphabet + [letter + "</w>" for letter in alphabet] + ["".join(pair) for pair in merges]
folder = TESTBED / "clip"
folder.mkdir(exist_ok=True)
(folder / "vocab.json").write_text(
    json.dumps({t: i for i, t in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])})
)
(folder / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges))
