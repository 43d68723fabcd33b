import json
import subprocess
import sys
from pathlib import Path


def chaos(location, *flags):
    command = [sys.executable, Path(__file__).parents[1] / "chaos.py", location, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return json.loads(result.stdout)


def test_no_kill_loses_or_doubles_a_record(engine, new_location):
    # A kill hits a request, so small batches give as many chances as the full run's 10,000 records do.
    outcome = chaos(new_location(engine), "--records", "1000", "--batch", "10")
    assert outcome["acknowledged"] >= outcome["queued"] >= 1000
    assert min(outcome["client kills"], outcome["server kills"]) >= 8
    faults = "left on the device", "queued and lost", "acknowledged and lost", "stored twice"
    assert {fault: outcome[fault] for fault in faults} == dict.fromkeys(faults, 0)


def test_the_kills_catch_a_server_that_acknowledges_too_early(new_location):
    outcome = chaos(new_location("sqlite"), "--records", "300", "--kills", "3", "--plant-bug")
    assert outcome["acknowledged and lost"] > 0
