"""The page of one run, on a port of its own. It reads the journal, so the run may be live or over."""

import asyncio
import hmac
import json
import threading
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from junction.config.settings import Settings
from junction.hub.server.app import error_response, refusal_of_strangers
from junction.hub.server.serving import listen, serving
from junction.hub.token import new_secret
from junction.journal import keys
from junction.journal.database import JournalError
from junction.journal.runs import StoredRun
from junction.monitor import figures
from junction.monitor.timeline import Lane, Timeline
from junction.monitor.web import file_routes, health

_MOST_FLOWS = 200
_SHOWN_LENGTH = 200_000


def open_page(stored: StoredRun, settings: Settings | None) -> str:
    """Serve the page for as long as this process lives, and return its link."""
    listener = listen("127.0.0.1", 0)
    token = new_secret()

    async def serve() -> None:
        async with serving(_RunPage(stored, settings, token), listener):
            await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    # After the #, the token is in no request line, and so in no log.
    return f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"


class _RunPage:
    def __init__(self, stored: StoredRun, settings: Settings | None, token: str) -> None:
        self._stored = stored
        self._settings = settings
        self._timeline = Timeline()
        self._authorization = f"Bearer {token}".encode()
        routes = [Route("/run/board", self._whole), Route("/run/event/{n:int}", self._event)]
        self._router = Router([*file_routes(), *routes])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        has_token = hmac.compare_digest(headers.get(b"authorization", b""), self._authorization)
        app = refusal_of_strangers(headers) or self._router
        if scope["path"].startswith("/run/") and not has_token:
            app = error_response(401, "A run's data needs the token in the link that was printed.")
        try:
            await app(scope, receive, send)
        except JournalError as error:
            await error_response(503, str(error))(scope, receive, send)

    def _catch_up(self) -> None:
        # Asked first: a runner that is gone by then has written all that it ever will.
        is_live = self._stored.is_live()
        for entry in self._stored.entries(self._timeline.entries_seen):
            self._timeline.apply(entry)
        if not is_live and self._timeline.history.close_if_running():
            self._timeline.close()

    async def _whole(self, request: Request) -> Response:
        self._catch_up()
        timeline = self._timeline
        history = timeline.history
        view: dict[str, Any] = {
            "version": f"{timeline.entries_seen} {history.status}",
            "run": self._stored.id,
            "name": history.start.name if history.has_begun else "",
            "status": history.status,
            "error": history.end.error,
            "seconds": timeline.now,
            "usage": figures.usage(history.total),
            "agents": health(self._settings) if self._settings else [],
        }
        if request.query_params.get("known") != view["version"]:
            view["steps"] = [self._step(label) for label in history.steps]
            view["lanes"] = [_lane(lane) for lane in timeline.lanes.values()]
            view["flows"] = [[*pair, messages] for pair, messages in timeline.flows.items()][-_MOST_FLOWS:]
        return _json(view)

    def _step(self, label: str) -> dict[str, Any]:
        step: dict[str, Any] = {"id": label, "status": self._timeline.history.steps[label].result.status}
        progress = self._timeline.latest_progress.get(label)
        step["progress"] = vars(progress) if progress else None
        return step

    async def _event(self, request: Request) -> Response:
        entry = next(self._stored.entries(request.path_params["n"] - 1), None)
        if entry is None:
            return _json({})
        return _json({name: _shortened(value) for name, value in entry.stored.items()})


def _lane(lane: Lane) -> dict[str, Any]:
    turns = [vars(turn) for turn in lane.turns]
    return {"key": keys.shown(lane.key), "seat": lane.seat, "activity": lane.activity, "turns": turns}


def _shortened(value: object) -> object:
    if isinstance(value, str):
        return value[:_SHOWN_LENGTH]
    return value


def _json(value: object) -> Response:
    return Response(json.dumps(value), media_type="application/json", headers={"Cache-Control": "no-store"})
