"""`measure`, `assess`, `extract --pooled` and `tabulate` give a row for each recording."""

import csv
import multiprocessing
import pickle
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import privsdk as package
from privsdk import Extractor, PrivsdkError, measure, tabulate

from ..sounds import HELLO, HELLO_FILE, RATE, encode
from ..tiny_model import write_model

MANIFEST = """Speaker;Path;start;end;Age;code;note
007;b.wav;1,5;4;61;01;=1+1
8;a.wav;;;NA;02;
9;gone.wav;;;70;03;x
8\u200b;quiet.wav;;;58;04;
007;b.wav;0;3;61;05;
"""
SPANS = {0: slice(24_000, 64_000), 1: slice(None), 4: slice(0, 48_000)}


@pytest.fixture
def study(privsdk):
    for name, samples in {"a": HELLO, "b": HELLO, "quiet": 0 * HELLO}.items():
        encode(Path(f"in/{name}.wav"), samples, codec="pcm_f32le")
    Path("in/list.csv").write_text(MANIFEST)
    return "in/list.csv"


def read(path="out.csv"):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


@pytest.mark.parametrize(
    ("what", "command"),
    [("measures", ["measure"]), ("scores", ["assess"]), ("vectors", ["extract", "--pooled"])],
)
def test_a_manifest_keeps_its_rows_order_and_columns_in_a_table_and_in_python(privsdk, study, what, command):
    result = privsdk(*command, study, "-o", "out.csv")
    with pytest.warns(UserWarning, match=r"1 of 5 recordings failed, first .*gone\.wav"):
        rows = tabulate(study, what)

    assert result.status == 1 and "1 without a result" in result.out and "1 failed" in result.out
    written = read()
    assert list(written[0]) == list(rows[0]) and list(rows[0])[:7] == MANIFEST.split("\n")[0].split(";")
    assert [row["Path"] for row in written] == ["b.wav", "a.wav", "gone.wav", "quiet.wav", "b.wav"]
    assert (written[0]["Speaker"], written[0]["note"]) == ("'007", "'=1+1")
    assert written[2]["reason"].startswith("failed: ") and written[3]["reason"]
    for table_row, row in zip(written, rows, strict=True):
        for name, value in list(row.items())[7:]:
            if isinstance(value, float):
                assert float(table_row[name]) == pytest.approx(value, rel=1e-5)
            else:
                assert (table_row[name] == "") == (value is None)
    assert privsdk(*command, study, "-o", "out.csv").out == result.out
    assert privsdk(*command, "in/a.wav", "-o", study).refused("exists and is not a table")


@pytest.mark.filterwarnings("ignore:1 of 5")
def test_each_row_is_what_its_samples_give_alone(study):
    extractor = Extractor()
    measures, vectors, scores = (tabulate(study, what) for what in ("measures", "vectors", "scores"))
    for index, span in SPANS.items():
        features = extractor.extract(HELLO[span], RATE)
        assert measures[index].items() >= measure(HELLO[span], RATE).values.items()
        mean = [vectors[index][f"v{place}"] for place in range(896)]
        np.testing.assert_allclose(mean, features.vectors.mean(axis=0), atol=1e-5)
        assert (scores[index]["score"], scores[index]["windows"]) == (
            extractor.assess(features).score,
            len(features.starts),
        )
    assert scores[1]["score"] is not None and vectors[3]["v0"] is None


@pytest.mark.filterwarnings("ignore:1 of 5")
def test_columns_of_numbers_are_numbers_and_codes_stay_text(study):
    rows = tabulate(study, "scores")
    assert [row["Age"] for row in rows] == [61, None, 70, 58, 61] and isinstance(rows[0]["Age"], int)
    assert rows[1]["Speaker"] == rows[3]["Speaker"] == "8"
    assert [rows[0][name] for name in ("Speaker", "start", "code", "note")] == ["007", 1.5, "01", "=1+1"]


def test_the_table_says_why_each_blank_is_blank(study):
    spoken, silent = tabulate(["in/a.wav", "in/quiet.wav"])
    groups = (group.split(": ") for group in spoken["absent"].split("; "))
    assert {name: cause for names, cause in groups for name in names.split(", ")} == measure(
        HELLO, RATE
    ).absent
    assert (silent["absent"], silent["reason"]) == ("all: no signal", "no signal")


def test_a_list_gives_a_row_for_each_item_and_a_folder_for_each_recording(study, capfd):
    listed = tabulate(iter([Path("in/b.wav"), "in/a.wav", "in/b.wav"]), "scores", progress=True)
    assert [Path(row["path"]).stem for row in listed] == ["b", "a", "b"]
    assert "3/3" in capfd.readouterr().err
    Path("in/list.csv").unlink()
    assert [Path(row["path"]).stem for row in tabulate("in", "scores")] == ["a", "b", "quiet"]


def test_a_manifest_may_list_feature_files_but_not_parts_of_them(privsdk, study):
    privsdk("extract", "in/a.wav")
    Path("list.csv").write_text("path,end\na.npz,\nin/a.wav,\na.npz,2\n")
    assert privsdk("assess", "list.csv", "-o", "out.csv").refused("scored whole")
    stored, heard, part = read()
    assert stored["score"] == heard["score"] != "" == part["score"]


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        ("gone", {}, "no such file or folder"),
        ([], {}, "is empty"),
        ([HELLO], {}, "no path"),
        (None, {}, "no path"),
        (type("Frame", (), {"columns": []})(), {}, "data frame"),
        (HELLO_FILE, {"what": "pooled"}, '"vectors"'),
        (HELLO_FILE, {"jobs": 0}, "from 1"),
        (HELLO_FILE, {"jobs": "2"}, "from 1"),
        (HELLO_FILE, {"task": "song"}, "vowel"),
        (HELLO_FILE, {"channel": 0}, "no channel"),
        (HELLO_FILE, {"voice": "me.json"}, "give a Voice"),
    ],
    ids=range(11),
)
def test_a_wrong_call_gets_one_line(recordings, options, message):
    with pytest.raises(PrivsdkError, match=message):
        tabulate(recordings, **options)


def test_a_wrong_command_says_the_way_out(privsdk, study):
    assert privsdk("extract", study).refused("add --pooled")
    assert privsdk("extract", study, "--pooled", "-o", "out.npz").status == 2
    assert privsdk("assess", study, "--json", "-o", "out.csv").status == 2


def test_jobs_need_no_guard_in_a_script(study):
    Path("script.py").write_text(
        "import privsdk\nprint('once')\nfiles = ['in/a.wav', 'in/b.wav', 'in/quiet.wav']\n"
        "assert privsdk.tabulate(files, 'vectors', jobs=2) == privsdk.tabulate(files, 'vectors')\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "once\n"


def test_jobs_end_none_of_the_callers_own_processes(study):
    (own := multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))).start()
    try:
        tabulate(["in/a.wav", "in/b.wav"], jobs=2)
        assert own.is_alive()
    finally:
        own.kill()


def test_a_pickled_extractor_holds_its_model_and_settings(tmp_path):
    extractor = Extractor(write_model(tmp_path / "model"), vad="off")
    expected, pickled = extractor.extract(HELLO_FILE), pickle.dumps(extractor)
    (tmp_path / "model").rename(tmp_path / "moved")
    found = pickle.loads(pickled).extract(HELLO_FILE)
    assert found.meta == expected.meta and np.array_equal(found.vectors, expected.vectors)


def test_the_version_is_that_of_the_installed_package():
    assert package.__version__ == version("privsdk")
