"""Rules for JSON values. pydantic checks and describes them, here without coercion and with messages for users."""

import reprlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cache, cached_property
from types import GenericAlias
from typing import Any, Generic, Literal, TypeVar, cast

from .errors import FieldError, UnknownKey

# The hosts have pydantic 1.10 or 2. Both carry this API, so that a rule means the same everywhere.
try:
    from pydantic import v1 as pydantic
except ImportError:  # before 1.10.17
    import pydantic  # type: ignore[no-redef]

T = TypeVar("T")
U = TypeVar("U")

REQUIRED = ...
_ROOT = "__root__"


def wrong(expected: str, value: object) -> FieldError:
    return FieldError((), f"must be {expected}, not {reprlib.repr(value)}.")


def as_typed(text: str) -> str:
    """One line, with its spaces and accents as a keyboard types them."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def refuse_repeats(keys: Iterable[object]) -> None:
    """Keys that differ only in spaces or in how an accent is stored become one name."""
    for key, count in Counter(as_typed(str(key)) for key in keys).items():
        if count > 1:
            raise FieldError((), f"has the key {reprlib.repr(key)} twice. Keep one.")


class _Carried(ValueError):
    """Takes an inner rule's error through pydantic, which adds where it arose."""

    def __init__(self, error: FieldError) -> None:
        self.error = error


@dataclass(frozen=True, eq=False)
class Rule(Generic[T]):
    """`prepare` and `finish` run before and after the pydantic model, and may raise a `FieldError`."""

    # Completes "must be".
    expected: str
    # pydantic would turn other types into these: "1" or true into a number, a list of pairs into an object.
    types: tuple[type, ...]
    model: Any
    prepare: Callable[[Any], Any] = lambda value: value
    finish: Callable[[Any], T] = lambda value: value
    # For the schema, what the model does not know.
    keywords: Mapping[str, Any] = field(default_factory=dict)
    # What a text on its own is short for.
    from_text: Callable[[str], Any] | None = None

    def check(self, value: object, where: str = "") -> T:
        """`where` is what a message calls the value as a whole."""
        try:
            return self._checked(self.from_text(value) if self.from_text and isinstance(value, str) else value)
        except FieldError as error:
            error.where = where
            raise

    def then(self, more: Callable[[T], U]) -> "Rule[U]":
        """With a further check or conversion."""
        return replace(cast(Rule[U], self), finish=lambda value: more(self.finish(value)))

    @property
    def schema(self) -> dict[str, Any]:
        """As JSON Schema."""
        own = {key: value for key, value in self.model.schema().items() if key != "title"} | dict(self.keywords)
        return {"anyOf": [own, {"type": "string"}]} if self.from_text else own

    @cached_property
    def as_type(self) -> Any:
        """For a field of another rule's model."""

        def validate(value: object) -> T:
            try:
                return self.check(value)
            except FieldError as error:
                raise _Carried(error) from error

        hooks = {
            "__get_validators__": staticmethod(lambda: [validate]),
            "__modify_schema__": staticmethod(lambda field_schema: field_schema.update(self.schema)),
        }
        return type("Value", (), hooks | {"expected": self.expected})

    def _checked(self, value: object) -> T:
        if not isinstance(value, self.types) or (isinstance(value, bool) and int in self.types):
            raise wrong(self.expected, value)
        given, has_keys = self.prepare(value), _ROOT not in self.model.__fields__
        try:
            valid, _, failure = pydantic.validate_model(self.model, given if has_keys else {_ROOT: given})
        except OverflowError as error:
            raise wrong(self.expected, value) from error
        if failure:
            raise self._explained(failure.errors()[0], value)
        return self.finish(valid if has_keys else valid[_ROOT])

    def _explained(self, failure: Mapping[str, Any], value: Any) -> FieldError:
        location = failure["loc"]
        path = location[1:] if location[0] == _ROOT else location
        if not path:
            return wrong(self.expected, value)
        error: FieldError | None = failure.get("ctx", {}).get("error")
        # pydantic itself finds only what is missing or null.
        if error is None:
            return FieldError(path, f"must be {self.model.__fields__[location[0]].type_.expected}, but is empty.")
        if path == ("__key__",) and "__key__" not in value:
            return FieldError((), f"has a key that {error.problem}")
        error.path = (*path, *error.path)
        return error


