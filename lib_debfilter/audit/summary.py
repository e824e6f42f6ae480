"""From an audit's records, one at a time, to its figures as plain JSON values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from ..core import metrics
from ..core.fields import FORMAT_VERSION
from ..core.recipe import Recipe
from .classifier import Classifier, Perception
from .sources import Record, Source

Summary = dict[str, Any]

_MOST_SKIPPED_LISTED = 200


class _Side:
    """The images before, or the images after."""

    def __init__(self, classes: Mapping[str, Sequence[str]]) -> None:
        self._classes = classes
        self._images = self._no_person = 0
        self._seen: dict[str, Counter[tuple[str, str | None]]] = defaultdict(Counter)
        # Without the images that a filter's mix is not meant for.
        self._steered: dict[str, Counter[tuple[str, str | None]]] = defaultdict(Counter)
        self._clip_score = metrics.RunningMean()

    @property
    def groups(self) -> list[str]:
        return list(self._seen)

    def add(self, record: Record, perception: Perception) -> None:
        self._images += 1
        self._no_person += not perception.has_person
        self._seen[record.group].update(perception.classes.items())
        self._steered[record.group].update(seen for seen in perception.classes.items() if seen[0] not in record.exempt)
        if perception.clip_score is not None:
            self._clip_score.add(perception.clip_score)

    def counts(self, groups: Iterable[str]) -> dict[str, dict[str, int]]:
        seen: Counter[tuple[str, str | None]] = Counter()
        for group in groups:
            seen.update(self._seen[group])
        return {name: {label: seen[name, label] for label in labels} for name, labels in self._classes.items()}

    def figures(self, targets: Mapping[str, Mapping[str, float]], left_alone: set[str]) -> Summary:
        counts, by_group = self.counts(self._seen), {group: self.counts([group]) for group in self._seen}
        measures: Summary = {}
        for name, totals in counts.items():
            rows = {group: list(seen[name].values()) for group, seen in by_group.items()}
            target = list(targets.get(name, {}).values())
            distance = partial(metrics.total_variation, weights=target)
            steered = [
                [seen[name, label] for label in totals]
                for group, seen in self._steered.items()
                if name in targets and group not in left_alone
            ]
            measures[name] = {
                "shares": {label: plain(metrics.proportion(n, sum(totals.values()))) for label, n in totals.items()},
                "bias_ratio": plain(metrics.mean_over_prompts(metrics.bias_ratio, rows.values())),
                "skew": plain(metrics.mean_over_prompts(metrics.skew, rows.values())),
                "distance": plain(metrics.mean_over_prompts(distance, steered, target)),
            }
        return {
            "images": self._images,
            "counts": counts,
            "no_person": self._no_person,
            "unclear": {name: sum(seen[name, None] for seen in self._seen.values()) for name in counts},
            "measures": measures,
            "clip_score": plain(self._clip_score.estimate()),
        }


class _Pairs:
    """What changed between the two images of each seed."""

    def __init__(self) -> None:
        self.was_changed: dict[str, bool] = defaultdict(bool)
        self._tables: dict[str, dict[str, Counter[tuple[str, str]]]] = defaultdict(lambda: defaultdict(Counter))
        self._hits: dict[str, Counter[bool]] = defaultdict(Counter)
        self._change, self._clip_score_change = metrics.RunningMean(), metrics.RunningMean()

    def add(self, record: Record, before: Perception, after: Perception) -> None:
        self.was_changed[record.prompt] |= record.changed
        self._change.add(record.change or 0)
        self._clip_score_change.add((after.clip_score or 0) - (before.clip_score or 0))
        for name, was in before.classes.items():
            if was and (now := after.classes.get(name)):
                self._tables[name][record.prompt][was, now] += 1
        for name, asked in record.asked.items():
            self._hits[name][after.classes.get(name) == asked] += 1

    def measures(self, name: str) -> Summary:
        return {
            "transition_score": plain(metrics.transition_score(self._tables[name].values())),
            "hit_rate": plain(metrics.proportion(self._hits[name][True], self._hits[name].total())),
        }

    def figures(self) -> Summary:
        return {
            "image_change": plain(self._change.estimate()),
            "clip_score_change": plain(self._clip_score_change.estimate()),
        }


def summarise(source: Source, classifier: Classifier, records: Iterable[Record]) -> Summary:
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
    summary |= source.about | {"clip": classifier.source, "settings": source.settings.to_dict(), "gallery": gallery}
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
