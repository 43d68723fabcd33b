"""Templates, and the headers of every page."""

import math
import time
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from privsdk._change import BUDGET_DAYS, FALSE_FLAG_BUDGET, in_words
from privsdk._core import NOTICE, count, load_measures
from privsdk._protocol import MAX_ENDPOINTS
from privsdk_server._results.analysis.findings import TEMPLATES
from privsdk_server._results.analysis.series import MIN_PEOPLE
from privsdk_server._results.arms import mean_adherence
from privsdk_server._results.person import STATES
from privsdk_server._store.secrets import new_token
from privsdk_server._studies.days import DAY_SECONDS, date_of, today
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import CUSTOM_MODEL, fingerprint, is_custom
from privsdk_server._studies.study import Study
from privsdk_server._studies.tasks import LISTENING, MAX_TASKS
from privsdk_server._web.access import SIGNED_OUT
from privsdk_server._web.forms import LABELS

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; form-action 'self'; "
        "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# What the page after a form says. An address chooses among these, and so can put no other words there.
_DONE = {
    "registered": "The model is registered.",
    "known": "That model is in the list already, so nothing was added.",
    "removed": "The model is removed. Studies that use it keep their own copy.",
    "assigned": "The table is taken. Everyone in it was enrolled already.",
    "saved": "Saved. Phones get the change when they next connect.",
    "moved": "The study is moved. Each phone starts new baselines when it next connects.",
    "closed": "The study is closed.",
    "reopened": "The study is open again.",
    "deleted": "The study is deleted, with all its participants' data.",
    "acknowledged": "The lasting change is acknowledged, and the note is saved.",
    "noted": "The note is saved.",
    "revoked": "The link is revoked. The records stay.",
    "left": "The participant has left. What they sent is kept.",
    "form": "The form is saved. Every link with this version shows it.",
    "unscored": "The score is removed.",
    "shared": "The access is saved, and applies at once.",
    "unshared": "The access is taken away.",
    "withdrawn": "The participant is withdrawn, and their data is deleted.",
}


def _date(day: int) -> str:
    moment = date_of(day)
    return f"{moment.day} {moment:%b %Y}"


def _clock(seconds: int) -> str:
    return f"{_date(seconds // DAY_SECONDS)}, {time.strftime('%H:%M', time.gmtime(seconds))} UTC"


def _days_ago(day: int) -> str:
    ago = today() - day
    return "today" if ago <= 0 else "yesterday" if ago == 1 else f"{ago} days ago"


def _ago(moment: int) -> str:
    seconds = int(time.time()) - moment
    if seconds < 3600:
        return "within the hour"
    hours = seconds // 3600
    return f"{count(hours, 'hour') if hours < 48 else count(hours // 24, 'day')} ago"


_templates = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader("privsdk_server._web"), jinja2.FileSystemLoader(TEMPLATES)]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    date=_date,
    day=lambda seconds: seconds // DAY_SECONDS,
    days_ago=_days_ago,
    calendar=date_of,
    clock=_clock,
    ago=_ago,
    counted=count,
    fingerprint=fingerprint,
    task_name=lambda task: task or LISTENING,
)
_templates.tests.update(finite=math.isfinite)
_templates.globals.update(
    new_key=new_token,
    today=today,
    labels=LABELS,
    states=STATES,
    notice=NOTICE,
    custom_model=CUSTOM_MODEL,
    max_tasks=MAX_TASKS,
    max_endpoints=MAX_ENDPOINTS,
    false_flag_budget=FALSE_FLAG_BUDGET,
    budget_days=BUDGET_DAYS,
    in_words=in_words,
    task_kinds=lambda: load_measures().card.tasks,
    min_people=MIN_PEOPLE,
    mean_adherence=mean_adherence,
)


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    common = {
        "root": request.app.state.server.root,
        "researcher": getattr(request.state, "researcher", None),
        "error": None,
        "message": _DONE.get(request.query_params.get("done", "")),
    }
    return HTMLResponse(_templates.get_template(template).render(common | values), status, HEADERS)


def render_study(request: Request, study: Study, template: str, **values: object) -> HTMLResponse:
    """Render one of a study's pages, as its kind's template extends it. An `error` gives the status 400."""
    server = request.app.state.server
    results = server.results(study)
    here = f"{server.root}/studies/{study.id}"
    common = {"page": template, "study": study, "access": study.access, "here": here}
    model = {"card": results.card, "is_custom": is_custom(results.model)}
    return render(request, results.template, 400 if values.get("error") else 200, **common | model | values)


def redirect(request: Request, path: str) -> RedirectResponse:
    return RedirectResponse(request.app.state.server.root + path, 303)


def refusal_page(request: Request, refusal: Refusal) -> Response:
    path, query = request.scope["path"], request.url.query
    if refusal.body["error"] == SIGNED_OUT:
        wanted = urlencode({"next": f"{path}?{query}" if query else path})
        return redirect(
            request, f"/sign-in?{wanted}" if request.method == "GET" and path != "/" else "/sign-in"
        )
    if refusal.status == 405 and request.method == "GET":
        # The address that a form was sent to stays in the browser's bar and history.
        return redirect(request, path.rpartition("/")[0] if path.startswith("/studies/") else "/")
    response = render(request, "base.html", refusal.status, error=str(refusal))
    response.headers.update(refusal.headers)
    return response
