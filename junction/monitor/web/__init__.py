"""The web page, which only reads: its files, and the agents' health. A lasting hub serves these, and so does a run."""

import time
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from junction.config.settings import Settings
from junction.failover.health import HealthTracker
from junction.failover.state import StateError
from junction.monitor import figures

_FILES = {"/": "index.html", **{f"/{name}": name for name in ("page.css", "page.js", "peers.js", "run.js", "dom.js")}}
_HEADERS = {
    # Even if an agent's text did get into the page as markup, it could neither run nor load anything.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-cache",
}


def file_routes() -> list[Route]:
    async def file(request: Request) -> Response:
        return FileResponse(Path(__file__).with_name(_FILES[request.url.path]), headers=_HEADERS)

    return [Route(path, file) for path in _FILES]


def hub_routes(settings: Settings) -> list[Route]:
    async def agents(request: Request) -> Response:
        return JSONResponse(health(settings))

    return [*file_routes(), Route("/agents", agents)]


def health(settings: Settings) -> list[dict[str, Any]]:
    """Without the errors' texts, since on a hub whoever has an invite may ask."""
    tracker = HealthTracker(settings, lambda warning: None)
    try:
        state = tracker.state_file.peek()
    except StateError:
        return []
    rows = []
    for agent in settings.agents:
        rest = tracker.rest_of(state, agent)
        row: dict[str, Any] = {"name": agent.name, "active": agent is state.active, "rest": None, "until": None}
        if rest:
            row |= {"rest": rest.kind, "until": rest.until}
        if agent.cli:
            row["quota"] = figures.quota(tracker.accounts.of(agent).summary(time.time()))
        rows.append(row)
    return rows
