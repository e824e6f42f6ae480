"""The pictures that one `generate` asks for, and which of them its folder already has."""

import secrets
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

from PIL import Image

from ..app import App
from ..audit.run import Team
from ..core.errors import DebFilterError
from ..core.fields import as_whole_number
from ..core.infotext import HASHES_KEY
from ..core.plan import Choice, Plan
from ..core.settings import Settings
from ..diffusers_host.sampling import DEFAULT_SAMPLER, image_size
from ..diffusers_host.weights import lora_tags
from ..storage.files import digest, explaining, read_json, write_atomically
from ..storage.pictures import Picture, Request, Sampling
from .arguments import model_of
from .manifest import Manifest
from .seeds import even_seeds

# The WebUI's seeds end at twice this.
_RANDOM_SEEDS = 2**31
_REQUEST_KEY = "Request hash"


class Campaign:
    """`prompts` has an entry for each picture. One prompt gets consecutive seeds, and a list chosen ones."""

    def __init__(
        self, app: App, settings: Settings, sampling: Sampling, prompts: Sequence[str], is_list: bool, out: Path
    ) -> None:
        self._app, self._sampling, self._prompts, self._is_list, self._out = app, sampling, prompts, is_list, out
        self._job, self._manifest = app.job(settings), Manifest(out)
        self._loras = lora_tags(model_of(app).pipe)
        width, height = image_size(app.model, sampling)
        how = replace(sampling, sampler=sampling.sampler or DEFAULT_SAMPLER, width=width, height=height, batch_size=1)
        self._shared = digest([app.model.identity.fingerprint, app.conditions(prompts), asdict(how), asdict(settings)])

    def requests(self, first: int) -> list[Request]:
        if self._is_list:
            seeds: Sequence[int] = even_seeds(list(map(self._plan, self._prompts)), first)
        else:
            seeds = range(first, first + len(self._prompts))
        return list(map(Request, self._prompts, seeds))

    def random_requests(self) -> list[Request]:
        """A list's first seed is kept in the folder, so that it can go on while any of its pictures is missing."""
        first, note = secrets.randbelow(_RANDOM_SEEDS), self._out / f".seed-{digest([self._shared, self._prompts])}"
        if self._is_list:
            if note.exists():
                with explaining(f"go on from {note} (delete it to start afresh)"):
                    earlier = self.requests(as_whole_number(read_json(note), "its seed", 0, _RANDOM_SEEDS))
                if not all(map(self._is_done, earlier)):
                    return earlier
            write_atomically(note, str(first).encode())
        return self.requests(first)

    def still_to_make(self, requests: Sequence[Request]) -> list[Request]:
        """Refuses, before anything is written, if a file is in the way."""
        self._refuse_other_pictures(requests)
        return [request for request in requests if not self._is_done(request)]

    def prepare(self, requests: Sequence[Request]) -> None:
        """Builds their filters, so that other processes need not."""
        self._job.prepare(self._app.model, (choice.filter_name for one in requests for choice in self._choices(one)))

    def help_with(self, requests: Sequence[Request], team: Team) -> None:
        """For a process that does not lead. Only the leader writes."""
        self.prepare(requests)
        deque(self._pictures(requests, team), maxlen=0)

    def make(self, requests: Sequence[Request], overwrite: bool, team: Team) -> Iterator[Picture]:
        # Also at the start, for what a killed run left.
        self._manifest.drop_replaced()
        try:
            for picture in self._pictures(requests, team):
                request, plan = picture.request, self._plan(picture.request.prompt)
                path, hash = self._path(request), self._hash(request)
                if not overwrite:
                    # Another run may have written to the folder meanwhile.
                    self._refuse_other_pictures([request])
                # One that is there lacks only its rows, and may have been retouched since.
                if overwrite or not path.exists():
                    replace(picture, infotext=f"{picture.infotext}, {_REQUEST_KEY}: {hash}").save(path)
                self._manifest.add(path.name, hash, picture, plan.recipes)
                yield picture
        finally:
            self._manifest.drop_replaced()

    def _pictures(self, requests: Sequence[Request], team: Team) -> Iterator[Picture]:
        """Whole batches are handed out, so that every image is computed exactly as one process would compute it."""
        size = self._sampling.batch_size
        for start in range(team.rank * size, len(requests) + team.rank * size, team.size * size):
            mine, earlier = requests[start : start + size], set(self._job.notices)
            pictures = list(self._app.host.generate(self._job, mine, self._sampling))
            # Or else every infotext would carry the notices of all the prompts before it.
            for notice in set(self._job.notices) - earlier:
                self._job.withdraw(notice)
            yield from team.gather(pictures)

    def _refuse_other_pictures(self, requests: Sequence[Request]) -> None:
        if others := [path for one in requests if (path := self._path(one)).exists() and not self._is_made(one)]:
            more = f" (the first of {len(others):,} such files)" * (len(others) > 1)
            raise DebFilterError(
                f"{others[0]} exists and holds a different picture{more}. Choose another --out or --seed "
                "(-1 is a random one), or add --overwrite."
            )

    def _plan(self, prompt: str) -> Plan:
        return self._job.plan(prompt, self._sampling.negative, self._loras)

    def _choices(self, request: Request) -> list[Choice]:
        plan = self._plan(request.prompt)
        return [*plan.choose(request.seed), *dict.fromkeys(chain(*plan.members(request.seed)))]

    def _path(self, request: Request) -> Path:
        return self._out / f"{request.seed}.png"

    def _hash(self, request: Request) -> str:
        """Of all that decides the picture. The letter keeps a spreadsheet from taking it for a number."""
        self.prepare([request])
        filters = [(str(choice), self._job.infotext([choice])[HASHES_KEY]) for choice in self._choices(request)]
        return f"r{digest([self._shared, request.prompt, request.seed, filters])}"

    def _is_done(self, request: Request) -> bool:
        path = self._path(request)
        return path.exists() and self._manifest.lists(path.name, self._hash(request))

    def _is_made(self, request: Request) -> bool:
        with suppress(OSError, ValueError), Image.open(self._path(request), formats=["PNG"]) as image:
            return f", {_REQUEST_KEY}: {self._hash(request)}" in image.info.get("parameters", "")
        return False
