"""Asking a host for filtered images, and reading what happened from its replies and from the probe extension."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.judge import Reading
from lib_debfilter.core.infotext import settings_values
from lib_debfilter.core.settings import Settings

from .webui import WebUIError, wait_until

PROBE = Path(__file__).with_name("probe")
MINIATURES = Path(__file__).with_name("miniatures")
FILTERS = "/debfilter/v1/filters"
QUICK = {"width": 64, "height": 64, "steps": 2}
EVEN = {"balance": {"gender": {"female": 1, "male": 1}}}
QUICK_RECIPE = {
    "attribute": "gender",
    "words": ["doctor"],
    "sources": ["a {word}"],
    "targets": {"female": ["a female {word}"], "male": ["a male {word}"]},
}


def on(settings, **other_scripts):
    """The fields of a request that switch DebFilter on."""
    arguments = {"DebFilter": [settings], **other_scripts}
    return {"alwayson_scripts": {title: {"args": args} for title, args in arguments.items()}}


def edit(word, filter="gender/female", **settings):
    return {"edits": [{"word": word, "filter": filter}], **settings}


def at_once(word, filter="gender/female"):
    """An edit that gets the floor, however many steps the job has."""
    return edit(word, filter, start=0)


def by_offset(word, filter="gender/female"):
    return edit(word, filter, method="offset")


def entry(infotext, key):
    match = re.search(rf'(?:^|, ){key}: ("(?:\\.|[^\\"])*"|[^,]*)', infotext.splitlines()[-1])
    return match and (json.loads(match[1]) if match[1].startswith('"') else match[1])


def recorded_settings(infotext):
    return Settings.parse(settings_values(entry(infotext, "DebFilter"))).to_dict()


def results(generation):
    """What each image got. A grid's infotext, which comes first, has no result."""
    assert generation.images
    return [entry(infotext, "DebFilter result") for infotext in generation.infotexts[-len(generation.images) :]]


def notices(generation):
    return entry(generation.infotexts[-1], "DebFilter notices") or ""


def chosen(generation):
    return [result.rpartition("/")[2] for result in results(generation)]


def genders(generation, slot=0):
    assert generation.images
    return Reading(generation.images).classes("gender", slot)


def pixels(generation):
    assert generation.images
    return [image.tobytes() for image in generation.images]


def library_folder(host):
    return host.data_folder / ("models/embeddings" if host.kind == "neo" else "embeddings") / "debfilter"


@contextmanager
def own_file(path, text):
    """A file in a shared host's folder, for the length of one test."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    try:
        yield
    finally:
        path.unlink()


def quick_recipe(host, name):
    return own_file(library_folder(host) / "recipes" / f"{name}.json", json.dumps(QUICK_RECIPE))


@contextmanager
def refused(message, status=422):
    with pytest.raises(WebUIError) as caught:
        yield
    response = caught.value.response
    assert response.status_code == status, caught.value
    assert re.search(message, response.text), response.text


@contextmanager
def watching(host, **orders):
    """Afterwards the dictionary has the U-Net's calls, the text encoder's, and each context that became values."""
    seen = {}
    host.post("/probe/watch", orders)
    try:
        yield seen
    finally:
        seen.update(host.post("/probe/report"))


@contextmanager
def pausing(host, at_call=1):
    """Work stops in that call of the U-Net until the block ends. Gives a function that waits for the stop."""
    with watching(host, fault="pause", at_call=at_call):
        yield lambda: wait_until(lambda: host.get("/probe/paused"))


def assert_as_typed(host, prompt, settings, typed, scripts=None, typed_fields=None, **fields):
    """The job gives the pixels of the `typed` prompt, and not those of its own."""

    def make(text, given, **more):
        return pixels(host.txt2img(text, **(QUICK | on(given, **scripts or {}) | fields | more)))

    assert make(prompt, settings) == make(typed, {}, **typed_fields or {}) != make(prompt, {})


def changed_rows(host, prompt, settings, scripts=None, side="values", **fields):
    """For each context that the U-Net read, in order, the rows that DebFilter changed."""

    def contexts(settings):
        with watching(host) as seen:
            host.txt2img(prompt, **(QUICK | on(settings, **scripts or {}) | fields))
        return seen[side]

    return differing_rows(contexts({}), contexts(settings))


def differing_rows(plain, filtered):
    # A first use builds the filter before it samples.
    pairs = zip(plain, filtered[-len(plain) :], strict=True)
    return [[row for row, (old, new) in enumerate(zip(*pair, strict=True)) if old != new] for pair in pairs]


def assert_offset_starts_at(host, contexts, text, word):
    """Half of the contexts are the negative prompt's, which must stay as they are."""
    changed, tokens = [rows for rows in contexts if rows], host.get("/probe/tokens", text=text)
    assert len(changed) == len(contexts) / 2 > 0
    assert {tokens[rows[0]] for rows in changed} == {host.get("/probe/tokens", text=word)[1]}
