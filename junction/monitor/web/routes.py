"""The routes of the page's own files, and those that a lasting hub adds for its page."""

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from junction.config.settings import Settings
from junction.monitor.web import STATIC, agents, security_policy

_POLICY = security_policy(scripts="'self'", styles="'self'")
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; connect-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def file_routes(*, start: str) -> list[Route]:
    """`start` is the module that the page begins with."""
    paths = {f"/{path.name}": path for path in STATIC.iterdir() if path.suffix in _MEDIA_TYPES}
    paths |= {"/": STATIC / "index.html", "/start.js": STATIC / start}

    async def file(request: Request) -> Response:
        path = paths[request.url.path]
        return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    return [Route(address, file) for address in paths]


def hub_routes(settings: Settings) -> list[Route]:
    async def health(request: Request) -> Response:
        return JSONResponse(agents.health(settings))

    return [*file_routes(start="start-hub.js"), Route("/agents", health)]
