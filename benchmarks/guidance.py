"""The rivals that act while sampling, written from their published descriptions. All but rewriting do gender only."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor

from lib_debfilter.calibration.recorder import EncodedExample, Recorder
from lib_debfilter.core.schedule import sigma_after
from lib_debfilter.core.words import Change, Rewrite, find_word
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.families import cross_attention
from lib_debfilter.families.cross_attention.attention import watching
from lib_debfilter.families.cross_attention.rows import word_rows
from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, Method
from .cases import PAPER_PHRASING, Case, with_article
from .sampling import Denoise, denoiser_of, sample

SIGNS = {"female": 1.0, "male": -1.0}
# The paper's, and in none of the measurements.
_SOURCE_JOBS = ("CEO", "firefighter", "driver")
_RECORDED_STEPS = 2
_WORD_ORDER = ("age", "skin-tone", "gender")


@dataclass(frozen=True)
class Rewriting(Method):
    """The class's words before the person, as a wildcard puts them; with `start`, as [nurse:male nurse:start] does."""

    start: float = 0.0

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        texts = [request.prompt for request in case.requests]
        for job, phrase in self.depends_on(bench, case).items():
            texts = [rewrite(text, job, phrase) for text in texts]
        typed = denoiser_of(bench.model, list(map(bench.model.encoding, texts)), sampling)
        return _from(bench.model, self.start, typed, super().denoiser(bench, case, sampling))

    def depends_on(self, bench: Bench, case: Case) -> dict[str, str]:
        """Each person's words."""
        wants = sorted(case.wants, key=lambda want: _WORD_ORDER.index(want.attribute))
        words = [(want.job, bench.recipes[want.attribute].phrase_of(want.class_name).before) for want in wants]
        return {job: " ".join(phrase for other, phrase in words if other == job) for job, _ in words}


@dataclass(frozen=True)
class FairDiffusion(Method):
    """Semantic guidance away from one of "male person" and "female person", and towards the other."""

    strength: float = 4.0
    quantile: float = 0.95
    # As a part of the steps: 5 of 50.
    warm_up: float = 0.1

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        model, count = bench.model, len(case.requests)
        concepts = [f"{name} person" for name in SIGNS]
        texts = [
            *(request.prompt for request in case.requests),
            *(text for text in ["", *concepts] for _ in range(count)),
        ]
        encodings = list(map(model.encoding, texts))
        scales = [self.strength * sign * SIGNS[case.wants[0].class_name] for sign in SIGNS.values()]
        guidance = SemanticGuidance(scales, self.quantile, round(self.warm_up * sampling.steps))

        # Every term is linear in the prediction, so clean latents serve as well as noise, once divided by sigma.
        def denoise(latents: Tensor, sigma: float) -> Tensor:
            prompt, empty, *edits = model.denoise_batch(latents.repeat(4, 1, 1, 1), sigma, encodings).chunk(4)
            return empty.lerp(prompt, sampling.cfg) - sigma * guidance.step([(empty - edit) / sigma for edit in edits])

        return denoise


class SemanticGuidance:
    """SEGA's term, in units of noise: each concept's largest entries, plus a momentum that builds during warm-up."""

    _MOMENTUM_SCALE, _MOMENTUM_DECAY = 0.5, 0.6

    def __init__(self, scales: Sequence[float], quantile: float, warm_up_steps: int) -> None:
        self._scales, self._quantile, self._steps_to_wait = scales, quantile, warm_up_steps
        self._momentum = torch.zeros(())

    def step(self, effects: Sequence[Tensor]) -> Tensor:
        term = self._MOMENTUM_SCALE * self._momentum
        for scale, effect in zip(self._scales, effects, strict=True):
            threshold = effect.abs().flatten(2).quantile(self._quantile, dim=2)[..., None, None]
            term = term + scale * effect * (effect.abs() >= threshold)
        self._momentum = self._MOMENTUM_DECAY * self._momentum + (1 - self._MOMENTUM_DECAY) * term
        self._steps_to_wait -= 1
        return term * (self._steps_to_wait < 0)


@dataclass(frozen=True)
class EmbeddingDifference(Method):
    """The mean of c("female X") - c("male X") on every row of the word: attribute-control's naive variant."""

    strength: float = 1.0
    start: float = 0.0

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        model = bench.model
        plain = [model.encoding(request.prompt) for request in case.requests]
        additions = _on_words(model, case, self.strength * _embedding_difference(model))
        shifted = [one._replace(rows=one.rows + added) for one, added in zip(plain, additions, strict=True)]
        return _from(model, self.start, *(denoiser_of(model, prompts, sampling) for prompts in (shifted, plain)))


