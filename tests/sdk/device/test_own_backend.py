"""An app's own transport, and the example of one in the developer's guide."""

import re

import pytest

from privsdk._device.upload import Unavailable
from privsdk.study import Device, Response, Transport, join, upload, withdraw

from ..sounds import REPOSITORY
from .change_examples import STUDY, change_link, session


@pytest.fixture
def sent(monkeypatch):
    """The headers of each request that reached the network."""
    headers, send = [], Transport.send
    monkeypatch.setattr(
        Transport, "send", lambda self, request: headers.append(dict(request.headers)) or send(self, request)
    )
    return headers


def gateway(host):
    guide = (REPOSITORY / "docs/app-developer.md").read_text("utf-8")
    exec(re.search(r"import os\n.*?(?=\ngateway =)", guide, re.S)[0], names := {})
    return names["Gateway"](host, iter(["old", "new"]).__next__)


def test_the_guides_gateway_signs_every_request_and_renews_its_token(folder, clock, server, sent):
    server.pages["/v1/study"], server.script = (200, STUDY.model_dump()), [(401, b"expired")]
    with Device(folder, clock, transport=gateway("127.0.0.1")) as device:
        join(device, change_link(server=server.url))
        device.add(session(0), "Story")
        assert upload(device).sent == 1
        withdraw(device)
    assert [headers["App-Token"] for headers in sent] == ["old", "old", "new", "new", "new"]


def test_the_guides_gateway_shows_its_token_to_no_other_server(folder, clock, server, sent):
    server.pages["/v1/study"] = (200, STUDY.model_dump())
    with Device(folder, clock, transport=gateway("app.example.org")) as device:
        join(device, change_link(server=server.url))
    assert ["App-Token" in headers for headers in sent] == [False]


def test_records_wait_while_another_client_fails(folder, clock):
    class Offline(Transport):
        def send(self, request):
            if request.method == "POST":
                raise ConnectionError("no signal")
            return Response(200, STUDY.model_dump_json().encode(), {})

    with Device(folder, clock, transport=Offline()) as device:
        join(device, change_link())
        device.add(session(0), "Story")
        with pytest.raises(Unavailable, match="no signal"):
            upload(device, attempts=1)
        assert device.status().queued == 1
