"""The application in a WebUI. Its pictures come from the host's own pipeline, with none of its side effects."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path

import torch
from modules import devices, processing, scripts, sd_vae, shared

from ..app import App
from ..audit.classifier import Classifier
from ..core.errors import Interrupted
from ..core.job import Job
from ..core.model import Model, Progress
from ..core.settings import Settings
from ..storage.files import stamp
from ..storage.pictures import Picture, Request, Sampling
from . import options
from .hosts import loaded_model
from .intercept import replaced
from .run import Run
from .session import building, check_interrupt, library, same_random_state
from .tasks import show_progress

DEFAULT_SAMPLER, DEFAULT_SCHEDULER = "Euler", "Automatic"
# "Automatic" takes some flow models' last step from a noise level of 0, and the picture is black.
FLOW_SCHEDULER = "Simple"

# Categories of the Settings page. Any other option, an extension's too, is taken to change pictures.
_NO_BEARING_ON_PICTURES = ("saving", "system", "training", "ui")
# The checkpoint is known by its weights. These change when the host gets round to hashing it.
_CHECKPOINT_OPTIONS = ("sd_model_checkpoint", "sd_checkpoint_hash")
_NETWORK_OPTIONS = ("sd_lora", "sd_hypernetwork")
_NETWORK_FOLDERS = ("lora_dir", "hypernetwork_dir", "embeddings_dir")
_NETWORK_SUFFIXES = (".safetensors", ".pt", ".ckpt", ".bin")


class WebUIApp(App):
    """Use it inside a job or `session.exclusive`."""

    def __init__(self) -> None:
        super().__init__(_Host(), library(), options.chosen_clip())

    def job(self, settings: Settings) -> Job:
        """With its filters loaded or built. That cannot wait until the job has switched on its LoRAs."""
        job = super().job(options.with_own_words(settings))
        if settings.filter_names:
            job.prepare(self.model, settings.filter_names)
        return job

    def classifier(self, settings: Settings, names: Sequence[str] = (), checkpoint: str | None = None) -> Classifier:
        show_progress(0, 1, "Loading CLIP (the first use downloads it)")
        with same_random_state():
            return super().classifier(settings, names, checkpoint)


class _Host:
    """No other extension's script runs, and nothing is saved."""

    @property
    def model(self) -> Model:
        return loaded_model()

    @property
    def classifier_device(self) -> torch.device:
        return torch.device(devices.get_device_for("interrogate"))

    def conditions(self, prompts: Sequence[str]) -> object:
        values = {
            key: shared.opts.data.get(key, option.default)
            for key, option in shared.opts.data_labels.items()
            if getattr(option, "category_id", None) not in _NO_BEARING_ON_PICTURES and key not in _CHECKPOINT_OPTIONS
        }
        # A LoRA or an embedding may have been trained again under its old name.
        named = " ".join([*prompts, *(str(values.get(key)) for key in _NETWORK_OPTIONS)]).casefold()
        folders = filter(None, (getattr(shared.cmd_opts, name, None) for name in _NETWORK_FOLDERS))
        networks = (Path(name) for folder in folders for name in shared.walk_files(folder, _NETWORK_SUFFIXES))
        files = [path for path in networks if path.stem.casefold() in named]
        # With "Automatic", no option says which VAE is loaded.
        files += [Path(vae)] if (vae := getattr(sd_vae, "loaded_vae_file", None)) else []
        return [values, {str(path): stamp(path) for path in sorted(files)}]

    def building(self, name: str) -> AbstractContextManager[Progress]:
        return building(name)

    def generate(self, job: Job, requests: Sequence[Request], sampling: Sampling) -> Iterator[Picture]:
        size = 1 if loaded_model().makes_video else sampling.batch_size
        for start in range(0, len(requests), size):
            pictures = None
            while pictures is None:
                pictures = self._generate_batch(job, requests[start : start + size], sampling)
            yield from pictures

    def _generate_batch(self, job: Job, requests: Sequence[Request], sampling: Sampling) -> list[Picture] | None:
        """None after the host's Skip, which leaves the pictures half made."""
        width, height = self.model.image_size
        p = processing.StableDiffusionProcessingTxt2Img(
            prompt=[request.prompt for request in requests],
            negative_prompt=sampling.negative,
            seed=[request.seed for request in requests],
            subseed=0,
            batch_size=len(requests),
            sampler_name=sampling.sampler or DEFAULT_SAMPLER,
            scheduler=sampling.scheduler or (FLOW_SCHEDULER if self.model.is_flow else DEFAULT_SCHEDULER),
            steps=sampling.steps,
            cfg_scale=sampling.cfg,
            width=sampling.width or width,
            height=sampling.height or height,
            do_not_save_samples=True,
            do_not_save_grid=True,
        )
        if sampling.distilled_cfg is not None:
            p.distilled_cfg_scale = sampling.distilled_cfg
        # reForge cannot do without a runner.
        p.scripts, p.script_args = scripts.ScriptRunner(), ()
        p.cached_c, p.cached_uc = [None] * len(p.cached_c), [None] * len(p.cached_uc)
        # The host would write our job to params.txt, which the paste button reads.
        with closing(p), replaced(shared.cmd_opts, "no_prompt_history", True), same_random_state():
            run = Run(p, job)
            try:
                processed = processing.process_images(p)
            finally:
                run.remove_from(p)
        check_interrupt()
        if shared.state.skipped:
            shared.state.skipped = False
            return None
        if len(processed.images) < len(requests):
            raise Interrupted
        made = list(zip(processed.images, processed.infotexts, strict=True))[processed.index_of_first_image :]
        return [
            Picture(image, request, tuple(run.choices(n)), infotext, tuple(job.notices), tuple(run.changes[n]))
            for n, (request, (image, infotext)) in enumerate(zip(requests, made, strict=True))
        ]
