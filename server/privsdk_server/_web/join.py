"""The participant's page, which `web/` builds into `page/`, and the other sites that may act as one."""

import gzip
import re
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.types import ASGIApp, Receive, Scope, Send

from privsdk._core import BUNDLED, PrivsdkError
from privsdk._protocol import STATE_HEADER, is_loopback
from privsdk_server._studies.errors import not_found
from privsdk_server._web.access import needs
from privsdk_server._web.rendering import render

PAGE = Path(__file__).with_name("page")
_NOT_BUILT = (
    "The participant's page is not built, so links work only in an app. To get it, install Node.js "
    "20.19 or later, and then install privsdk again with `--force-reinstall --no-cache-dir`. "
    "In an editable checkout, run `npm run build --prefix web`."
)

_MODELS = "/join/models"
# A web worker takes its security policy from its own script's headers, so every file carries it.
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; connect-src 'self'; "
        "style-src 'self'; img-src 'self'; manifest-src 'self'; form-action 'none'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Permissions-Policy": "microphone=(self)",
    "Referrer-Policy": "no-referrer",
    "Service-Worker-Allowed": "../join",
    "X-Content-Type-Options": "nosniff",
}
# Not from `mimetypes`, whose answers depend on the machine: a browser refuses a script of another type.
_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".png": "image/png",
    ".txt": "text/plain",
    ".wasm": "application/wasm",
}


class PageOptions(BaseModel):
    origins: list[str] = []
    app_package: str | None = None
    app_url: str | None = None


def parse_page_options(origins: list[str], app_package: str | None, app_url: str | None) -> PageOptions:
    if app_package and not re.fullmatch(r"[A-Za-z]\w*(\.[A-Za-z]\w*)+", app_package, re.ASCII):
        raise PrivsdkError(f"--app-package {app_package}: is not a package's name, such as org.privsdk.demo")
    if app_url and not app_url.startswith("https://"):
        raise PrivsdkError(f"--app-url {app_url}: is not an https:// address")
    return PageOptions(origins=list(map(_origin, origins)), app_package=app_package, app_url=app_url)


def _origin(text: str) -> str:
    """Return it as a browser writes it in the header `Origin`."""
    origin = text.strip().lower().removesuffix("/")
    if match := re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", origin):
        if match[1] == "https":
            return origin.removesuffix(":443")
        if is_loopback(urlsplit(origin).hostname or ""):
            return origin.removesuffix(":80")
    raise PrivsdkError(f"--allow-origin {text}: is not an origin; give https://HOST[:PORT], without a path")


def why_not_built() -> str | None:
    return None if (PAGE / "join.html").exists() else _NOT_BUILT


def add_page(app: FastAPI, options: PageOptions) -> None:
    app.state.page = options
    app.mount(_MODELS, GZipMiddleware(StaticFiles(directory=BUNDLED)))
    app.add_api_route("/join", _page, include_in_schema=False)
    app.add_api_route("/join/app.json", _android_app, include_in_schema=False)
    app.add_api_route("/join/{name:path}", _file, include_in_schema=False)
    if options.origins:
        app.add_middleware(_OtherOrigins, origins=options.origins)


@needs("nothing", trail=None)
def _page(request: Request) -> Response:
    if why_not_built():
        return render(request, "join.html")
    page = (PAGE / "join.html").read_text("utf-8")
    return HTMLResponse(page.replace('"./join/', f'"{request.app.state.server.root}/join/'), headers=_HEADERS)


@needs("nothing", trail=None)
def _android_app(request: Request) -> dict[str, str | None]:
    return {"package": request.app.state.page.app_package, "url": request.app.state.page.app_url}


@needs("nothing", trail=None)
def _file(request: Request, name: str) -> Response:
    files = {path.relative_to(PAGE).as_posix(): path for path in PAGE.rglob("*.gz")}
    if not (path := files.get(f"join/{name}.gz")):
        raise not_found("file")
    headers = _HEADERS | {"Content-Type": _TYPES[Path(name).suffix], "Vary": "Accept-Encoding"}
    if name.startswith("assets/"):
        # Their names hold a hash of their content.
        headers["Cache-Control"] = "public, max-age=31536000, immutable"
    if "gzip" in request.headers.get("accept-encoding", ""):
        return FileResponse(path, headers=headers | {"Content-Encoding": "gzip"})
    return Response(gzip.decompress(path.read_bytes()), headers=headers)


class _OtherOrigins:
    """Lets pages of the allowed sites call what a device calls, and never read a researcher's page."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app = app
        self._allowing = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", STATE_HEADER],
            expose_headers=["Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_for_devices = scope.get("path", "").startswith(("/v1/", f"{_MODELS}/"))
        await (self._allowing if is_for_devices else self._app)(scope, receive, send)
