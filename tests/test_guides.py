"""Runs each guide in bash, as it is written. A `text` block is what the commands must have printed."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from textwrap import dedent

import pytest

from privsdk._commands.main import main

from .server.world import PASSWORD, REPOSITORY, free_port, read_csv, serving

# Bash hands each call back to this process, because starting Python anew would take most of the time.
PRELUDE = """
set -eu
privsdk() {{
    echo "$(printf '%q ' "${{PRIVSDK_DATABASE-}}" "${{PRIVSDK_FOLDER-}}" "$@")" >&{calls}
    read -r status <&{answers}
    cat answer
    return "$status"
}}
python() {{ {python} "$@"; }}
"""


def blocks(page):
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    return [(kind, dedent(code)) for kind, code in re.findall(r"```(\w*)\n(.*?)```", text, re.S)]


def script_of(page):
    for kind, code in blocks(page):
        if kind == "python":
            yield f"python - <<'END'\n{code}END"
        elif kind == "sh" and code.startswith("# Needs"):
            # With --help, a wrong command or flag still fails.
            yield from (f"{line} --help" for line in code.splitlines() if line.startswith("privsdk "))
        elif kind == "sh":
            # The call returns once the server is up, which a reader waits for.
            yield code.replace("serve &", "serve")


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "export"):
        (tmp_path / name).symlink_to(REPOSITORY / name)
    port, servers = free_port(), ExitStack()
    monkeypatch.setenv("PRIVSDK_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setattr("typer.prompt", lambda *_, **__: PASSWORD)

    def call(database, folder, *arguments):
        monkeypatch.setenv("PRIVSDK_DATABASE", database)
        monkeypatch.setenv("PRIVSDK_FOLDER", folder)
        if arguments == ("serve",):
            servers.enter_context(serving(tmp_path, port))
            return 0
        with (
            (tmp_path / "answer").open("w") as answer,
            redirect_stdout(answer),
            pytest.raises(SystemExit) as stop,
        ):
            main(list(arguments))
        return stop.value.code or 0

    def run(page):
        (heard, calls), (answers, told) = os.pipe(), os.pipe()
        prelude = PRELUDE.format(calls=calls, answers=answers, python=shlex.quote(sys.executable))
        command = ["bash", "-c", "\n".join([prelude, *script_of(page)])]
        (tmp_path / "answer").touch()
        with (
            (tmp_path / "printed").open("w") as output,
            subprocess.Popen(command, stdout=output, pass_fds=(calls, answers)) as shell,
            os.fdopen(heard) as requests,
            os.fdopen(told, "w") as replies,
        ):
            os.close(calls)
            os.close(answers)
            for line in requests:
                print(call(*shlex.split(line)), file=replies, flush=True)
        printed = (tmp_path / "printed").read_text()
        assert shell.returncode == 0, printed
        for line in (line for kind, code in blocks(page) if kind == "text" for line in code.splitlines()):
            assert line in printed
        return printed

    with servers:
        yield run


def test_an_app_developer_gets_from_a_recording_to_a_withdrawal(follow):
    printed = follow("app-developer.md")
    assert ", 896)" in printed and "Sent 1 record to Trial" in printed


def test_a_researcher_finds_the_same_change_in_the_pilot_and_in_the_export(follow, tmp_path):
    follow("researcher.md")
    pilot, study = (
        read_csv((tmp_path / "runs" / name).read_bytes()) for name in ("change.csv", "sessions.csv")
    )
    found = {(row["speaker"], row["date"]) for row in pilot if row["lasting_in"]}
    assert found and found == {(row["pseudonym"], row["date"]) for row in study if row["lasting"] == "1"}
    assert "speech_rate down" in study[-1]["lasting_measures"] and study[-1]["arm"] == "treated"


def test_a_privacy_officer_sees_what_is_kept_and_catches_a_leak(follow, tmp_path):
    follow("privacy-officer.md")
    assert "pitch_change" in (tmp_path / "runs/columns.csv").read_text("utf-8")
    assert (tmp_path / "runs/audit/report.html").is_file()


def test_a_scientist_gets_from_a_folder_to_a_plot_and_a_model(follow, tmp_path):
    printed = follow("notebook.md")
    assert float(re.findall(r"AUC (\S+)", printed)[0]) > 0.85
    assert all(
        (tmp_path / "runs" / name).stat().st_size > 5000
        for name in ("clinic.png", "pitch.png", "P02_1.TextGrid")
    )


def test_the_contributors_commands_exist(follow):
    assert "--data" in follow("contributing.md")
