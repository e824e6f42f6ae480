"""API routes under /debfilter/v1, behind the same authentication as the host's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from secrets import compare_digest
from typing import Any

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from modules import shared

from ..core.errors import DebFilterError
from ..core.fields import MAX_JSON_BYTES, NAME, parse_json
from ..core.infotext import RESULT_KEY, SETTINGS_KEY, parameters_of
from ..core.recipe import RECIPE, Recipe
from ..core.rules import FLAG, OBJECT, REQUIRED, object_of, text
from ..core.settings import SETTINGS
from ..storage.filter_file import describe
from ..storage.recorded import read_recorded
from ..storage.store import NameTaken
from .app import WebUIApp
from .intercept import UNPROCESSABLE
from .session import exclusive, library

PREFIX = "/debfilter/v1"
# Defaults, because AUTOMATIC1111's FastAPI ignores `Annotated`.
_BODY = Body()
_CREDENTIALS = Depends(HTTPBasic())
_BUILD = object_of(name=(NAME, REQUIRED), recipe=(OBJECT, None), overwrite=(FLAG, False))
# Its lines matter.
_INFOTEXT = object_of(infotext=(replace(text(MAX_JSON_BYTES), prepare=str), REQUIRED))


def add_routes(app: FastAPI, *more: APIRouter) -> None:
    # Without --api the host serves no API, and routes would also be a way past the page's login.
    if shared.cmd_opts.api or shared.cmd_opts.nowebui:
        guards = [Depends(_authenticate)] if shared.cmd_opts.api_auth else []
        for routes in (router, *more):
            app.include_router(routes, prefix=PREFIX, dependencies=guards)


def _authenticate(given: HTTPBasicCredentials = _CREDENTIALS) -> None:
    offered = f"{given.username}:{given.password}".encode()
    if not any(compare_digest(offered, known.encode()) for known in shared.cmd_opts.api_auth.split(",")):
        raise HTTPException(401, "Incorrect username or password", headers={"WWW-Authenticate": "Basic"})


@contextmanager
def as_http_errors() -> Iterator[None]:
    try:
        yield
    except DebFilterError as error:
        raise HTTPException(409 if isinstance(error, NameTaken) else UNPROCESSABLE, str(error)) from error


async def _json_body(request: Request, body: Any = _BODY) -> Any:
    """FastAPI has checked the content type, but keeps only the last value of a key that is given twice."""
    if not isinstance(body, dict):
        return body
    data = await request.body()
    with as_http_errors():
        return parse_json(data, "The request", most_bytes=len(data))


JSON_BODY = Depends(_json_body)
router = APIRouter()


@router.get("/schema")
def schemas() -> dict[str, Any]:
    return {"settings": SETTINGS.schema, "recipe": RECIPE.schema}


@router.get("/filters")
def list_filters() -> dict[str, Any]:
    recipes, recipe_problems = library().recipes.load_all()
    filters, filter_problems = library().filters.load_all()
    return {
        "recipes": {name: recipe.to_dict() for name, recipe in recipes.items()},
        "filters": {name: describe(filter) for name, filter in filters.items()},
        "problems": recipe_problems + filter_problems,
    }


@router.post("/filters")
def build(body: Any = JSON_BODY) -> dict[str, Any]:
    with as_http_errors():
        given = _BUILD.check(body, "the request")
        name, overwrite = given["name"], given["overwrite"]
        recipe = Recipe.parse(given["recipe"], name) if given["recipe"] is not None else None
        with exclusive():
            return describe(WebUIApp().build(name, recipe, overwrite) if recipe else WebUIApp().filter(name))


@router.post("/infotext")
def read_infotext(body: Any = JSON_BODY) -> dict[str, Any]:
    with as_http_errors():
        entries = parameters_of(_INFOTEXT.check(body, "the request")["infotext"])
        if SETTINGS_KEY not in entries:
            return {"settings": None, "result": entries.get(RESULT_KEY)}
        recorded = read_recorded(library(), entries)
        return {"settings": recorded.settings.to_dict(), "result": recorded.record}


@router.get("/presets")
def list_presets() -> dict[str, Any]:
    presets, problems = library().presets.load_all()
    return {"presets": {name: preset.to_dict() for name, preset in presets.items()}, "problems": problems}
