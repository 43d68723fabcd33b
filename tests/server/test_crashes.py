import json
import subprocess
import sys
from pathlib import Path


def chaos(location, *flags):
    command = [sys.executable, Path(__file__).with_name("chaos.py"), location, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return json.loads(result.stdout)


def test_no_kill_loses_or_doubles_a_record(engine, new_location):
    outcome = chaos(new_location(engine))
    assert outcome["acknowledged"] >= outcome["queued"] >= 10_000
    assert min(outcome["client kills"], outcome["server kills"]) >= 8
    faults = "left on the device", "queued and lost", "acknowledged and lost", "stored twice"
    assert {fault: outcome[fault] for fault in faults} == dict.fromkeys(faults, 0)


def test_the_kills_catch_a_server_that_acknowledges_too_early(new_location):
    outcome = chaos(new_location("sqlite"), "--records", "300", "--kills", "3", "--plant-bug")
    assert outcome["acknowledged and lost"] > 0
