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
from junction.monitor.timeline import Timeline
from junction.monitor.web import file_routes, health

_MOST_FLOWS = 200
_SHOWN_LENGTH = 200_000


def open_page(stored: StoredRun, settings: Settings | None) -> str:
    """Serve the page for as long as this process lives, and return its link."""
    listener, token = listen("127.0.0.1", 0), new_secret()

    async def serve() -> None:
        async with serving(_RunPage(stored, settings, token), listener):
            await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    # After the #, the token is in no request line, and so in no log.
    return f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"


class _RunPage:
    def __init__(self, stored: StoredRun, settings: Settings | None, token: str) -> None:
        self._stored, self._settings, self._board = stored, settings, Timeline()
        self._authorization = f"Bearer {token}".encode()
        self._router = Router(
            [*file_routes(), Route("/run/board", self._whole), Route("/run/event/{n:int}", self._event)]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        has_token = hmac.compare_digest(headers.get(b"authorization", b""), self._authorization)
        if scope["path"].startswith("/run/") and not has_token:
            return await error_response(401, "A run's data needs the token in the link that was printed.")(
                scope, receive, send
            )
        try:
            return await (refusal_of_strangers(headers) or self._router)(scope, receive, send)
        except JournalError as error:
            return await error_response(503, str(error))(scope, receive, send)

    async def _whole(self, request: Request) -> Response:
        board, is_live = self._board, self._stored.is_live()
        for event in self._stored.events(board.events):
            board.apply(event)
        if not is_live and board.history.close_if_running():
            board.close()
        history = board.history
        view: dict[str, Any] = {
            "version": f"{board.events} {history.end['status']}",
            "run": self._stored.id,
            "name": history.start.get("name", ""),
            "status": history.end["status"],
            "error": history.end.get("error"),
            "seconds": board.now,
            "usage": figures.usage(history.recipes[""]),
            "agents": health(self._settings) if self._settings else [],
        }
        if request.query_params.get("known") != view["version"]:
            view["steps"] = [self._step(label) for label in history.steps]
            view["lanes"] = [
                {
                    "key": keys.shown(lane.key),
                    "seat": lane.seat,
                    "activity": lane.activity,
                    "turns": list(map(vars, lane.turns)),
                }
                for lane in board.lanes.values()
            ]
            view["flows"] = [[*pair, messages] for pair, messages in (+board.flows).items()][-_MOST_FLOWS:]
        return _json(view)

    def _step(self, label: str) -> dict[str, Any]:
        progress = self._board.latest_progress.get(label)
        return {
            "id": label,
            "status": self._board.history.steps[label].result.status,
            "progress": progress and vars(progress),
        }

    async def _event(self, request: Request) -> Response:
        event = next(self._stored.events(request.path_params["n"] - 1), {})
        return _json({key: value[:_SHOWN_LENGTH] if isinstance(value, str) else value for key, value in event.items()})


def _json(value: object) -> Response:
    return Response(json.dumps(value), media_type="application/json", headers={"Cache-Control": "no-store"})
