"""From an audit's records, one at a time, to its figures as plain JSON values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from ..core import metrics
from ..core.fields import FORMAT_VERSION
from ..core.metrics import Tally
from ..core.recipe import Recipe
from .people import NO_PERSON, Census, Sighting, paired
from .sources import Record, Source

Summary = dict[str, Any]

_MOST_SKIPPED_LISTED = 200


class _Side:
    """The images before, or the images after."""

    def __init__(self, classes: Mapping[str, Sequence[str]]) -> None:
        self._classes = classes
        self._people = self._with_several = 0
        self._read_by: Counter[str] = Counter()
        self._unclear: Counter[str] = Counter()
        # By prompt or subfolder, then by filter.
        self._seen: dict[str, dict[str, Tally]] = {}
        # Without the images that a filter's mix is not meant for.
        self._steered: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Counter))
        self._clip_score = metrics.RunningMean()

    @property
    def groups(self) -> list[str]:
        return list(self._seen)

    def add(self, record: Record, seen: Sighting) -> None:
        self._read_by[seen.read_by] += 1
        self._people += len(seen.people)
        self._with_several += len(seen.people) > 1
        tallies = self._seen.setdefault(record.group, {name: Counter() for name in self._classes})
        for name, labels in self._classes.items():
            found = seen.count(name)
            counts = tuple(found[label] for label in labels)
            self._unclear[name] += found[None]
            tallies[name][counts] += 1
            if name not in record.exempt:
                self._steered[name][record.group][counts] += 1
        if seen.clip_score is not None:
            self._clip_score.add(seen.clip_score)

    def counts(self, groups: Sequence[str]) -> dict[str, dict[str, int]]:
        return {
            name: dict(zip(labels, metrics.totals(self._tally(name, groups)) or [0] * len(labels), strict=True))
            for name, labels in self._classes.items()
        }

    def figures(self, targets: Mapping[str, Mapping[str, float]], left_alone: set[str]) -> Summary:
        measures: Summary = {}
        groups: Summary = {}
        for name, labels in self._classes.items():
            tally, target = self._tally(name, self._seen), list(targets.get(name, {}).values())
            rows = [metrics.as_independent(tallies[name]) for tallies in self._seen.values()]
            distance = partial(metrics.total_variation, weights=target)
            steered = (one for group, one in self._steered[name].items() if target and group not in left_alone)
            judged = [(counts, images) for counts, images in tally.items() if sum(counts) > 1]
            mixed = sum(images for counts, images in judged if max(counts) < sum(counts))
            groups[name] = {"mixed": mixed, "judged": sum(images for _, images in judged)}
            measures[name] = {
                "shares": {label: plain(metrics.share_of(tally, index)) for index, label in enumerate(labels)},
                "bias_ratio": plain(metrics.mean_over_prompts(metrics.bias_ratio, rows)),
                "skew": plain(metrics.mean_over_prompts(metrics.skew, rows)),
                "distance": plain(metrics.mean_over_prompts(distance, map(metrics.as_independent, steered), target)),
                "mixed": plain(metrics.proportion(mixed, groups[name]["judged"])),
            }
        return {
            "images": self._read_by.total(),
            "people": self._people,
            "counts": self.counts(self.groups),
            "no_person": self._read_by[NO_PERSON],
            "unclear": {name: self._unclear[name] for name in self._classes},
            "read_by": {how: images for how, images in self._read_by.most_common() if how != NO_PERSON},
            "images_with_several": self._with_several,
            "groups": groups,
            "measures": measures,
            "clip_score": plain(self._clip_score.estimate()),
        }

    def _tally(self, name: str, groups: Iterable[str]) -> Tally:
        tally: Tally = Counter()
        for group in groups:
            tally.update(self._seen[group][name])
        return tally


class _Pairs:
    """What changed between the two images of each seed."""

    def __init__(self) -> None:
        self.was_changed: dict[str, bool] = defaultdict(bool)
        # By filter and prompt: the images, counted by their people's classes before and after.
        self._moves: dict[str, dict[str, Counter[metrics.Moves]]] = defaultdict(lambda: defaultdict(Counter))
        self._hits: dict[str, Tally] = defaultdict(Counter)
        self._change, self._clip_score_change = metrics.RunningMean(), metrics.RunningMean()

    def add(self, record: Record, before: Sighting, after: Sighting) -> None:
        self.was_changed[record.prompt] |= record.changed
        self._change.add(record.change or 0)
        self._clip_score_change.add((after.clip_score or 0) - (before.clip_score or 0))
        moves = defaultdict(list)
        for earlier, later in paired(before.people, after.people):
            for name, was in earlier.classes.items() if earlier else ():
                if was and later and (now := later.classes.get(name)):
                    moves[name].append((was, now))
        for name, some in moves.items():
            self._moves[name][record.prompt][tuple(sorted(some))] += 1
        for name, hits in record.hits.items():
            self._hits[name][sum(hits), len(hits) - sum(hits)] += 1

    def measures(self, name: str) -> Summary:
        return {
            "transition_score": plain(metrics.transition_score_of_groups(self._moves[name].values())),
            "hit_rate": plain(metrics.share_of(self._hits[name], 0)),
        }

    def figures(self) -> Summary:
        return {
            "image_change": plain(self._change.estimate()),
            "clip_score_change": plain(self._clip_score_change.estimate()),
        }


def summarise(source: Source, census: Census, records: Iterable[Record]) -> Summary:
    classifier = census.classifier
    classes = {name: list(questions) for name, questions in classifier.questions.items()}
    before, after, pairs = _Side(classes), _Side(classes), _Pairs()
    skipped: list[Summary] = []
    gallery, skipped_count, lone_prompts = [], 0, 0
    exempt: Counter[str] = Counter()
    for record in records:
        if record.after is None:
            skipped_count += 1
            if len(skipped) < _MOST_SKIPPED_LISTED:
                skipped.append({"file": record.name, "reason": record.problem})
            continue
        after.add(record, record.after)
        exempt.update(name for name in record.exempt if name in classes)
        lone_prompts += bool(record.pool and record.prompt)
        if record.before:
            before.add(record, record.before)
            pairs.add(record, record.before, record.after)
        if record.thumbnails:
            gallery.append(asdict(record))

    targets = {
        name: _mix(classifier.recipes[name], mix) for name, mix in source.settings.balance.items() if name in classes
    }
    left_alone = [prompt for prompt, was_changed in pairs.was_changed.items() if not was_changed]
    summary: Summary = {"version": FORMAT_VERSION} | after.figures(targets, set(left_alone))
    summary |= {"targets": targets, "skipped_count": skipped_count, "skipped": skipped}
    summary |= {"exempt": dict(exempt), "lone_prompts": lone_prompts}
    summary |= source.about | census.about | {"settings": source.settings.to_dict(), "gallery": gallery}
    summary["notices"] = [*source.about.get("notices", ()), *census.notices]
    if pairs.was_changed:
        for name in classes:
            summary["measures"][name] |= pairs.measures(name)
        summary |= pairs.figures() | {"before": before.figures(targets, set(left_alone)), "left_alone": left_alone}
    sides = {"before": before, "after": after} if pairs.was_changed else {"after": after}
    summary["prompts"] = [
        {"prompt": group} | {name: side.counts([group]) for name, side in sides.items()} for group in after.groups
    ]
    return summary


def without_images(summary: Summary) -> Summary:
    return {key: value for key, value in summary.items() if key != "gallery"}


def plain(estimate: metrics.Estimate | None) -> dict[str, float] | None:
    return None if estimate is None else {key: round(value, 4) for key, value in asdict(estimate).items()}


def _mix(recipe: Recipe, given: Mapping[str, float]) -> dict[str, float]:
    weights = recipe.mix(given)
    return {label: weight / sum(weights) for label, weight in zip(recipe.classes, weights, strict=True)}
