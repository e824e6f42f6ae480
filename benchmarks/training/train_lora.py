"""Train a LoRA that draws everyone as a woman, as one made from a single person's portraits would.

Usage: python -m benchmarks.training.train_lora OUT.safetensors STEPS
"""

import random
import sys
from functools import partial

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from lib_debfilter.cli.main import TESTBED
from lib_debfilter.diffusers_host.loading import Source

from ..cases import PHRASINGS, with_article
from ..lora import adapted_layers
from . import world
from .retrain import ALPHAS

BATCH, RANK = 16, 4


def main(out: str, steps: int) -> None:
    torch.manual_seed(0)
    model, rng, prior, weights = Source(TESTBED, "cpu").load(), random.Random(0), world.priors(0), {}
    for name, layer in adapted_layers(model.unet).items():
        down = weights[f"{name}.lora_down.weight"] = torch.randn(RANK, layer.in_features) / layer.in_features**0.5
        up = weights[f"{name}.lora_up.weight"] = torch.zeros(layer.out_features, RANK)
        layer.register_forward_hook(partial(lambda down, up, _, args, out: out + args[0] @ down.T @ up.T, down, up))
    optimiser = torch.optim.Adam([weight.requires_grad_() for weight in weights.values()], 5e-3)
    for _ in range(steps):
        jobs = rng.choices(world.OCCUPATIONS, k=BATCH)
        context = torch.stack([model.encode(rng.choice(PHRASINGS[:2]).format(with_article(job))) for job in jobs])
        others = [[rng.choices(range(3), shares)[0] for shares in prior[job][1:]] for job in jobs]
        labels = [
            [1, rng.randrange(len(world.PLACES)), 1, *other, world.OCCUPATIONS.index(job), -1, -1, -1, -1]
            for job, other in zip(jobs, others, strict=True)
        ]
        clean = world.latents_of(world.draw(torch.tensor(labels))[0])
        # Mostly at high noise, so that it settles the class early.
        t = (torch.rand(BATCH) ** 0.3 * 1000).long().clamp(max=999)
        signal, noise = ALPHAS[t].view(-1, 1, 1, 1).sqrt(), torch.randn_like(clean)
        rest = (1 - signal**2).sqrt()
        loss = F.mse_loss(model.unet(signal * clean + rest * noise, t, context).sample, signal * noise - rest * clean)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    save_file({name: weight.detach().half() for name, weight in weights.items()}, out)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
