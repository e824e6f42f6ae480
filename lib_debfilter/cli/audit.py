"""`debfilter audit`, `debfilter tune` and `debfilter explain`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..app import App
from ..audit.charts import interval, page
from ..audit.evidence import explanation_html, tuning_html, tuning_verdict
from ..audit.export import EXPORTS, as_json
from ..audit.prompts import paper_prompts, read_prompts
from ..audit.report import CAVEAT, MEASURES, warnings
from ..audit.setup import Setup
from ..audit.sources import Source, folder_source, prompts_source
from ..audit.summary import Summary
from ..core.errors import DebFilterError
from ..diffusers_host.host import progress_bar
from ..storage.files import write_atomically
from .arguments import app_from, print_notices, sampling_from, settings_from
from .team import launched_team, leader_first


def audit(given: Namespace) -> None:
    if given.out:
        _check_free([given.out / name for name in EXPORTS.values()], given.overwrite)
    with launched_team("the audit") as team:
        app = app_from(given)
        with leader_first():
            source = _source(app, given)
        with progress_bar("Auditing", disable=team.rank > 0) as progress:
            summary = app.audit(source, progress, given.filter or (), given.out, team)
    if team.rank == 0:
        print_notices(f"Skipped {entry['file']}: {entry['reason']}" for entry in summary["skipped"])
        if unnamed := summary["skipped_count"] - len(summary["skipped"]):
            print_notices([f"Skipped {unnamed:,} more files. With --out, {EXPORTS['csv']} names them all."])
        print_notices(warnings(summary))
        sys.stdout.write(as_json(summary) if given.json else "".join(f"{line}\n" for line in _lines(summary)))


def tune(given: Namespace) -> None:
    if given.undo:
        print(f"{given.name} is at strength 1. It was at {app_from(given).undo_tuning(given.name):g}.")
        return
    _check_free([given.out] if given.out else [], given.overwrite)
    prompts, app = read_prompts(given.prompts) if given.prompts else (), app_from(given)
    setup = _setup(app, given)
    with progress_bar("Tuning") as progress:
        result = app.tune(setup, given.name, progress, prompts, given.count, given.goal / 100)
    if result["seeds"] > given.count:
        print_notices([f"Used {result['seeds']} seeds, so that each prompt has one."])
    for trial in result["trials"]:
        rates = ", ".join(f"{label} {rate['value']:.0%}" for label, rate in trial["hit_rates"].items())
        print(f"strength {trial['strength']:g}: {rates}; image change {trial['image_change']:.1f}")
    if given.out:
        write_atomically(given.out, page("DebFilter tuning", tuning_html(result)))
    if result["strength"] is None:
        raise DebFilterError(tuning_verdict(result))
    print(tuning_verdict(result))
    if given.save:
        app.accept_tuning(given.name, result["hash"], result["strength"])
    print("Saved with the filter." if given.save else "Nothing was saved. Add --save to keep it.")


def explain(given: Namespace) -> None:
    _check_free([given.out], given.overwrite)
    app = app_from(given)
    setup = _setup(app, given)
    with progress_bar("Explaining") as progress:
        result = app.explain(setup, given.filter, given.prompt, progress)
    write_atomically(given.out, page("DebFilter explanation", explanation_html(result)))
    print(f"Wrote {given.out}")


def _source(app: App, given: Namespace) -> Source:
    if given.images:
        return folder_source(given.images, settings_from(given))
    prompts = read_prompts(given.prompts) if given.prompts else paper_prompts()
    return prompts_source(_setup(app, given), prompts, given.count)


def _setup(app: App, given: Namespace) -> Setup:
    return Setup(app, settings_from(given), sampling_from(given, app), given.seed)


def _check_free(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise DebFilterError(f"{path} exists. Choose another --out, or add --overwrite.")


def _lines(summary: Summary) -> Iterator[str]:
    sides = {"Before": summary["before"], "After": summary} if "before" in summary else {summary["source"]: summary}
    for title, side in sides.items():
        images = f"{side['images']:,} image{'s' * (side['images'] != 1)}, {side['no_person']:,} with no person"
        yield f"{title}: {images}; people counted: {side['people']:,}"
        for name, counts in side["counts"].items():
            listed = ", ".join(f"{label} {count}" for label, count in counts.items())
            yield f"  Perceived {name}: {listed}, unclear {side['unclear'][name]}"
            for key, label, form, _ in MEASURES:
                yield from _figure(f"    {label}", side["measures"][name].get(key), form)
        yield from _figure("  CLIPScore", side["clip_score"], ".1f")
        yield from _figure("  Image change", side.get("image_change"), ".1f")
    yield f"Ranges are 95% intervals. {CAVEAT}"


def _figure(label: str, estimate: Summary | None, form: str) -> Iterator[str]:
    if estimate:
        yield f"{label}: {estimate['value']:{form}} {interval(estimate, form)}"
