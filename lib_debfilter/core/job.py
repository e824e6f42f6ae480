"""Settings and their filters at work on the images of one job."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from .checks import check_settings
from .edit import Group, ImageEdit, Member, Offset, Reading
from .errors import DebFilterError
from .filter import Filter
from .infotext import HASHES_KEY, NOTICES_KEY, RESULT_KEY, SETTINGS_KEY, UNCHANGED, flat_notices, flatten
from .members import Place
from .model import Model
from .plan import Choice, Plan
from .recipe import Recipe
from .schedule import Timing, progress_at, sigma_after
from .settings import AUTO, OFFSET, Settings
from .statement import Statement
from .wording import probing

# Finding a word's rows takes the tokenizer through the whole prompt.
MAX_OFFSET_MENTIONS = 64
# From 0 (pure noise) to 1 (finished).
_LAYOUT_IS_SET, _CLASS_IS_OPEN, _REDRAWING = 0.45, 0.18, (0.09, 0.25)
# A whole spreadsheet would not fit into a JPEG's metadata. Of a longer table, an image records the rows that it used.
_MOST_RECORDED_MIXES = 32
NO_MEMBERS = "In some images a group's members could not be told apart, and were left as they came."


class Job:
    """`provide` returns a filter by name, and builds it if need be. It is asked only for filters that get used."""

    def __init__(self, settings: Settings, recipes: Mapping[str, Recipe], provide: Callable[[str], Filter]) -> None:
        check_settings(settings, recipes)
        self.settings, self._recipes, self._provide = settings, recipes, provide
        # For Explain: pictures come with what each step changed.
        self.records_changes = False
        self._filters: dict[str, Filter] = {}
        self._plans: dict[tuple[str, str, str], Plan] = {}
        self._own_mix_words: dict[str, str | None] = {}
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
            self._own_mix_words |= self._plans[key].own_mix_words
        return self._plans[key]

    def prepare(self, model: Model, names: Iterable[str]) -> None:
        """Load or build these filters, and check that they fit the model."""
        for name in names:
            if name not in self._filters:
                filter = self._provide(name)
                self.notify(filter.check_against(model.identity))
                self._filters[name] = filter

    def edit(
        self, model: Model, plan: Plan, choices: Sequence[Choice], at_once: bool = False, seed: int | None = None
    ) -> ImageEdit:
        """`at_once` is for a pass with no scene to wait for, such as one that refines a finished image.

        With the image's `seed`, the pass looks for its groups' members. Without, those in `choices` keep their places.
        """
        placed: dict[Place | None, list[Choice]] = defaultdict(list)
        for choice in choices:
            placed[choice.place].append(choice)
        everyone = self._stated(model, plan, placed.pop(None, []))
        dealt = [] if seed is None or placed else plan.members(seed)
        members = [(place, tuple(own)) for place, own in placed.items()] or [(None, own) for own in dealt]
        strengths = everyone.strengths
        timing = self._timing(model, plan, everyone.choices, at_once) if strengths or members else Timing()
        readings = Reading(plan.prompt), *(everyone.reading(plan, least) for least in strengths)
        edit = ImageEdit(
            readings, strengths, timing, plan.head_count([*everyone.choices, *chain(*dict(members).values())])
        )
        return self._with_group(edit, model, plan, everyone, members, seed) if members else edit

    def floor(self, model: Model, plan: Plan, choices: Sequence[Choice]) -> Reading:
        """For a prompt that can only be replaced: the choices that words can state, whatever the method."""
        with_words = Job(replace(self.settings, method=AUTO), self._recipes, self._provide)
        with_words._filters = self._filters
        stated = [choice for choice in choices if plan.recipes[choice.filter_name].phrases and not choice.place]
        readings = with_words.edit(model, plan, [choice for choice in stated if choice.strength > 0]).readings
        return readings[min(1, len(readings) - 1)]

    def record(self, edit: ImageEdit, acted: Collection[Choice]) -> None:
        """After sampling: say which of an image's choices no step carried."""
        idle = set(edit.readings[1].choices if edit.strengths else ()).difference(acted)
        self.notify(sorted(f'No sampling step could apply {c.filter_name} to "{c.word}".' for c in idle))
        # A member whose class adds no words leaves no trace either.
        is_sought = edit.group and edit.group.probes and all(member.choices for member in edit.group.members)
        if is_sought and not any(choice.place for choice in acted):
            self.notify([NO_MEMBERS])

    def infotext(self, acted: Sequence[Choice] | None) -> dict[str, str | None]:
        """The infotext entries of an image, or without choices of a grid. None leaves an entry out."""
        used = self._filters if acted is None else {choice.filter_name for choice in acted}
        names = [name for name in self._filters if name in used]
        tuned = {name: factor for name in names if (factor := self._filters[name].tuned_strength) != 1}
        settings = replace(self.settings, tuning=tuned | dict(self.settings.tuning))
        if len(settings.people) > _MOST_RECORDED_MIXES:
            words = (self._own_mix_words.get(choice.word) for choice in acted or ())
            settings = replace(settings, people={word: settings.people[word] for word in words if word})
        return {
            SETTINGS_KEY: flatten(settings.to_dict()),
            RESULT_KEY: None if acted is None else "; ".join(map(str, acted)) or UNCHANGED,
            HASHES_KEY: ", ".join(f"{name}: {self._filters[name].hash}" for name in names) or None,
            NOTICES_KEY: flat_notices(self._notices) or None,
        }

    def _stated(self, model: Model, plan: Plan, choices: Sequence[Choice]) -> Statement:
        self.prepare(model, (choice.filter_name for choice in choices))
        statement, is_alone = Statement(), len({subject.person for subject in plan.subjects}) <= 1
        for choice in choices:
            filter, recipe = self._filters[choice.filter_name], plan.recipes[choice.filter_name]
            tuning = self.settings.tuning.get(choice.filter_name, filter.tuned_strength)
            class_name, strength = recipe.resolve(choice.class_name, choice.strength * tuning)
            if recipe.adds_nothing(class_name):
                continue
            if recipe.phrases and strength > 0 and self.settings.method != OFFSET:
                statement.in_words[choice] = replace(choice, class_name=class_name), strength
            elif filter.built_on.width == model.identity.width:
                statement.by_offset[choice] = Offset(choice.spans, strength * filter.offset(class_name), is_alone)
                self.notify(filter.offset_notices)
            else:
                self.notify([f"{filter.name} does not fit the second checkpoint, and was left out there."])
        if (mentions := len({span for choice in statement.by_offset for span in choice.spans})) > MAX_OFFSET_MENTIONS:
            raise DebFilterError(f"The prompt has {mentions:,} words to offset; the limit is {MAX_OFFSET_MENTIONS}.")
        return statement

    def _with_group(
        self,
        edit: ImageEdit,
        model: Model,
        plan: Plan,
        everyone: Statement,
        members: Sequence[tuple[Place | None, tuple[Choice, ...]]],
        seed: int | None,
    ) -> ImageEdit:
        unplaced = [tuple(replace(choice, place=None) for choice in own) for _, own in members]
        # In a fixed order, the images of a batch share their encodings.
        stated = {own: self._stated(model, plan, own) for own in sorted(set(unplaced), key=str)}
        readings = list(edit.readings) if edit.strengths else [edit.readings[0]] * 2
        index = {own: number for number, own in enumerate(stated, len(readings))}
        readings += [(everyone | own).reading(plan) for own in stated.values()]
        spans = {span for own in stated for choice in own for span in choice.spans}
        probes = [] if seed is None else probing(plan, spans)
        group = Group(
            tuple(
                Member(index[own], tuple(stated[own].choices), place)
                for own, (place, _) in zip(unplaced, members, strict=True)
            ),
            tuple(range(len(readings), len(readings) + len(probes))),
            plan.seed_of(seed or 0),
            max((strength for own in stated.values() for strength in own.strengths), default=1.0),
            model.is_flow,
            found_at=sigma_after(_LAYOUT_IS_SET, model.noise_levels),
            probed_at=sigma_after(_CLASS_IS_OPEN, model.noise_levels),
            redrawn_at=tuple(sigma_after(progress, model.noise_levels) for progress in _REDRAWING),
        )
        return replace(
            edit, readings=(*readings, *map(Reading, probes)), strengths=edit.strengths or (1.0,), group=group
        )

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
            start = max(filter(None, starts)) if starts and all(starts) and keep_scene else None
            # A build tries one class on one person, without a LoRA. More than that needs the first steps too.
            is_hard = len(choices) > 1 or plan.head_count(choices) > 1 or plan.has_networks
            if start and is_hard:
                start = levels[-1]
        if start is not None and end > start:
            self.notify([f"Filtering starts at {progress_at(start, levels):.2f}, after the end."])
        return Timing(start, end, settings.start is not None, keep_scene, settings.lock_scene)
