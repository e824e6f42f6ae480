"""DebFilter's section of the Settings page."""

import re
from dataclasses import replace

from modules import shared

from ..audit.classifier import DEFAULT_CLIP
from ..core.errors import DebFilterError, FieldError
from ..core.settings import Settings

_CLIP_OPTION = "debfilter_clip"
SECTION = ("debfilter", "DebFilter")

_WORD_LISTS = {"include": "More words that mean a person", "exclude": "Words never to balance"}
_OPTIONS = {
    **{f"debfilter_{key}": ("", f"{label} (separated by commas)") for key, label in _WORD_LISTS.items()},
    # The page ticks the box. As the control's own value, it would be the default of API requests too.
    "debfilter_starts_ticked": (False, "Start with DebFilter ticked in txt2img and img2img"),
    "debfilter_face_passes": (True, "Keep each image's people in ADetailer's face pass"),
}


def add_options() -> None:
    for key, (default, label) in _OPTIONS.items():
        shared.opts.add_option(key, shared.OptionInfo(default, label, section=SECTION))
    label = f"CLIP model for audits: a folder or a Hugging Face name (empty: {DEFAULT_CLIP})"
    shared.opts.add_option(_CLIP_OPTION, shared.OptionInfo("", label, component_args=shared.hide_dirs, section=SECTION))
    shared.opts.restricted_opts.add(_CLIP_OPTION)


def chosen_clip() -> str:
    return unquoted(shared.opts.data.get(_CLIP_OPTION, ""))


def unquoted(path: str) -> str:
    """Windows' "Copy as path" adds quotation marks."""
    return path.strip().strip('"')


def follows_face_passes() -> bool:
    return bool(shared.opts.data.get("debfilter_face_passes", True))


def starts_ticked() -> bool:
    return bool(shared.opts.data.get("debfilter_starts_ticked", False))


def split_words(text: str) -> list[str]:
    """A list as people type it, or paste it from a spreadsheet."""
    return [word for part in re.split(r"[,;\t\r\n]", text) if (word := part.strip(' "\ufeff\xa0'))]


def with_own_words(settings: Settings) -> Settings:
    """The word lists become part of the settings, so that infotext records them."""

    def joined(words: tuple[str, ...], key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*words, *split_words(shared.opts.data.get(key, ""))]))

    include, exclude = joined(settings.include, "debfilter_include"), joined(settings.exclude, "debfilter_exclude")
    try:
        return Settings.parse(replace(settings, include=include, exclude=exclude).to_dict())
    except FieldError as error:
        which = "Each word of " if len(error.path) > 1 else ""
        raise DebFilterError(
            f"{which}Settings > DebFilter > {_WORD_LISTS[str(error.path[0])]} {error.problem}"
        ) from error
