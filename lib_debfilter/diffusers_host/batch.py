"""One call of a pipeline, with each image's edit."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..core.edit import ImageEdit
from ..core.editor import Editor
from ..core.errors import DebFilterError
from ..core.follow import follow
from ..core.job import Job
from ..core.model import Family
from ..core.plan import Choice, Plan
from ..core.settings import OFFSET
from ..families.cross_attention.regions import AttentionBlender
from ..families.offsets import Offsets
from ..storage.pictures import Request
from .architectures import Arguments, Encoding
from .calls import intercepted
from .model import FURTHER_PROMPTS, DiffusersModel
from .steering import Steering, Step
from .weights import lora_tags


class Batch:
    """`arguments` are the pipeline's, with the user's prompts. They ask for an image for each request."""

    def __init__(self, model: DiffusersModel, job: Job, requests: Sequence[Request], arguments: Arguments) -> None:
        self._model, self._job, self._requests, self._arguments = model, job, requests, arguments
        self.negatives = [text or "" for text in self._for_each_image(arguments.get("negative_prompt"))]
        self._loras = lora_tags(model.pipe)
        self._plans = self._plans_of([request.prompt for request in requests])
        job.notify(notice for plan in self._plans for notice in plan.notices)
        # For each image, the choices that acted on it.
        self.acted: list[dict[Choice, None]] = [{} for _ in requests]
        # If the job records them, those of the editor.
        self.changes: list[Tensor] = []
        self._edits: list[ImageEdit] = []
        self._editor: Editor | None = None
        self._blender: AttentionBlender | None = None

    def run(self) -> Any:
        """The pipeline's own output."""
        try:
            return self._typed() if self._model.obstacle else self._edited()
        except BaseException:
            # A pipeline does this at its end: it offloads its models again, and empties their caches.
            self._model.pipe.maybe_free_model_hooks()
            raise

    def _edited(self) -> Any:
        model, job, offsets = self._model, self._job, Offsets(self._job.settings.keys)
        for plan, request in zip(self._plans, self._requests, strict=True):
            choices = self._within_reach(plan, plan.choose(request.seed))
            self._edits.append(job.edit(model, plan, choices, seed=request.seed))
        readings = [self._encodings(edit, offsets) for edit in self._edits]
        negative = self._if_in_pieces(self.negatives[0])
        if negative is None and all(one is None for own in readings for one in own):
            return model.pipe(**self._arguments)
        arguments = {**model.arguments, **self._arguments}
        steering = Steering(model.pipe, model.network, arguments, readings, negative, self._denoise)
        with offsets.attached(model):
            output = intercepted(model.pipe, model.network, steering)(**self._arguments)
        for edit, acted in zip(self._edits, self.acted, strict=True):
            job.record(edit, acted)
        return output

    def _denoise(self, step: Step, sigmas: Sequence[float]) -> Tensor:
        if self._editor is None:
            self._editor = Editor(self._edits, sigmas, step.guidance, self._job.records_changes)
            self.changes = self._editor.changes
            if self._model.family is Family.CROSS_ATTENTION and any(edit.group for edit in self._edits):
                self._blender = AttentionBlender(self._model.unet, lambda image, one: step.readings[image][one].rows)
        prediction = self._editor.denoise(step.latents, step.sigma, step, self._blender)
        for acted, acting in zip(self.acted, self._editor.acting, strict=True):
            acted |= dict.fromkeys(acting)
        return prediction

    def _encodings(self, edit: ImageEdit, offsets: Offsets) -> list[Encoding | None]:
        encodings = [self._if_in_pieces(edit.readings[0].text)]
        for reading in edit.readings[1:]:
            own = self._model.encoding(reading.text)
            encodings.append(own._replace(rows=offsets.add(self._model, reading.text, own.rows, reading.offsets)))
        return encodings

    def _if_in_pieces(self, text: str) -> Encoding | None:
        return self._model.encoding(text) if len(self._model.pieces(text)) > 1 else None

    def _typed(self) -> Any:
        """The floor: the pipeline is given the prompts as a user would have typed them."""
        given = self._arguments
        typed = {key: self._typed_texts(given[key]) for key in ("prompt", *FURTHER_PROMPTS) if given.get(key)}
        each = given.get("num_images_per_prompt") or 1
        if all(texts == self._for_each_image(texts[::each]) for texts in typed.values()):
            shaped = {key: texts[0] if isinstance(given[key], str) else texts[::each] for key, texts in typed.items()}
            return self._model.pipe(**{**given, **shaped})
        negatives = {key: given[key] for key in given if key.startswith("negative_prompt") and given[key] is not None}
        typed |= {key: self._for_each_image(value) for key, value in negatives.items()}
        return self._model.pipe(**{**given, **typed, "num_images_per_prompt": 1})

    def _typed_texts(self, prompts: Any) -> list[str]:
        texts = []
        for number, plan in enumerate(self._plans_of(self._for_each_image(prompts))):
            first, seed = self._plans[number], self._requests[number].seed
            first_choices = follow(plan, first, seed, first.among(seed))
            reading = self._job.floor(self._model, plan, self._within_reach(plan, list(first_choices)))
            self.acted[number] |= dict.fromkeys(first_choices[choice] for choice in reading.choices)
            wordless = (one for one in first_choices if one.strength < 0 or not plan.recipes[one.filter_name].phrases)
            self._job.notify(
                f'{one.filter_name} was not applied to "{one.word}". {self._model.obstacle}'
                for one in wordless
                if one not in reading.choices
            )
            texts.append(reading.text)
        return texts

    def _within_reach(self, plan: Plan, choices: Sequence[Choice]) -> Sequence[Choice]:
        """A pipeline cuts a long prompt off. What it does not read must not be in the record."""
        model, job = self._model, self._job
        if not choices:
            return choices
        job.prepare(model, (one.filter_name for one in choices if plan.recipes[one.filter_name].phrases))
        typed = job.floor(model, plan, choices).text
        read, is_cut = model.tokens_read(typed)

        def is_read(choice: Choice) -> bool:
            without = job.floor(model, plan, [other for other in choices if other != choice]).text
            if without == typed or job.settings.method == OFFSET:
                return not model.tokens_read(plan.prompt[: choice.spans[0][1]])[1]
            return model.tokens_read(without)[0] != read

        unread = [choice for choice in choices if is_cut and not is_read(choice)]
        job.notify(f'The pipeline cuts the prompt off before "{choice.word}".' for choice in unread)
        return [choice for choice in choices if choice not in unread]

    def _plans_of(self, prompts: Sequence[str]) -> list[Plan]:
        return [self._job.plan(*pair, self._loras) for pair in zip(prompts, self.negatives, strict=True)]

    def _for_each_image(self, value: Any) -> Any:
        """From an argument that is given once, or for each prompt."""
        if isinstance(value, Tensor):
            return value.repeat_interleave(len(self._requests) // len(value), dim=0)
        values = value if isinstance(value, list | tuple) else [value]
        if not values or len(self._requests) % len(values):
            raise DebFilterError("A list of negative or further prompts must have an entry for each prompt.")
        return [one for one in values for _ in range(len(self._requests) // len(values))]
