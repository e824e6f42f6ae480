"""Settings and their filters at work on the images of one job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from .edit import ImageEdit, Offset, Reading
from .errors import DebFilterError
from .filter import Filter
from .infotext import HASHES_KEY, NOTICES_KEY, RESULT_KEY, SETTINGS_KEY, UNCHANGED, flat_notices, flatten
from .model import Model
from .plan import Choice, Plan, check_settings
from .recipe import Recipe
from .schedule import Timing, progress_at, sigma_after
from .settings import AUTO, OFFSET, Settings
from .wording import stating
from .words import Rewrite

# Finding a word's rows takes the tokenizer through the whole prompt.
MAX_OFFSET_MENTIONS = 64


class Job:
    """`provide` returns a filter by name, and builds it if need be. It is asked only for filters that get used."""

    def __init__(self, settings: Settings, recipes: Mapping[str, Recipe], provide: Callable[[str], Filter]) -> None:
        check_settings(settings, recipes)
        self.settings, self._recipes, self._provide = settings, recipes, provide
        # For Explain: pictures come with what each step changed.
        self.records_changes = False
        self._filters: dict[str, Filter] = {}
        self._plans: dict[tuple[str, str, str], Plan] = {}
        self._notices: dict[str, None] = {}

    @property
    def notices(self) -> list[str]:
        return list(self._notices)

    def notify(self, notices: Iterable[str]) -> None:
        self._notices |= dict.fromkeys(notices)

    def withdraw(self, notice: str) -> None:
        self._notices.pop(notice, None)

    def plan(self, prompt: str, negative: str, networks: str = "") -> Plan:
        if (key := (prompt, negative, networks)) not in self._plans:
            self._plans[key] = Plan(prompt, negative, self.settings, self._recipes, networks)
        return self._plans[key]

    def prepare(self, model: Model, names: Iterable[str]) -> None:
        """Load or build these filters, and check that they fit the model."""
        for name in names:
            if name not in self._filters:
                filter = self._provide(name)
                self.notify(filter.check_against(model.identity))
                self._filters[name] = filter

    def edit(self, model: Model, plan: Plan, choices: Sequence[Choice], at_once: bool = False) -> ImageEdit:
        """`at_once` is for a pass with no scene to wait for, such as one that refines a finished image."""
        self.prepare(model, (choice.filter_name for choice in choices))
        in_words: dict[Choice, tuple[Choice, float]] = {}
        by_offset: dict[Choice, Offset] = {}
        is_alone = len({subject.person for subject in plan.subjects}) <= 1
        for choice in choices:
            filter, recipe = self._filters[choice.filter_name], plan.recipes[choice.filter_name]
            class_name, strength = recipe.resolve(choice.class_name, choice.strength * filter.tuned_strength)
            if recipe.adds_nothing(class_name):
                continue
            if recipe.phrases and strength > 0 and self.settings.method != OFFSET:
                in_words[choice] = replace(choice, class_name=class_name), strength
            elif filter.built_on.width == model.identity.width:
                by_offset[choice] = Offset(choice.spans, strength * filter.offset(class_name), is_alone)
                self.notify(filter.offset_notices)
            else:
                self.notify([f"{filter.name} does not fit the second checkpoint, and was left out there."])
        if (mentions := len({span for choice in by_offset for span in choice.spans})) > MAX_OFFSET_MENTIONS:
            raise DebFilterError(f"The prompt has {mentions:,} words to offset; the limit is {MAX_OFFSET_MENTIONS}.")

        def reading(least: float) -> Reading:
            stated = {choice: resolved for choice, (resolved, strength) in in_words.items() if strength >= least}
            rewrite = Rewrite(plan.prompt, stating(plan, list(stated.values())))
            # An offset has its strength in its size.
            shifted = by_offset if least <= 1 else {}
            offsets = (replace(one, spans=tuple(map(rewrite.moved, one.spans))) for one in shifted.values())
            return Reading(rewrite.text, (*stated, *shifted), tuple(offsets))

        strengths = sorted({strength for _, strength in in_words.values()} | {1.0 for _ in by_offset})
        timing = self._timing(model, plan, [*in_words, *by_offset], at_once) if strengths else Timing()
        readings = Reading(plan.prompt), *map(reading, strengths)
        return ImageEdit(readings, tuple(strengths), timing, plan.head_count([*in_words, *by_offset]))

    def floor(self, model: Model, plan: Plan, choices: Sequence[Choice]) -> Reading:
        """For a prompt that can only be replaced: the choices that words can state, whatever the method."""
        with_words = Job(replace(self.settings, method=AUTO), self._recipes, self._provide)
        with_words._filters = self._filters
        stated = [choice for choice in choices if plan.recipes[choice.filter_name].phrases]
        readings = with_words.edit(model, plan, [choice for choice in stated if choice.strength > 0]).readings
        return readings[min(1, len(readings) - 1)]

    def record(self, edit: ImageEdit, acted: Iterable[Choice]) -> None:
        """After sampling: say which of an image's choices no step carried."""
        idle = set(edit.readings[1].choices if edit.strengths else ()).difference(acted)
        self.notify(sorted(f'No sampling step could apply {c.filter_name} to "{c.word}".' for c in idle))

    def infotext(self, acted: Sequence[Choice] | None) -> dict[str, str | None]:
        """The infotext entries of an image, or without choices of a grid. None leaves an entry out."""
        used = self._filters if acted is None else {choice.filter_name for choice in acted}
        names = [name for name in self._filters if name in used]
        return {
            SETTINGS_KEY: flatten(self.settings.to_dict()),
            RESULT_KEY: None if acted is None else "; ".join(map(str, acted)) or UNCHANGED,
            HASHES_KEY: ", ".join(f"{name}: {self._filters[name].hash}" for name in names) or None,
            NOTICES_KEY: flat_notices(self._notices) or None,
        }

    def _timing(self, model: Model, plan: Plan, choices: Sequence[Choice], at_once: bool) -> Timing:
        settings, levels = self.settings, model.noise_levels
        end = sigma_after(settings.end, levels) if settings.end < 1 else 0.0
        if at_once:
            return Timing(end=end)
        keep_scene = settings.method != OFFSET
        if settings.start is not None:
            start = sigma_after(settings.start, levels) if settings.start else None
        else:
            starts = [self._filters[choice.filter_name].start for choice in choices]
            start = max(filter(None, starts)) if all(starts) and keep_scene else None
            # A build tries one class on one person, without a LoRA. More than that needs the first steps too.
            is_hard = len(choices) > 1 or plan.head_count(choices) > 1 or plan.has_networks
            if start and is_hard:
                start = levels[-1]
        if start is not None and end > start:
            self.notify([f"Filtering starts at {progress_at(start, levels):.2f}, after the end."])
        return Timing(start, end, settings.start is not None, keep_scene, settings.lock_scene)
