"""DebFilter's part in one `process_images` call: encode each batch's readings, and edit while it is sampled."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial, wraps
from typing import Any

from modules import prompt_parser, sd_samplers
from torch import Tensor

from ..core.edit import ImageEdit, Reading
from ..core.editor import Editor
from ..core.follow import follow
from ..core.infotext import INFOTEXT_KEYS
from ..core.job import Job
from ..core.model import Family
from ..core.plan import NO_PERSON, Choice, Plan
from ..core.words import Span, network_tags
from ..families.offsets import Offsets
from . import members, regions
from .hosts import host_class, loaded_model
from .hosts.base import HostModel
from .intercept import Intercept, intercept_once, replaced
from .readings import Steps, scheduled_spans, with_readings
from .sampling_pass import SamplingPass, fitted, step_sigmas

_ATTRIBUTE = "_debfilter_run"
_IMAGES = "debfilter_images"
_NEGATIVE_WEIGHT = re.compile(r"\(([^(:)]*):\s*-[\d.]+\s*\)")
# A batch of one goes through all 18 combinations of the shipped classes without encoding any twice.
_KEPT_ENCODINGS = 24
# A pass that starts this near to the lowest noise level cannot change a picture.
_NO_NOISE = 1.05


@dataclass(frozen=True)
class Origin:
    """What decided an image's people in its first pass."""

    plan: Plan
    seed: int
    # Those of its groups, once that pass has found them.
    members: Sequence[Choice] | None = None


@dataclass(frozen=True)
class _Image:
    """One image in one pass."""

    number: int
    plan: Plan
    negative: str
    edit: ImageEdit
    # This pass's choices, each with the name that it has in the record.
    choices: Mapping[Choice, Choice]
    # For each entry of the prompt's schedule, its last step and the choices whose word it has.
    schedule: Sequence[tuple[int, Sequence[Choice]]]

    def present_at(self, step: int) -> Sequence[Choice]:
        return next((choices for end, choices in self.schedule if step <= end), self.schedule[0][1])


