"""Scores rows over HTTP, with a deadline, batching, and a reload that reaches every worker."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import ferrule
from fastapi import FastAPI, HTTPException

MODEL = Path(os.environ["MODEL"])
STATUS_CODES = {ferrule.SpecError: 422, ferrule.OverloadedError: 503, ferrule.DeadlineError: 504}


async def follow_deploys(session: ferrule.Session, loaded: Path) -> None:
    """Reloads when the link MODEL leads to another file. Each worker looks for itself."""
    while True:
        await asyncio.sleep(1)
        if (deployed := MODEL.resolve()) != loaded:
            loaded = deployed
            try:
                await asyncio.to_thread(session.reload, deployed)
            except ferrule.Error:
                logging.exception("%s is refused, and the old model goes on serving", deployed)


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    deployed = MODEL.resolve()
    with ferrule.Session(deployed, threads=1, max_batch=64) as app.state.session:
        follower = asyncio.create_task(follow_deploys(app.state.session, deployed))
        yield
        follower.cancel()


app = FastAPI(lifespan=lifespan)


@app.post("/score")
async def score(row: dict[str, Any]) -> dict[str, Any]:
    try:
        outputs = await app.state.session.submit([row], timeout=1)
    except tuple(STATUS_CODES) as error:
        raise HTTPException(STATUS_CODES[type(error)], str(error)) from error
    return {name: values.tolist()[0] for name, values in outputs.items()} | {"worker": os.getpid()}
