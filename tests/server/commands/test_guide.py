"""Runs the commands and the proxy configuration of docs/reference/server.md as they are written."""

import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import httpx

from privsdk._protocol.link import parse_link
from privsdk_server._api.ingest import MAX_BODY_BYTES

from ..world import (
    PASSWORD,
    REPOSITORY,
    bearer,
    client,
    free_port,
    read_csv,
    serving,
    session,
    stop,
    wait_until,
)

GUIDE = (REPOSITORY / "docs/reference" / "server.md").read_text("utf-8")
BLOCKS = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)


def block(words):
    (found,) = [text for text in BLOCKS if words in text]
    return found


def run_up_to_serve(folder, text):
    """Run a block's commands, and return the flags of the `privsdk serve` that ends it."""
    script, _, flags = text.partition("privsdk serve")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Without a terminal, the password prompt reads standard input.
    typed = {"input": f"{PASSWORD}\n" * 2, "text": True, "start_new_session": True}
    subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True, **typed)
    return shlex.split(flags)


def upload(http, link, *batch):
    return http.post("/v1/records", json={"records": batch}, headers=bearer(link)).status_code


def exported(http, link):
    http.post("/sign-in", data={"name": "alice", "password": PASSWORD})
    return [row["pseudonym"] for row in read_csv(http.get(f"/studies/{link.study}/export.csv").content)]


def test_from_the_first_start_to_a_restore(tmp_path):
    with serving(tmp_path, free_port(), *run_up_to_serve(tmp_path, block("add-researcher"))) as http:
        run_up_to_serve(tmp_path, block("add-study"))
        leaver, stayer = map(parse_link, (tmp_path / "links.txt").read_text().split())
        assert upload(http, leaver, session(20_000)) == upload(http, stayer, session(20_000)) == 200
        run_up_to_serve(tmp_path, block("admin backup"))
        assert exported(http, stayer) == ["P001", "P002"]
        assert http.post("/v1/withdrawal", headers=bearer(leaver)).status_code == 204
    # Nothing but the first line, and any about the page's build: no request, and no address.
    lines = (tmp_path / "server.log").read_text().splitlines()
    assert len([line for line in lines if "is not built" not in line]) == 1

    (tmp_path / "privsdk.db").unlink()
    with serving(tmp_path, free_port(), *run_up_to_serve(tmp_path, block("admin restore"))) as http:
        assert (exported(http, stayer), upload(http, leaver)) == (["P002"], 410)

    shutil.copy(tmp_path / "monday.backup", tmp_path / "privsdk.db")
    with serving(tmp_path, free_port()) as http:
        assert (exported(http, stayer), upload(http, leaver)) == (["P002"], 410)


def test_tls_behind_nginx_with_two_workers_on_postgresql(
    require, new_location, privsdk, tmp_path, monkeypatch
):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(nginx, "nginx")
    require("openssl")
    monkeypatch.setenv("PRIVSDK_DATABASE", new_location("postgresql"))
    assert privsdk("admin", "add-researcher", "alice", "--password-stdin", stdin=PASSWORD).status == 0
    study = privsdk("admin", "add-study", "Diary", "--researcher", "alice", "--consent", "1").out.strip()

    certificate = "req -x509 -newkey ed25519 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=test"
    subprocess.run(["openssl", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    inner, outer = free_port(), free_port()
    (section,) = re.findall(r"```nginx\n(.*?)```", GUIDE, re.S)
    for written, here in {" 443": f" 127.0.0.1:{outer}", ":8000": f":{inner}", "/etc/ssl/study": "."}.items():
        section = section.replace(written, here)
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ {folders} {section} }}")
    flags = run_up_to_serve(tmp_path, block("serve --url").replace("study.example.org", f"127.0.0.1:{outer}"))

    trust = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    with serving(tmp_path, inner, *flags, "--workers", 2), client(flags[-1], verify=trust) as https:
        proxy = subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "nginx.log"])
        try:
            wait_until(lambda: https.get("/join"), httpx.ConnectError)
            cookie = https.post("/sign-in", data={"name": "alice", "password": PASSWORD}).headers[
                "Set-Cookie"
            ]
            assert "Secure" in cookie and "HttpOnly" in cookie
            page = https.post(f"/studies/{study}/participants", data={"pseudonyms": "P1"})
            link = parse_link(re.findall('data-copy="(.+?)"', page.text)[0])
            assert link.server == flags[-1]
            assert [upload(https, link, session(20_000)) for _ in range(10)] == [200] * 10
            largest = b'{"records": []}'.ljust(MAX_BODY_BYTES)
            assert https.post("/v1/records", content=largest, headers=bearer(link)).status_code == 200
            assert exported(https, link) == ["P1"] * 10
        finally:
            stop(proxy)
    assert "127.0.0.1" not in (tmp_path / "nginx.log").read_text()
