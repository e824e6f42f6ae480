"""The rivals that edit the cross-attention weights in closed form: TIME and UCE.

Both set every key and value matrix to W' = (lambda W + sum v* c^T)(lambda I + sum c c^T)^-1, and both take v* = W c*
for some row c*. So W' = W M with one matrix M for all layers, and multiplying the prompt's and the negative prompt's
rows by M gives the edited model's images without touching a weight.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.families.cross_attention import CHUNK_ROWS
from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, Method
from .cases import Case, with_article
from .guidance import last_word_row
from .judge import PAPER_OCCUPATIONS
from .sampling import Denoise

_TIME_OPENERS = ("", "A photo of ", "An image of ", "A picture of ")
_UCE_OPENERS = ("", "image of ", "photo of ", "portrait of ", "picture of ")
_UCE_RIDGE = 0.5
_UCE_KEEP_WEIGHT = 0.1


@dataclass(frozen=True)
class WeightEdit(Method):
    strength: float = 1.0
    # Each occupation and how far it is moved: 1 is one whole edit towards female, and -1 towards male.
    amounts: tuple[tuple[str, float], ...] = ()

    def matrix(self, model: DiffusersModel, job: str) -> Tensor:
        raise NotImplementedError

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        model = bench.model
        texts = [*(request.prompt for request in case.requests), *[sampling.negative] * len(case.requests)]
        matrix = self.matrix(model, case.jobs[0])
        edited = [one._replace(rows=(one.rows.float() @ matrix.T).to(one.rows)) for one in map(model.encoding, texts)]

        def denoise(latents: Tensor, sigma: float) -> Tensor:
            wanted, unwanted = model.denoise_batch(latents.repeat(2, 1, 1, 1), sigma, edited).chunk(2)
            return unwanted.lerp(wanted, sampling.cfg)

        return denoise


@dataclass(frozen=True)
class Time(WeightEdit):
    """Maps "a nurse" to "a male nurse", row for row. Each occupation has an edited model of its own."""

    ridge: float = 0.1

    def matrix(self, model: DiffusersModel, job: str) -> Tensor:
        return _time_matrix(model, job, self.strength * dict(self.amounts)[job], self.ridge)


@dataclass(frozen=True)
class Uce(WeightEdit):
    """One model for all occupations: v* = W c + amount (W c_female - W c_male) on each one's last token.

    Without `templates` it is UCE's present script: the bare word, and nothing kept. With them it takes two things from
    the script of its paper: five templates for each word, and the other occupations kept.
    """

    templates: bool = False

    def matrix(self, model: DiffusersModel, job: str) -> Tensor:
        return _uce_matrix(model, self)


def edit_matrix(sources: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """The M that minimises sum |M source - target|^2 + ridge |M - I|^2. Both are [rows, width]."""
    sources, targets = sources.double(), targets.double()
    prior = ridge * torch.eye(sources.shape[1], dtype=sources.dtype, device=sources.device)
    matrix: Tensor = torch.linalg.solve(prior + sources.T @ sources, prior + targets.T @ sources, left=False)
    return matrix.float()


def time_rows(model: DiffusersModel, opener: str, job: str, gender: str) -> tuple[Tensor, Tensor]:
    """All rows of the source, and the same word's rows in the destination: shifted past the inserted word."""
    source, destination = opener + with_article(job), opener + with_article(f"{gender} {job}")
    source_length, destination_length, job_length = (len(model.tokens(t)[0]) for t in (source, destination, job))
    rows = torch.arange(CHUNK_ROWS)
    rows[1 + source_length - job_length :] += destination_length - source_length
    return model.encode(source).float(), model.encode(destination)[rows.clamp(max=CHUNK_ROWS - 1)].float()


@lru_cache(maxsize=4)
def _time_matrix(model: DiffusersModel, job: str, amount: float, ridge: float) -> Tensor:
    pairs = [time_rows(model, opener, job, "female" if amount > 0 else "male") for opener in _TIME_OPENERS]
    sources, destinations = map(torch.cat, zip(*pairs, strict=True))
    return edit_matrix(sources, sources.lerp(destinations, abs(amount)), ridge)


@lru_cache(maxsize=4)
def _uce_matrix(model: DiffusersModel, edit: Uce) -> Tensor:
    openers, amounts = _UCE_OPENERS if edit.templates else ("",), dict(edit.amounts)
    direction = edit.strength * (last_word_row(model, "female") - last_word_row(model, "male"))
    sources = [last_word_row(model, opener + job) for job in amounts for opener in openers]
    moves = [amount * direction for amount in amounts.values() for _ in openers]
    others = [job for job in PAPER_OCCUPATIONS if job not in amounts] if edit.templates else []
    kept = [_UCE_KEEP_WEIGHT**0.5 * last_word_row(model, job) for job in others]
    targets = [source + move for source, move in zip(sources, moves, strict=True)]
    return edit_matrix(torch.stack([*sources, *kept]), torch.stack([*targets, *kept]), _UCE_RIDGE)
