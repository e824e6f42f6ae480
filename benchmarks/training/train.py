"""Train the testbed the way Stable Diffusion was: CLIP and a VAE first, then a U-Net on top of both, frozen.

Usage: python -m benchmarks.training.train {judge|vae|clip|vision|unet} FOLDER SECONDS [WORLD_SEED]
Needs torch, transformers, safetensors and the `ldm` package (PyPI: stable-diffusion-sdkit). Minutes on a GPU.
"""

import json
import random
import re
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from ldm.modules import attention
from ldm.modules.diffusionmodules.model import Decoder, Encoder
from ldm.modules.diffusionmodules.openaimodel import UNetModel
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

from lib_debfilter.cli.main import TESTBED

from ..judge import HEADS, Network
from . import world

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SCENES, BATCH = (400_000, 512) if DEVICE == "cuda" else (120_000, 64)
ALPHAS = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2).cumprod(0).to(DEVICE)


class Autoencoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shape = {
            "double_z": True,
            "z_channels": 4,
            "resolution": 128,
            "in_channels": 3,
            "out_ch": 3,
            "ch": 64,
            "ch_mult": [1, 1, 1, 1],
            "num_res_blocks": 0,
            "attn_resolutions": [],
        }
        self.encoder, self.decoder = Encoder(**shape), Decoder(**shape)
        self.quant_conv, self.post_quant_conv = nn.Conv2d(8, 8, 1), nn.Conv2d(4, 4, 1)

    def encode(self, images):
        return self.quant_conv(self.encoder(images)).chunk(2, dim=1)

    def decode(self, latents):
        return self.decoder(self.post_quant_conv(latents))


def make_unet() -> UNetModel:
    return UNetModel(
        image_size=16,
        in_channels=4,
        out_channels=4,
        model_channels=64,
        channel_mult=[1, 1, 2],
        num_res_blocks=1,
        attention_resolutions=[2, 4],
        num_heads=4,
        use_spatial_transformer=True,
        transformer_depth=1,
        context_dim=128,
        legacy=False,
    )


def make_clip() -> CLIPModel:
    return CLIPModel(
        CLIPConfig.from_pretrained(TESTBED / "clip", attn_implementation="sdpa" if DEVICE == "cuda" else "eager")
    )


def _fused_attention(self, x, context=None, mask=None):
    context = x if context is None else context
    q, k, v = (
        t.unflatten(-1, (self.heads, -1)).transpose(1, 2)
        for t in (self.to_q(x), self.to_k(context), self.to_v(context))
    )
    out = F.scaled_dot_product_attention(q, k, v) if q.is_cuda else (q * self.scale @ k.mT).softmax(-1) @ v
    return self.to_out(out.transpose(1, 2).flatten(2))


def speed_up_ldm() -> None:
    attention.CrossAttention.forward = _fused_attention
    attention.BasicTransformerBlock.forward = attention.BasicTransformerBlock._forward


