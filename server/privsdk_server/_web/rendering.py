"""Templates, and the headers of every page."""

from datetime import UTC, datetime

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from privsdk._core import count
from privsdk_server._errors import Refusal
from privsdk_server._studies import DAY_SECONDS
from privsdk_server._web.access import SIGNED_OUT

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _date(day: int) -> str:
    moment = datetime.fromtimestamp(day * DAY_SECONDS, UTC)
    return f"{moment.day} {moment:%b %Y}"


def _ago(seconds: int) -> str:
    if seconds < 3600:
        return "within the hour"
    hours = seconds // 3600
    return f"{count(hours, 'hour') if hours < 48 else count(hours // 24, 'day')} ago"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("privsdk_server._web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(date=_date, ago=_ago, counted=count)


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    common = {
        "root": request.app.state.server.root,
        "researcher": getattr(request.state, "researcher", None),
        "error": None,
    }
    return HTMLResponse(_templates.get_template(template).render(common | values), status, HEADERS)


def redirect(request: Request, path: str) -> RedirectResponse:
    return RedirectResponse(request.app.state.server.root + path, 303)


def refusal_page(request: Request, refusal: Refusal) -> Response:
    if refusal.body["error"] == SIGNED_OUT:
        return redirect(request, "/sign-in")
    response = render(request, "base.html", refusal.status, error=str(refusal))
    response.headers.update(refusal.headers)
    return response
