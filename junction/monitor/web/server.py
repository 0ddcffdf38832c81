"""The process that serves a run's page, so that no browser can hold up the run itself.

It prints its link, and then reads the run's id from standard input. When that input ends, because the command has
ended or was killed, each open page gets the run's last state, and the process exits.
"""

import asyncio
import hmac
import json
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from junction.errors import JunctionError
from junction.hub.server.app import error_response, refusal_of_strangers
from junction.hub.server.serving import listen, serving
from junction.hub.token import new_secret
from junction.journal.runs import Runs
from junction.monitor.web import board, details, texts
from junction.monitor.web.diffs import Diffs
from junction.monitor.web.outline import Outline
from junction.monitor.web.routes import file_routes
from junction.monitor.web.watched import WatchedRun

_PACE_SECONDS = 0.5
"""Between two boards. The server keeps the pace, since a browser stops the timers of a tab that is not in front."""
_REST_PER_SECOND_OF_WORK = 4
"""The board of a large run is sent less often, so that most of a core is left for the run."""
_ABSENT_SECONDS = 5
"""A page that has asked nothing for this long has been closed."""
_FAREWELL_SECONDS = 20
_LOOK_SECONDS = 0.02
_RUNS_KEPT = 3


class _Deleted(JunctionError):
    pass


class _Shown:
    """One run, with what has been worked out for its latest version."""

    def __init__(self, run: WatchedRun) -> None:
        self.run = run
        self.diffs = Diffs(run)
        self._outline = Outline(run)

    @property
    def outline(self) -> Outline:
        if self._outline.version != self.run.version:
            self._outline = Outline(self.run)
        return self._outline


class _RunServer:
    def __init__(self, workspace: Path, token: str) -> None:
        self.own_run = ""
        self._runs = Runs(workspace)
        self._authorization = f"Bearer {token}".encode()
        self._shown: dict[str, _Shown] = {}
        self._is_closing = asyncio.Event()
        self._last_heard: dict[str, float] = {}
        """By its id, each open page that has not yet said that it has the last state."""
        self._under_way: dict[str, int] = defaultdict(int)
        self._board_seconds = 0.0
        data = [self._board, self._output, self._step, self._work, self._attempt, self._diff, self._list, self._leave]
        routes = [Route(f"/run/{answer.__name__.removeprefix('_')}", answer) for answer in data]
        self._router = Router([*file_routes(start="start-run.js"), *routes])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        has_token = hmac.compare_digest(headers.get(b"authorization", b""), self._authorization)
        refusal = refusal_of_strangers(headers)
        if scope["path"].startswith("/run/") and not has_token:
            refusal = error_response(401, "A run's data needs the token in the link that was printed.")
        if refusal:
            await refusal(scope, receive, send)
            return
        page = headers.get(b"x-page", b"").decode("latin-1")
        if page and has_token:
            self._last_heard[page] = time.monotonic()
        self._under_way[page] += 1
        try:
            await self._router(scope, receive, send)
        except _Deleted as error:
            await error_response(410, str(error))(scope, receive, send)
        except (JunctionError, OSError) as error:
            await error_response(503, str(error))(scope, receive, send)
        finally:
            self._under_way[page] -= 1
            if page in self._last_heard:
                self._last_heard[page] = time.monotonic()

    async def close(self) -> None:
        """Returns when each open page has the last state."""
        self._is_closing.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                while any(map(self._is_open, self._last_heard)):
                    await asyncio.sleep(_LOOK_SECONDS)

    def _is_open(self, page: str) -> bool:
        return self._under_way[page] > 0 or time.monotonic() < self._last_heard[page] + _ABSENT_SECONDS

    def _asked_for(self, request: Request) -> _Shown:
        name = request.query_params.get("run") or self.own_run
        stored = self._runs.get(Path(name).name)
        if not stored.folder.is_dir():
            raise _Deleted("This run has been deleted.")
        shown = self._shown.pop(stored.id, None) or _Shown(WatchedRun(stored))
        self._shown[stored.id] = shown
        if len(self._shown) > _RUNS_KEPT:
            del self._shown[next(iter(self._shown))]
        shown.run.catch_up()
        if not shown.run.history.has_begun:
            raise JunctionError("This run has not begun.")
        return shown

    async def _board(self, request: Request) -> Response:
        known = request.query_params.get("known")
        if known:
            pause = max(_PACE_SECONDS, _REST_PER_SECOND_OF_WORK * self._board_seconds)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_closing.wait(), pause)
        shown = self._asked_for(request)
        began = time.process_time()
        news = board.pulse(shown.run) | {"is_last": self._is_closing.is_set()}
        if known != shown.run.version:
            news |= board.board(shown.outline)
        response = _json(news)
        self._board_seconds = time.process_time() - began
        return response

    async def _output(self, request: Request) -> Response:
        return _json(texts.cut(self._asked_for(request).run.history.end.output, texts.LONG.text))

    async def _step(self, request: Request) -> Response:
        return _json(details.step(self._asked_for(request).outline, _id(request), _size(request)))

    async def _work(self, request: Request) -> Response:
        return _json(details.work(self._asked_for(request).outline, _id(request), _size(request)))

    async def _attempt(self, request: Request) -> Response:
        try:
            number = int(_id(request))
        except ValueError:
            return error_response(400, "An attempt's id is a number.")
        return _json(details.attempt(self._asked_for(request).run, number, _size(request), full=True))

    async def _diff(self, request: Request) -> Response:
        return _json(await self._asked_for(request).diffs.of(_id(request), _size(request)))

    async def _list(self, request: Request) -> Response:
        return _json(board.other_runs(self._runs))

    async def _leave(self, request: Request) -> Response:
        self._last_heard.pop(request.headers.get("x-page", ""), None)
        return _json(None)


def _id(request: Request) -> str:
    return request.query_params.get("id", "")


def _size(request: Request) -> texts.Size:
    if "long" in request.query_params:
        return texts.LONG
    return texts.SHORT


def _json(value: object) -> Response:
    return Response(json.dumps(value), media_type="application/json", headers={"Cache-Control": "no-store"})


async def _serve(workspace: Path) -> None:
    listener = listen("127.0.0.1", 0)
    token = new_secret()
    server = _RunServer(workspace, token)
    # After the #, the token is in no request line, and so in no log.
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}", flush=True)
    server.own_run = sys.stdin.readline().strip()
    async with serving(server, listener):
        await asyncio.to_thread(sys.stdin.read)
        await server.close()


if __name__ == "__main__":
    asyncio.run(_serve(Path(sys.argv[1])))
