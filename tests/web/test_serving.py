"""The server's side of the participant's page. web/tests/browser has the page itself."""

import gzip

import pytest

from privsdk._core import PrivsdkError
from privsdk_server._web import join
from privsdk_server._web.join import parse_page_options

from ..server.world import Site, free_port, serving

OTHER = "https://app.example.org"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(join, "PAGE", tmp_path / "page")
    with Site(str(tmp_path / "study.db"), tmp_path / "w", public_url="https://example.org/voice") as site:
        yield site


def test_without_the_page_a_participant_is_sent_to_the_app_or_the_team(site):
    assert "lacks the participant's page" in site.http.get("/join").raise_for_status().text
    assert site.http.get("/join/offline.js").status_code == 404


def test_the_page_is_served_compressed_under_its_policy_and_the_public_path(site):
    (join.PAGE / "join" / "assets").mkdir(parents=True)
    (join.PAGE / "join.html").write_text('<script src="./join/assets/a.js"></script>')
    for name in ("assets/a.js", "offline.js"):
        (join.PAGE / "join" / f"{name}.gz").write_bytes(gzip.compress(b"code"))
    page, asset, worker = map(site.http.get, ("/join", "/join/assets/a.js", "/join/offline.js"))
    plain = site.http.get("/join/offline.js", headers={"Accept-Encoding": "identity"})
    assert 'src="/voice/join/assets/a.js"' in page.text
    assert (asset.text, asset.headers["Content-Encoding"]) == ("code", "gzip")
    assert plain.text == "code" and "Content-Encoding" not in plain.headers
    assert "immutable" in asset.headers["Cache-Control"] and worker.headers["Cache-Control"] == "no-cache"
    assert all(
        "connect-src 'self';" in each.headers["Content-Security-Policy"] for each in (page, asset, worker)
    )
    assert site.http.get("/join/assets/b.js").status_code == 404
    assert site.http.get("/join/models/measures-1/measures.json").json()["id"] == "measures-1"


def test_an_allowed_origin_reaches_what_a_device_does_and_nothing_else(tmp_path):
    flags = "--allow-origin", "HTTPS://App.Example.org:443/", "--app-package", "org.example.voice"
    with serving(tmp_path, free_port(), *flags) as http:

        def is_allowed(path, origin=OTHER):
            return (
                http.get(path, headers={"Origin": origin}).headers.get("Access-Control-Allow-Origin")
                == origin
            )

        assert is_allowed("/v1/study") and is_allowed("/join/models/measures-1/frames.onnx")
        assert not is_allowed("/sign-in") and not is_allowed("/v1/study", "https://example.org")
        assert http.get("/join/app.json").json() == {"package": "org.example.voice", "url": None}


@pytest.mark.parametrize(
    "origin", ["*", "null", "app.example.org", "http://app.example.org", f"{OTHER}/page"]
)
def test_what_is_not_one_trusted_origin_is_refused(origin):
    with pytest.raises(PrivsdkError, match="--allow-origin"):
        parse_page_options([origin], None, None)


@pytest.mark.parametrize("app", [("org.a;end", None), (None, "example.org/app.apk")])
def test_a_mistyped_app_is_refused(app):
    with pytest.raises(PrivsdkError, match="--app-"):
        parse_page_options([], *app)
