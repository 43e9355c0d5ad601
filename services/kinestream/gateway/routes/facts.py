"""Routes that list, add and forget facts, and that query the associative memory built from them."""

import asyncio

from fastapi import APIRouter, Request
from pydantic import TypeAdapter

from kinestream.errors import error_context
from kinestream.gateway.app_state import AppState
from kinestream.gateway.routes.bodies import one_or_many, openapi_body
from kinestream_schemas.associations import Recalled
from kinestream_schemas.gateway import Changed, StoredFact
from kinestream_schemas.library import Fact

router = APIRouter(tags=["Facts"])

_FACTS = TypeAdapter(list[Fact])


@router.get("/facts", response_model_exclude_none=True)
async def list_facts(request: Request) -> list[StoredFact]:
    """In the order of their words."""
    facts = (await AppState.of(request).library()).facts
    return [StoredFact.model_construct(id=fact_id, **vars(fact)) for fact_id, fact in facts.items()]


@router.post("/facts", status_code=201, openapi_extra=openapi_body(one_or_many(Fact)))
async def add_facts(request: Request) -> Changed:
    """One, or an array. If one is wrong, none is added."""
    body = await request.body()
    with error_context("the fact"):
        facts = _FACTS.validate_json(body) if body.lstrip().startswith(b"[") else [Fact.model_validate_json(body)]
    return await AppState.of(request).change(lambda library: library.plan_add(facts))


@router.delete("/facts/{id}")
async def forget_fact(id: str, request: Request) -> Changed:
    """One fact."""
    return await AppState.of(request).change(lambda library: library.plan_remove(f"fact/{id}"))


@router.get("/recall", response_model_exclude_none=True)
async def recall(
    request: Request,
    object: str | None = None,
    color: str | None = None,
    shape: str | None = None,
    action: str | None = None,
) -> list[Recalled]:
    """What goes with all the cues that are given, best first. Empty if they are unknown."""
    engine = await AppState.of(request).engine()
    return await asyncio.to_thread(engine.recall, object, color, shape, action)