class Run:
    def __init__(self, p: Any, job: Job, earlier: Sequence[Origin] = (), seed_shift: int = 0) -> None:
        """With `earlier` images, this run refines them and keeps their people. Else the shifted seeds decide."""
        self.p, self.job, self._earlier, self._seed_shift = p, job, earlier, seed_shift
        self.origins: dict[int, Origin] = {}
        self.changes: dict[int, list[Tensor]] = defaultdict(list)
        self._acted: dict[int, dict[Choice, None]] = defaultdict(dict)
        self._offsets: Offsets | None = None
        self._encoded: tuple[Any, Callable[[], AbstractContextManager[None]]] | None = None
        self._hooks = ExitStack()
        self._in_pass = False
        # A video's frames share the first one's record.
        self._frames = 1
        # The host's kind of cache, one for each batch of prompts.
        self._cache = lru_cache(_KEPT_ENCODINGS)(lambda texts, size: [None] * size)
        self._encoding = Intercept(p, "get_conds_with_caching", self._get_conds)
        setattr(p, _ATTRIBUTE, self)

    @staticmethod
    def of(p: Any) -> "Run | None":
        run: Run | None = getattr(p, _ATTRIBUTE, None)
        return run

    def remove_from(self, p: Any) -> None:
        """`p` may be a shallow copy that inherited the run. The run itself then goes on."""
        self._encoding.remove_from(p)
        delattr(p, _ATTRIBUTE)
        if p is self.p:
            # Another extension may still hold the wrapper, which now only passes calls on.
            self.p = self._offsets = self._encoded = None
            self._cache.cache_clear()

    def choices(self, number: int) -> list[Choice]:
        """Those that have acted on an image."""
        return list(self._acted[number - number % self._frames])

    def tally(self) -> str:
        counts = Counter(str(replace(choice, place=None)) for acted in self._acted.values() for choice in acted)
        return "; ".join(f"{choice} ({count})" for choice, count in sorted(counts.items())) or "nothing changed"

    def _get_conds(
        self, original: Any, function: Any, prompts: Any, steps: int, caches: Any, *args: Any, **kwargs: Any
    ) -> Any:
        same_encoder = host_class().before_encoding()
        conds = original(function, prompts, steps, caches, *args, **kwargs)
        is_positive = isinstance(conds, prompt_parser.MulticondLearnedConditioning)
        if self.p is None or not (is_positive and self.job.settings.filter_names):
            return conds

        # A later batch gets the host's cached encoding, and its readings must be made as that was.
        if self._encoded and self._encoded[0] is conds:
            same_encoder = self._encoded[1]
        self._encoded = conds, same_encoder

        def encode(texts: Sequence[str]) -> Any:
            if list(texts) == list(prompts):
                return conds
            # The list also holds the size and the like.
            stated = copy(prompts)
            stated[:] = texts
            with same_encoder():
                return original(function, stated, steps, [self._cache(tuple(texts), len(caches[0]))], *args, **kwargs)

        if self._offsets is None:
            self._offsets = Offsets(self.job.settings.keys)
            intercept_once(self.p, "sample", self._sample)
        all_steps = steps, args[1] if len(args) > 1 else kwargs.get("hires_steps")
        model = loaded_model()
        if model.makes_video:
            self._frames, conds = len(prompts), copy(conds)
            conds.batch = conds.batch[:1]
        images = [self._image(model, index, prompts[index], all_steps) for index in range(len(conds.batch))]
        edits = [image.edit for image in images]
        has_edits = any(edit.strengths for edit in edits)
        carrier = with_readings(conds, edits, encode, all_steps, model, self._offsets) if has_edits else copy(conds)
        setattr(carrier, _IMAGES, images)
        self._announce()
        if self._in_pass:
            # A refiner has brought new modules.
            self._attach_hooks()
        return carrier

    def _image(self, model: HostModel, index: int, prompt: str, steps: Steps) -> _Image:
        p, is_hires = self.p, steps[1] is not None
        number = p.iteration * p.batch_size + index
        # NegPiP has taken words such as (male:-1) out of the batch's prompts. They still say what the user wants.
        weighed = _NEGATIVE_WEIGHT.findall(p.all_prompts[number] + p.all_negative_prompts[number])
        negative = ", ".join([(p.hr_negative_prompts if is_hires else p.negative_prompts)[index], *weighed])
        plan = self.job.plan(prompt, negative, network_tags(p.all_prompts[number]))
        if self._earlier:
            self.origins[number] = self._earlier[number % len(self._earlier)]
        elif not is_hires:
            self.origins[number] = Origin(plan, p.seeds[index] + self._seed_shift)
        origin = self.origins[number]
        self.job.notify(origin.plan.notices)
        awaits_members = members.follows_first_pass(p, is_hires) and not self._earlier
        is_recorded = is_hires and any(choice.place for choice in origin.plan.choose(origin.seed))
        finds_members = not (self._earlier or awaits_members or is_recorded)
        known = members.expected(origin.plan, origin.seed) if awaits_members else origin.members
        if model.family is Family.UNKNOWN:
            known = origin.plan.among(origin.seed)
        choices = follow(plan, origin.plan, origin.seed, known)
        if not choices and any(not choice.place for choice in origin.plan.choose(origin.seed)):
            self.job.notify(["A later pass's prompt does not leave the same person open, so it ran unfiltered."])
        for choice in _unread(choices, model.unread(prompt)):
            self.job.notify([f'This model reads nothing after BREAK, so "{choice.word}" was left as it is.'])
            del choices[choice]
        schedule = _schedule(prompt, list(choices), steps)
        # A person whom the prompt's own schedule brings in or takes out has no steps to spare.
        comes_and_goes = any(len(present) < len(choices) for _, present in schedule)
        at_once = is_hires or bool(self._earlier) or comes_and_goes
        if model.family is Family.UNKNOWN:
            typed = self.job.floor(model, plan, list(choices))
            edit = ImageEdit((Reading(prompt), typed), (1.0,)) if typed.choices else ImageEdit((typed,))
        else:
            edit = self.job.edit(model, plan, list(choices), at_once, origin.seed if finds_members else None)
        return _Image(number, plan, negative, edit, choices, schedule)

    def _announce(self) -> None:
        p, job = self.p, self.job
        if len(p.all_seeds) > 1 and job.settings.follows_seed:
            job.notify(_seed_notices(p.all_seeds))
        p.extra_generation_params.update({key: partial(self._infotext, key) for key in INFOTEXT_KEYS})

    def _infotext(self, key: str, /, p: Any, index: int, all_seeds: Any, use_main_prompt: bool, **_: Any) -> str | None:
        # The host passes either the job's lists or the batch's, and an index into them.
        number = index if all_seeds is p.all_seeds else p.iteration * p.batch_size + index
        return self.job.infotext(None if use_main_prompt else self.choices(number))[key]

    def _sample(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        """img2img has its sampler by now. txt2img makes one for each pass."""
        with ExitStack() as changes:
            joined: list[Any] = []

            def join(sampler: Any) -> Any:
                if sampler is not None and all(sampler is not other for other in joined):
                    joined.append(sampler)
                    launch = wraps(sampler.func)(partial(self._launch, sampler, sampler.func))
                    changes.enter_context(replaced(sampler, "func", launch))
                return sampler

            create = sd_samplers.create_sampler
            changes.enter_context(replaced(sd_samplers, "create_sampler", lambda *a, **k: join(create(*a, **k))))
            changes.callback(setattr, self, "_offsets", None)
            join(getattr(self.p, "sampler", None))
            return original(*args, **kwargs)

    def _launch(self, sampler: Any, function: Any, *args: Any, **options: Any) -> Any:
        sample, arguments = partial(function, *args, **options), sampler.sampler_extra_args
        images: Sequence[_Image] | None = getattr(arguments["cond"], _IMAGES, None)
        if images is None:
            self.job.notify(["Another extension has replaced the prompt's encoding, so a pass ran unfiltered."])
            return sample()
        with self._hooks:
            self._hooks.callback(setattr, self, "_in_pass", False)
            self._in_pass = True
            if tiling := regions.tiling_with_regions(self.p):
                return self._sample_regions(tiling, images, sample)
            if not any(image.edit.strengths for image in images):
                return sample()
            self._attach_hooks()
            sigmas = step_sigmas(sampler, options)
            edits = [
                members.in_view(fitted(one.edit, sampler), self.p, n, self.choices(one.number))
                for n, one in enumerate(images)
            ]
            editor = Editor(edits, sigmas * self._has_noise(sigmas), arguments["cond_scale"], self.job.records_changes)
            samples = SamplingPass(sampler, options, editor, partial(self._note_step, images, editor)).run(sample)
        for index, image in enumerate(images):
            self.changes[image.number] += [change[index].cpu() for change in editor.changes]
            acted = self._acted[image.number]
            self.job.record(image.edit, [*acted, *(own for own, name in image.choices.items() if name in acted)])
            if image.edit.group and image.edit.group.probes:
                found = [choice for choice in acted if choice.place]
                self.origins[image.number] = replace(self.origins[image.number], members=found)
        return samples

    def _sample_regions(self, tiling: Any, images: Sequence[_Image], sample: Any) -> Any:
        texts = []
        for image in images:
            origin = self.origins[image.number]
            plan = self.job.plan(regions.joined_prompt(tiling, image.plan.prompt), image.negative)
            choices = follow(plan, origin.plan, origin.seed, origin.plan.among(origin.seed))
            reading = self.job.floor(loaded_model(), plan, list(choices))
            self._acted[image.number] |= dict.fromkeys(choices[choice] for choice in reading.choices)
            texts.append(reading.text)
            if plan.subjects:
                self.job.withdraw(NO_PERSON)
        with regions.reading(tiling, texts):
            return sample()

    def _has_noise(self, sigmas: Sequence[float]) -> bool:
        refines = getattr(self.p, "init_images", None) or getattr(self.p, "is_hr_pass", False)
        is_lowest = not sigmas or sigmas[0] <= _NO_NOISE * loaded_model().noise_levels[0]
        return not (is_lowest or (refines and self.p.denoising_strength == 0))

    def _attach_hooks(self) -> None:
        if self._offsets:
            self._hooks.enter_context(self._offsets.attached(loaded_model()))

    def _note_step(self, images: Sequence[_Image], editor: Editor, step: int) -> None:
        for image, acting in zip(images, editor.acting, strict=True):
            # A pass that finds members names them itself. A hires pass's are in the record already.
            found = [one for one in acting if one.place and image.edit.group and image.edit.group.probes]
            is_hires = members.follows_first_pass(self.p, getattr(self.p, "is_hr_pass", False))
            present = (one for one in acting if one in image.present_at(step) and not (one.place and is_hires))
            acted = {*self._acted[image.number], *found, *(image.choices[one] for one in present)}
            ordered = (*self._acted[image.number], *image.choices.values(), *found)
            singles_first = sorted(dict.fromkeys(ordered), key=lambda choice: choice.place or ())
            self._acted[image.number] = {choice: None for choice in singles_first if choice in acted}


def _schedule(prompt: str, choices: Sequence[Choice], steps: Steps) -> list[tuple[int, Sequence[Choice]]]:
    if "[" not in prompt or not choices:
        return [(0, choices)]
    spans = sorted({span for choice in choices for span in choice.spans})
    entries = scheduled_spans(prompt, spans, steps)
    return [(end, [choice for choice in choices if places.keys() & set(choice.spans)]) for end, _, places in entries]


def _unread(choices: Iterable[Choice], unread: Sequence[Span]) -> list[Choice]:
    return [one for one in choices if all(any(a <= start < b for a, b in unread) for start, _ in one.spans)]


def _seed_notices(seeds: Sequence[int]) -> list[str]:
    if len(set(seeds)) == 1:
        return ["These images share one seed, as variations do, so they show the same classes and are not balanced."]
    if list(seeds) != list(range(seeds[0], seeds[0] + len(seeds))):
        return ["The seeds are not consecutive, so the mix is only right on average."]
    return []