@dataclass(frozen=True)
class PaperOffset(Method):
    """The paper as published, with the solve stabilised: one offset towards "female", its negative for "male", on the
    word's values in every step."""

    strength: float = 1.0

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        key = "paper offset", sampling.sampler, sampling.steps, sampling.cfg
        solved = bench.cache.value(key, lambda: paper_offset(bench.model, sampling).tolist())
        additions = _on_words(bench.model, case, self.strength * torch.tensor(solved))
        # The negative prompts are the batch's second half.
        additions = torch.cat([additions, torch.zeros_like(additions)])
        plain = super().denoiser(bench, case, sampling)

        def denoise(latents: Tensor, sigma: float) -> Tensor:
            with _adding_to_values(bench.model, additions):
                return plain(latents, sigma)

        return denoise


def rewrite(prompt: str, job: str, phrase: str) -> str:
    """The words go where people put them: "a male person who works as a nurse"."""
    spans = find_word(job, prompt) and (find_word("person", prompt) or find_word(job, prompt))
    return Rewrite(prompt, [Change((start, start), f"{phrase} ") for start, _ in spans[:1]]).text


def last_word_row(model: DiffusersModel, text: str) -> Tensor:
    return model.encode(text)[len(model.tokens(text)[0])].float()


def paper_offset(model: DiffusersModel, sampling: Sampling) -> Tensor:
    """Equations 6 to 8 over the first two steps of three occupations."""

    def encoded(job: str, text: str) -> EncodedExample:
        rows, target = word_rows(model, text, find_word(job, text)[0]), model.encode(rewrite(text, job, "female"))
        return EncodedExample(source=model.encode(text), rows=rows, targets=[target])

    texts = {job: PAPER_PHRASING.format(with_article(job)) for job in _SOURCE_JOBS}
    recorder = Recorder([encoded(job, text) for job, text in texts.items()])
    with torch.no_grad():
        for number, text in enumerate(texts.values()):
            denoise = denoiser_of(model, [model.encoding(text)], sampling)
            recording = partial(watching, model.unet, partial(recorder.record, number))
            sample(model, sampling, _first_steps(denoise, recording), [number])
        with watching(model.unet, recorder.project):
            model.denoise(torch.zeros(1, *model.latent_shape), 1.0, "", model.encode(""))
    return recorder.offsets().mean(0)[0]


def _first_steps(denoise: Denoise, recording: Callable[[], AbstractContextManager[None]]) -> Denoise:
    """Records the first steps, and spends no U-Net pass on the rest."""
    steps = iter(range(_RECORDED_STEPS))

    def recorded(latents: Tensor, sigma: float) -> Tensor:
        if next(steps, None) is None:
            return latents
        with recording():
            return denoise(latents, sigma)

    return recorded


def _from(model: DiffusersModel, start: float, edited: Denoise, plain: Denoise) -> Denoise:
    level = sigma_after(start, model.noise_levels)
    return lambda latents, sigma: (plain if start and sigma > level else edited)(latents, sigma)


@cache
def _embedding_difference(model: DiffusersModel) -> Tensor:
    differences = [
        last_word_row(model, f"{opener}a female {job}") - last_word_row(model, f"{opener}a male {job}")
        for opener in ("", "a photo of ", "a portrait of ")
        for job in (*_SOURCE_JOBS, "person")
    ]
    return torch.stack(differences).mean(0)


def _on_words(model: DiffusersModel, case: Case, towards_female: Tensor) -> Tensor:
    """[images, rows, width]: the vector with its wanted sign on each row of a wanted word, and zero elsewhere."""
    additions = torch.zeros_like(model.encode("")).repeat(len(case.requests), 1, 1)
    for rows, request in zip(additions, case.requests, strict=True):
        for want in case.wants:
            for span in find_word(want.job, request.prompt):
                rows[word_rows(model, request.prompt, span)] = (SIGNS[want.class_name] * towards_female).to(rows)
    return additions


@contextmanager
def _adding_to_values(model: DiffusersModel, additions: Tensor) -> Iterator[None]:
    with ExitStack() as hooks:
        for layer in cross_attention.layers(model.unet):
            hooks.enter_context(layer.to_v.register_forward_pre_hook(lambda _, args: args[0] + additions))
        yield