class _Config(pydantic.BaseConfig):
    extra = pydantic.Extra.forbid

    @staticmethod
    def schema_extra(schema: dict[str, Any], model: Any) -> None:  # type: ignore[override]
        for name, described in schema["properties"].items():
            del described["title"]
            # It stands for a key that was left out, and may be too short as a value.
            if described.get("default") == "":
                del described["default"]
            if model.__fields__[name].allow_none:
                schema["properties"][name] = {"anyOf": [described, {"type": "null"}]}


def _model_of(kind: Any) -> Any:
    return pydantic.create_model("Value", __root__=(kind, REQUIRED))


FLAG: Rule[bool] = Rule("true or false", (bool,), _model_of(bool))
# For values that are checked where they are used.
OBJECT: Rule[dict[str, Any]] = Rule("a JSON object", (dict,), _model_of(dict))
ANYTHING: Rule[Any] = Rule("given", (object,), _model_of(Any))


@cache
def number(low: float, high: float) -> Rule[float]:
    return Rule(f"a number from {low:g} to {high:g}", (int, float), _model_of(pydantic.confloat(ge=low, le=high)))


@cache
def whole_number(low: int, high: int) -> Rule[int]:
    return Rule(f"a whole number from {low} to {high}", (int,), _model_of(pydantic.conint(ge=low, le=high)))


@cache
def text(longest: int, shortest: int = 1) -> Rule[str]:
    model = _model_of(pydantic.constr(min_length=shortest, max_length=longest))
    return Rule(f"text of {shortest} to {longest:,} characters", (str,), model, as_typed)


def one_of(*choices: str) -> Rule[str]:
    return Rule(f"one of {', '.join(choices)}", (str,), _model_of(cast(Any, Literal)[choices]))


def list_of(entry: Rule[T], most: int) -> Rule[tuple[T, ...]]:
    model = _model_of(GenericAlias(list, entry.as_type))
    return Rule("a list", (list, tuple), model, lambda given: _limited(given, most), tuple, {"maxItems": most})


def mapping_of(key: Rule[str], entry: Rule[T], most: int) -> Rule[dict[str, T]]:
    def prepare(given: dict[Any, Any]) -> dict[Any, Any]:
        refuse_repeats(_limited(given, most))
        return given

    model = _model_of(GenericAlias(dict, (key.as_type, entry.as_type)))
    return Rule("a JSON object", (dict,), model, prepare, keywords={"maxProperties": most, "propertyNames": key.schema})


def object_of(**keys: tuple[Rule[Any], Any]) -> Rule[dict[str, Any]]:
    """Each key has a rule, and a default or `REQUIRED`. A default of None allows null."""

    def prepare(given: dict[Any, Any]) -> dict[Any, Any]:
        # First, because a misspelt key also leaves one missing.
        for key in given:
            if key not in keys:
                raise UnknownKey((), key, keys)
        return given

    declared: dict[str, Any] = {name: (rule.as_type, default) for name, (rule, default) in keys.items()}
    return Rule("a JSON object", (dict,), pydantic.create_model("Object", __config__=_Config, **declared), prepare)


def keys_of(declared: Any) -> dict[str, tuple[Rule[Any], Any]]:
    """For `object_of`, from a dataclass whose fields are `Annotated` with their rules."""
    keys = {}
    for entry in fields(declared):
        default = entry.default if entry.default_factory is MISSING else entry.default_factory()
        keys[entry.name] = cast(Any, entry.type).__metadata__[0], REQUIRED if default is MISSING else default
    return keys


def instance_of(declared: type[T]) -> Rule[T]:
    return object_of(**keys_of(declared)).then(lambda given: declared(**given))


def _limited(entries: Any, most: int) -> Any:
    """Before any entry is looked at."""
    if len(entries) > most:
        raise FieldError((), f"has {len(entries):,} entries; the limit is {most:,}.")
    return entries
