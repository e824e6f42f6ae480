"""API routes under /debfilter/v1, behind the same authentication as the host's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import compare_digest
from typing import Any

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from modules import shared

from ..core.errors import DebFilterError
from ..core.fields import MAX_JSON_BYTES, as_flag, as_name, as_object, as_text
from ..core.infotext import RESULT_KEY, SETTINGS_KEY, parameters_of
from ..core.recipe import Recipe
from ..storage.filter_file import describe
from ..storage.store import NameTaken
from .app import WebUIApp
from .intercept import UNPROCESSABLE
from .session import exclusive, library

PREFIX = "/debfilter/v1"
# Defaults, because AUTOMATIC1111's FastAPI ignores `Annotated`.
JSON_BODY = Body()
_CREDENTIALS = Depends(HTTPBasic())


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


router = APIRouter()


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
        given = as_object(body, "the request", ["name", "recipe", "overwrite"])
        name, overwrite = as_name(given.get("name"), "name"), as_flag(given.get("overwrite", False), "overwrite")
        recipe = Recipe.parse(given["recipe"], name) if "recipe" in given else None
        with exclusive():
            return describe(WebUIApp().build(name, recipe, overwrite) if recipe else WebUIApp().filter(name))


@router.post("/infotext")
def read_infotext(body: Any = JSON_BODY) -> dict[str, Any]:
    with as_http_errors():
        infotext = as_object(body, "the request", ["infotext"]).get("infotext")
        as_text(infotext, "infotext", MAX_JSON_BYTES)
        entries = parameters_of(str(infotext))
        settings = library().settings(entries[SETTINGS_KEY]).to_dict() if SETTINGS_KEY in entries else None
        return {"settings": settings, "result": entries.get(RESULT_KEY)}


@router.get("/presets")
def list_presets() -> dict[str, Any]:
    presets, problems = library().presets.load_all()
    return {"presets": {name: preset.to_dict() for name, preset in presets.items()}, "problems": problems}
