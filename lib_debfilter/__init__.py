"""DebFilter: choose the mix of people that a text-to-image model draws."""

from typing import TYPE_CHECKING

from .core.errors import DebFilterError

if TYPE_CHECKING:
    from .pipeline import DebFilter

__all__ = ["DebFilter", "DebFilterError"]


def __getattr__(name: str) -> object:
    # A WebUI may have no diffusers, and the command line should not wait for torch.
    if name != "DebFilter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .pipeline import DebFilter

    return DebFilter
