import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from privsdk._protocol.link import parse_link

from ..world import PASSWORD, read_csv, record

STUDY = "add-study", "Diary", "--researcher", "alice", "--consent", "1"


def test_accounts_and_sharing(admin, sqlite_site):
    assert admin("add-researcher", "Alice", "--password-stdin", stdin=PASSWORD).refused("exists")
    assert admin("add-researcher", "bob", "--password-stdin", stdin="short\n").refused("12 characters")
    assert admin("add-researcher", "bob", "--password-stdin", stdin="another password\n").status == 0
    assert admin("set-password", "bob", "--password-stdin", stdin=f"\ufeff{PASSWORD}\r\n").status == 0
    study = admin(*STUDY).out.strip()
    alice, bob = sqlite_site.sign_in(), sqlite_site.sign_in("bob")
    assert bob.get(f"/studies/{study}").status_code == 404
    assert admin("share", study, "bob").status == admin("remove-researcher", "alice").status == 0
    assert (alice.get(f"/studies/{study}").status_code, bob.get(f"/studies/{study}").status_code) == (
        303,
        200,
    )
    assert admin("studies").out.startswith(study)
    assert admin("share", study, "alice").refused("no such researcher")


def test_a_study_with_noise_states_its_cost(admin):
    result = admin(
        *STUDY, "--epsilon", 0.5, "--budget", 45, "--cohort", 200, "--level", "pooled", "--clip", 0.25
    )
    assert "Total epsilon 45 for each person: 90 x 0.5" in result.err and "200 people" in result.err
    link = parse_link(admin("enrol", result.out.strip(), "P1", "--url", "https://example.org/voice/").out)
    assert (link.server, link.level, link.period, link.clip) == (
        "https://example.org/voice",
        "pooled",
        86_400,
        0.25,
    )


def test_settings_that_a_phone_could_not_follow(admin):
    noise = "--epsilon", 1, "--budget", 10
    for flags, cause in [
        (("--epsilon", 1), "go together"),
        (("--epsilon", 2, "--budget", 1), "does not cover"),
        (("--model", "paper"), "--allow-unsealed"),
        (("--days", 7), "ends inside the baseline"),
        (("--days", 10, "--baseline", 10, "--level", "measures"), "ends inside the baseline"),
        (("--epsilon", 1, "--budget", 7), "spent inside the baseline"),
        (("--epsilon", 1, "--budget", 100, "--period-hours", 1), "spent inside the baseline"),
        ((*noise, "--model", "paper"), "not sealed"),
        ((*noise, "--level", "ordered"), "pooled"),
        (("--period-hours", 1), "epsilon"),
        (("--level", "raw"), "level is invalid"),
        (("--listen", 601), "601"),
    ]:
        assert admin(*STUDY, *flags).refused(cause)
    assert admin("studies").out == ""


def test_export_and_enrol_refuse_bad_input(admin, sqlite_site):
    link = sqlite_site.enrol()
    sqlite_site.upload(link, record())
    assert admin("enrol", link.study, "P2", "--url", "http://example.org").refused("HTTPS")
    assert admin("enrol", link.study, "P2", "P001").refused("P001", "already")
    assert admin("export", "typo", "-o", "out.csv").refused("no such study")
    assert admin("export", link.study, "-o", sqlite_site.location).refused(sqlite_site.location)
    assert admin("export", link.study, "-o", "out.csv").status == 0
    assert read_csv(Path("out.csv").read_bytes()) == sqlite_site.export(link.study)


def test_serve_refuses_in_one_line(privsdk, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert privsdk("serve", "--port", port).refused(f"127.0.0.1 port {port}", "--port")
        assert privsdk("serve", "--port", port, "--host", "0.0.0.0").refused("TLS", "--url")
    Path("text").write_text("not a database, but long enough to be taken for one" * 9)
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    for location, cause in {
        "text": "not a database",
        "other.db": "another program",
        "mysql://u:hunter2@/x": "postgresql://",
        "sqlite://": "postgresql://",
        f"postgresql://u:hunter2@/x?host={tmp_path}": "cannot use this database",
        f"postgres:///x?password=hunter2&host={tmp_path}": "cannot use this database",
    }.items():
        result = privsdk("serve", "--port", port, "--database", location)
        assert result.refused(cause) and "hunter2" not in result.err


def test_the_server_imports_nothing_of_the_lab():
    code = "import sys, privsdk_server._commands.serving; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "fastapi" in modules and not {"torch", "privsdk_export", "opendp"} & set(modules)
