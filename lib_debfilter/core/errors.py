"""The exceptions that users get to see."""

import reprlib
from collections.abc import Iterable


class DebFilterError(Exception):
    """Something the user can put right. The message says what."""


class FieldError(DebFilterError):
    """One value is wrong. `path` leads to it, as in ("edits", 0, "strength"), and `problem` follows its name.

    A form can put its own label before `problem`.
    """

    # The name of the whole, which the path starts from.
    where = ""

    def __init__(self, path: tuple[str | int, ...], problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    @property
    def field(self) -> str:
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return steps[1:] if steps.startswith(".") else self.where + steps

    def __str__(self) -> str:
        return f"{self.field} {self.problem}"


class UnknownKey(FieldError):
    def __init__(self, path: tuple[str | int, ...], key: object, known: Iterable[str]) -> None:
        self._key, self._hint = reprlib.repr(key), f"The keys are: {', '.join(known)}."
        super().__init__(path, f"has the unknown key {self._key}. {self._hint}")

    def __str__(self) -> str:
        return f"Unknown key {self._key} in {self.field}. {self._hint}"


class Interrupted(DebFilterError):
    """Raised by a progress callback to stop long work."""

    def __init__(self) -> None:
        super().__init__("Interrupted.")
