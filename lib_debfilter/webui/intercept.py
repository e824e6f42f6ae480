"""Running our code inside a job's own methods.

The host swallows errors in script callbacks. An error in one of these wrappers stops the job.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..core.errors import DebFilterError

UNPROCESSABLE = 422


@contextmanager
def as_refusal() -> Iterator[None]:
    """The host shows an error's message in the page, and answers the API with the status that it finds on it."""
    try:
        yield
    except DebFilterError as error:
        vars(error).update(status_code=UNPROCESSABLE, detail=str(error))
        raise


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Sets an attribute of an object's own for a while."""
    own = vars(owner)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        own.pop(name, None)
        own.update(before)


class Intercept:
    """Calls of `p.<name>` go to `around`, with the method that was there as its first argument."""

    def __init__(self, p: Any, name: str, around: Callable[..., Any]) -> None:
        self._name, self._replaced = name, vars(p).get(name)
        self._around = partial(around, getattr(p, name))
        setattr(p, name, self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with as_refusal():
            return self._around(*args, **kwargs)

    def remove_from(self, p: Any) -> None:
        if vars(p).get(self._name) is self:
            delattr(p, self._name)
            if self._replaced:
                setattr(p, self._name, self._replaced)


def intercept_once(p: Any, name: str, around: Callable[..., Any]) -> None:
    """For the next call only, so that no other extension can keep the wrapper, or put its own in our place."""

    def once(*args: Any, **kwargs: Any) -> Any:
        intercept.remove_from(p)
        return around(*args, **kwargs)

    intercept = Intercept(p, name, once)
