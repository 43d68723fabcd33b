"""The app wrote robolectric.json under Robolectric, with a mock battery. The words of adb are invented."""

import json
import runpy
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
RECORDED = (Path(__file__).parent / "fixtures" / "robolectric.json").read_text()
phone, power = (runpy.run_path(str(BENCHMARKS / name)) for name in ("phone.py", "_power.py"))
HEADER = "* daemon started successfully\r\nList of devices attached\r\n"


def test_one_ready_phone_is_chosen():
    assert phone["choose_device"](HEADER + "R58M\tdevice\r\n\r\n", None) == "R58M"
    assert (
        phone["choose_device"](HEADER + "R58M\toffline\nother:5555\tdevice\n", "other:5555") == "other:5555"
    )


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("", "no phone"), ("A\tunauthorized\n", "allow debugging"), ("A\tdevice\nB\tdevice\n", "--serial")],
)
def test_any_other_listing_names_its_cause(rows, cause):
    with pytest.raises(SystemExit, match=cause):
        phone["choose_device"](HEADER + rows, None)


def test_the_result_is_awaited_without_waking_the_phone():
    answers = ["", "Starting: Intent { }", "cat: No such file or directory", RECORDED[:50], RECORDED]
    sleeps = []
    assert phone["collect"](lambda *_: answers.pop(0), "default", 100, sleeps.append) == RECORDED
    assert sleeps == [400, 5, 5, 5]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("Error type 3\nError: Activity class does not exist.", "did not start"), ("", "no result")],
)
def test_an_app_that_does_not_run_is_one_line(answer, cause):
    with pytest.raises(SystemExit, match=cause):
        phone["collect"](lambda *_: answer, "default", 0, lambda _: None)


def test_power_is_printed_only_where_it_was_measured():
    result = json.loads(RECORDED)
    idle, record, extract, measure = result["phases"]
    extract["power_mw"] += 40
    measure["power_mw"] += 25
    assert phone["describe"](result)[-3:-1] == ["extract over record: +40 mW", "measure over idle: +25 mW"]
    idle["charging"], record["missing"] = True, "microphone busy"
    text = "\n".join(phone["describe"](result))
    assert "not measured: on a charger" in text
    assert "not measured: microphone busy" in text
    assert " over " not in text
    with pytest.raises(SystemExit, match="no such model"):
        phone["describe"](result | {"error": "no such model"})


def test_the_measures_are_timed_if_the_app_has_them():
    result = json.loads(RECORDED)
    result["measures"]["vowel"] = {"ms_per_second": 12.34, "longest_call_ms": 150.2}
    assert "measures-1, vowel: 12.3 ms a second of audio, longest call 150 ms" in phone["describe"](result)
    del result["measures"]
    assert "measures-1" not in "".join(phone["describe"](result))


def sensor(root, name, value):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{value}\n")
    return path


def test_a_counter_gives_watts_unless_it_wraps(tmp_path):
    counter = sensor(tmp_path, "powercap/intel-rapl:0/energy_uj", 1_000_000)
    assert power["find_sensor"](tmp_path) == counter
    readings, clock = iter(["4000000", "7000000", "9000000", "5"]), iter([0, 2, 0, 2]).__next__
    for expected in (3, None):
        assert power["mean_watts"](counter, lambda: counter.write_text(next(readings)), 2, clock) == expected


def test_a_battery_counts_only_while_it_discharges(tmp_path):
    gauge = sensor(tmp_path, "power_supply/BAT0/power_now", -2_500_000)
    sensor(tmp_path, "power_supply/BAT0/status", "Charging")
    assert power["find_sensor"](tmp_path) is None
    sensor(tmp_path, "power_supply/BAT0/status", "Discharging")
    assert power["find_sensor"](tmp_path) == gauge
    assert power["mean_watts"](gauge, dict, 3) == 2.5