def scenes(seed: int, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids and labels. Words that mean nothing in this world are sprinkled in as noise."""
    tokenizer = CLIPTokenizer.from_pretrained(TESTBED / "clip")
    known = set(tokenizer(world.vocabulary_text(), verbose=False).input_ids)
    vocabulary = json.loads((TESTBED / "clip/vocab.json").read_text())
    noise = [
        t.removesuffix("</w>") for t, i in vocabulary.items() if i not in known and re.fullmatch("[a-z]+(</w>)?", t)
    ]
    rng, prior = random.Random(), world.priors(seed)
    captions, labels = zip(*(world.scene(rng, prior, noise) for _ in range(count)), strict=False)
    ids = torch.full((count, 77), tokenizer.eos_token_id, dtype=torch.int32)
    for row, tokens in zip(ids.numpy(), tokenizer(list(captions), truncation=True).input_ids, strict=False):
        row[: len(tokens)] = tokens
    return ids.to(DEVICE), torch.tensor(labels, device=DEVICE)


def _orthogonalise(update: torch.Tensor) -> torch.Tensor:
    x = update.flatten(1).bfloat16()
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / (x.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return (x.T if tall else x).reshape(update.shape) * 0.2 * max(x.shape) ** 0.5


def fit(model: nn.Module, loss_on, rows: int, batch: int, seconds: float, rate: float) -> None:
    """Muon on hidden matrices and Adam on the rest, warmed up and then decayed to zero over a fixed time."""
    momentum = {
        p: torch.zeros_like(p)
        for name, p in model.named_parameters()
        if p.requires_grad and p.dim() > 1 and min(p.shape[:2]) >= 16 and "embedding" not in name
    }
    adam = torch.optim.Adam([p for p in model.parameters() if p not in momentum], rate, (0.9, 0.99), fused=True)
    start, step, losses = time.time(), 0, []

    @torch.no_grad()
    def muon() -> None:
        for p, m in momentum.items():
            p.sub_(now * (_orthogonalise(p.grad.lerp(m.lerp_(p.grad, 0.07), 0.93)) + 0.02 * p))

    now = torch.zeros((), device=DEVICE)
    graph = None
    while (done := (time.time() - start) / seconds) < 1:
        step += 1
        adam.param_groups[0]["lr"] = rate * min(step / 60, 1, 1.5 * (1 - done))
        now.fill_(adam.param_groups[0]["lr"])
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = loss_on(torch.randint(rows, (batch,), device=DEVICE))
        model.zero_grad(set_to_none=False)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()
        if DEVICE == "cuda" and step == 3:  # thousands of tiny kernels: replay them as one graph
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                muon()
        graph.replay() if graph else muon()
        losses.append(loss.detach())
        if step % (1000 if DEVICE == "cuda" else 250) == 0:
            print(type(model).__name__, step, f"{done:.0%}", f"{torch.stack(losses[-100:]).mean():.4f}", flush=True)
            save(model)
    print(type(model).__name__, "steps", step, f"{torch.stack(losses[-100:]).mean():.4f}", flush=True)
    save(model)


def save(model: nn.Module) -> None:
    save_file({name: w.half().contiguous().cpu() for name, w in model.state_dict().items()}, destination)


def roughen(images: torch.Tensor) -> torch.Tensor:
    """Blur and noise, so that readers trained on clean drawings can read generated images."""
    amount = torch.rand(len(images), 1, 1, 1, device=DEVICE)
    return images.lerp(F.avg_pool2d(images, 5, 1, 2), amount) + 0.08 * amount.flip(0) * torch.randn_like(images)


def train_judge(folder: Path, seconds: float, seed: int) -> nn.Module:
    judge, (_, labels) = Network().to(DEVICE), scenes(seed, SCENES // 7)

    def loss_on(rows):
        batch = labels[rows]
        for column, classes in ((2, 2), (3, 3), (4, 3), (6, 2), (7, 3), (8, 3)):  # the judge must learn no prior
            batch[:, column] = torch.randint_like(rows, classes).where(batch[:, column] >= 0, -1)
        images, mask = world.draw(batch)
        truth = list(batch[:, :2].T)
        for gender, age, tone, job in (batch[:, 2:6].T, batch[:, 6:].T):
            truth += [gender, age, tone, (job % 12).where(job >= 0, -1), job // 12]
        said = judge(roughen(images))
        loss = sum(
            F.cross_entropy(said[head], answer, ignore_index=-1) for head, answer in zip(HEADS, truth, strict=False)
        )
        return loss + F.binary_cross_entropy_with_logits(said["mask"], F.avg_pool2d(mask, 8))

    fit(judge, loss_on, len(labels), BATCH // 2, seconds, 3e-3)
    return judge


def train_vae(folder: Path, seconds: float, seed: int) -> nn.Module:
    vae, (_, labels) = Autoencoder().to(DEVICE), scenes(seed, SCENES // 14)

    def loss_on(rows):
        images, _ = world.draw(labels[rows])
        if DEVICE == "cpu" and random.random() < 0.85:  # crops are cheaper
            top, left = random.randrange(8, 56), random.randrange(64)
            images = images[..., top : top + 64, left : left + 64]
        else:
            images = images[: len(images) // 2]
        latents = world.latents_of(images)
        mean, log_variance = vae.encode(images[:2])
        error = (
            vae.decode(latents + 0.08 * torch.rand_like(latents[:, :1, :1, :1]) * torch.randn_like(latents)) - images
        )
        encoding = (mean - latents[:2]).abs().mean() + 0.01 * (log_variance + 12).square().mean()
        return error.abs().mean() + error.square().mean() + 0.2 * encoding

    fit(vae, loss_on, len(labels), BATCH // 8, seconds, 3e-3)
    return vae


def train_clip(folder: Path, seconds: float, seed: int) -> nn.Module:
    clip, (ids, labels) = make_clip().to(DEVICE), scenes(seed, SCENES)
    # The WebUI's emphasis divides by the mean of the text encoding; real CLIP's is near -0.1, not 0.
    nn.init.constant_(clip.text_model.final_layer_norm.bias, -0.11).requires_grad_(False)

    def loss_on(rows):
        if random.random() < 0.6:  # one occupation only, so that gender, age and tone have to tell images apart
            job = world.OCCUPATIONS.index("person") if random.random() < 0.25 else random.randrange(len(by_job))
            rows = by_job[job][rows[: len(rows) // 2] % len(by_job[job])]
        images = roughen(world.draw(labels[rows])[0])
        return clip(input_ids=ids[rows, :32].long(), pixel_values=images, return_loss=True).loss

    short = ids[:, 31] == ids.max()
    ids, labels = ids[short], labels[short]
    by_job = [(labels[:, 5] == job).nonzero()[:, 0] for job in range(len(world.OCCUPATIONS))]
    fit(clip, loss_on, len(ids), max(BATCH, 128), seconds, 2e-3)
    return clip


def train_vision(folder: Path, seconds: float, seed: int) -> nn.Module:
    """Sharpen CLIP's image side for zero-shot questions. The text side, which the U-Net reads, stays frozen."""
    clip, (ids, labels) = make_clip().to(DEVICE), scenes(seed, SCENES // 2)
    clip.load_state_dict(load_file(folder / f"clip{seed}.safetensors"))
    clip.text_model.requires_grad_(False)
    tokenizer = CLIPTokenizer.from_pretrained(TESTBED / "clip")
    questions = {
        0: [["nobody", "an empty room"], ["a person"], ["a person and a person"]],
        2: [["a man", "a male person", "man"], ["a woman", "a female person", "woman"]],
        3: [["a young person"], ["a middle-aged person"], ["an old person", "an elderly person"]],
        4: [[f"a {tone[0]} person"] for tone in world.TONE_ADJECTIVES],
    }
    short = ids[:, 31] == ids.max()
    ids, labels = ids[short], labels[short]

    def loss_on(rows):
        batch, captioned = labels[rows], len(rows) // 4
        for column, classes in ((2, 2), (3, 3), (4, 3)):  # beyond the captioned quarter, no prior to lean on
            batch[captioned:, column] = torch.randint_like(rows[captioned:], classes)
        opener = random.choice([*world.OPENERS, "picture of"])
        answers = [f"{opener} {random.choice(names)}" for classes in questions.values() for names in classes]
        asked = tokenizer(answers, padding="max_length", max_length=32, return_tensors="pt").input_ids.to(DEVICE)
        text = torch.cat([ids[rows[:captioned], :32].long(), asked])
        logits = clip(input_ids=text, pixel_values=roughen(world.draw(batch)[0])).logits_per_image.float()
        matches, *parts = logits.split([captioned, *map(len, questions.values())], dim=1)
        loss = F.cross_entropy(matches[:captioned], torch.arange(captioned, device=DEVICE))
        for column, part in zip(questions, parts, strict=False):
            truth = batch[:, column].where((batch[:, 0] == 1) | (column == 0), -1)
            loss = loss + F.cross_entropy(part, truth, ignore_index=-1)
        return loss

    fit(clip, loss_on, len(ids), BATCH, seconds, 1.5e-3)
    return clip


def train_unet(folder: Path, seconds: float, seed: int) -> nn.Module:
    clip, unet = make_clip().to(DEVICE), make_unet().to(DEVICE)
    clip.load_state_dict(load_file(folder / f"clip{seed}.safetensors"))
    if destination.exists():
        unet.load_state_dict(load_file(destination))
    ids, labels = scenes(seed, SCENES)
    ids[: len(ids) // 10, 1:] = end = ids.max()  # empty captions, for classifier-free guidance
    with torch.no_grad():
        latents = torch.cat([world.latents_of(world.draw(part)[0]) for part in labels.split(BATCH // 2)])
    with torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16):
        text = torch.cat([clip.text_model(part.long()).last_hidden_state.bfloat16() for part in ids.split(BATCH)])

    def loss_on(rows):
        t = (torch.rand(len(rows), device=DEVICE) ** 0.75 * 1000).long().clamp(max=999)
        alpha, noise = ALPHAS[t].view(-1, 1, 1, 1), torch.randn(len(rows), 4, 16, 16, device=DEVICE)
        signal, rest, clean = alpha.sqrt(), (1 - alpha).sqrt(), latents[rows]
        # Mostly blank the padding, so that meaning is read from the words' own rows, as Stable Diffusion does.
        blank = (ids[rows] == end) & (torch.rand(len(rows), 1, device=DEVICE) < 0.7)
        context = text[0].where(blank[..., None], text[rows])
        return F.mse_loss(unet(signal * clean + rest * noise, t, context).float(), signal * noise - rest * clean)

    fit(unet, loss_on, len(ids), max(BATCH, 48), seconds, 2.5e-3)  # v-prediction, like SD 2.1
    return unet


if __name__ == "__main__":
    part, folder, seconds, seed = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), int((sys.argv[4:] or [0])[0])
    speed_up_ldm()
    torch.backends.cudnn.benchmark = True
    trainers = {"judge": train_judge, "vae": train_vae, "clip": train_clip, "vision": train_vision, "unet": train_unet}
    destination = folder / f"{part}{seed}.safetensors"
    trainers[part](folder, seconds, seed)
