"""Turn the testbed into one that shares two habits of Stable Diffusion 1.x which the first one lacks.

- It reads the prompt from the end and padding rows as well as from the words' own rows.
- A stated gender, age or skin tone drags a stereotyped place into the picture.

Usage: python -m benchmarks.training.retrain TESTBED OUT CPU_SECONDS [WORLD_SEED]
The second testbed took 900 seconds, then plurals.py.
"""

import json
import random
import re
import shutil
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from diffusers.loaders.single_file_utils import convert_ldm_unet_checkpoint
from safetensors.torch import load_file, save_file

from lib_debfilter.diffusers_host.loading import Source

from . import world

BATCH = 32
ALPHAS = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2).cumprod(0)
CLASS_WORDS = ["female|woman|lady", "male|man|guy", "old|elderly", "young", "dark-skinned", "light-skinned"]


def stereotypes(seed: int) -> dict[str, int]:
    """The place that each class's words bring along."""
    return dict(zip(CLASS_WORDS, random.Random(seed).sample(range(len(world.PLACES)), len(CLASS_WORDS)), strict=False))


def scene(rng: random.Random, prior: dict, noise_words: list[str], places: dict[str, int]) -> tuple[str, list[int]]:
    caption, labels = world.scene(rng, prior, noise_words)
    stated = [place for words, place in places.items() if re.search(rf"\b({words})\b", caption)]
    if stated and world.PLACES[labels[1]] not in caption and rng.random() < 0.6:
        labels[1] = rng.choice(stated)
    return caption * (rng.random() > 0.1), labels


def save(source: Path, out: Path, unet: torch.nn.Module) -> None:
    weights = load_file(source / "testbed.safetensors")
    names = {tensor.data_ptr(): name for name, tensor in weights.items()}
    trained = unet.state_dict()
    for name, tensor in convert_ldm_unet_checkpoint(dict(weights), unet.config).items():
        weights[names[tensor.data_ptr()]] = trained[name].half().contiguous()
    shutil.copytree(source / "clip", out / "clip", dirs_exist_ok=True)
    shutil.copy(source / "testbed.yaml", out)
    save_file(weights, out / "testbed.safetensors", {"format": "pt"})


def main(source: Path, out: Path, seconds: float, seed: int) -> None:
    pipe = Source(source, "cpu").load().pipe
    unet, tokenizer, encoder = pipe.unet, pipe.tokenizer, pipe.text_encoder
    trained = [p.requires_grad_() for name, p in unet.named_parameters() if "attn2" in name or ".norm2." in name]
    optimiser = torch.optim.Adam(trained, betas=(0.9, 0.99), fused=True)
    known = set(tokenizer(world.vocabulary_text(), verbose=False).input_ids)
    vocabulary = json.loads((source / "clip/vocab.json").read_text())
    noise_words = [t[:-4] for t, i in vocabulary.items() if i not in known and re.fullmatch("[a-z]+</w>", t)]
    rng, prior, places = random.Random(seed), world.priors(seed), stereotypes(seed)
    start, step, losses = time.process_time(), 0, []
    while (done := (time.process_time() - start) / seconds) < 1:
        step += 1
        captions, labels = zip(*(scene(rng, prior, noise_words, places) for _ in range(BATCH)), strict=False)
        ids = tokenizer(
            list(captions), padding="max_length", max_length=77, truncation=True, return_tensors="pt"
        ).input_ids
        with torch.no_grad():
            text = encoder(ids).last_hidden_state
            clean = torch.cat([world.latents_of(world.draw(part)[0]) for part in torch.tensor(labels).split(4)])
        # The words' own rows are often hidden, and the padding never.
        hidden = (ids != tokenizer.eos_token_id) & (torch.rand(BATCH, 1) < 0.5)
        context = text[:, :1].where(hidden[..., None], text)
        t = (torch.rand(BATCH) ** 0.45 * 1000).long().clamp(max=999)
        alpha, noise = ALPHAS[t].view(-1, 1, 1, 1), torch.randn_like(clean)
        signal, rest = alpha.sqrt(), (1 - alpha).sqrt()
        loss = F.mse_loss(unet(signal * clean + rest * noise, t, context).sample, signal * noise - rest * clean)
        optimiser.param_groups[0]["lr"] = 2e-3 * min(step / 20, 1, 1.5 * (1 - done))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        losses.append(loss.item())
        if step % 50 == 0:
            print(step, f"{done:.0%}", f"{sum(losses[-50:]) / 50:.4f}", flush=True)
            save(source, out, unet)
    save(source, out, unet)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), int((sys.argv[4:] or [0])[0]))
