"""What a command may replace, and who may read what it writes."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

from privsdk import PrivsdkError, read_features
from privsdk._core.files import atomic_write
from privsdk._vectors.formats import write_features

from ..people import DINNER, ENROLMENT, THEIRS, my_voice, talk
from ..sounds import HELLO, HELLO_FILE, RATE, encode

each_format = pytest.mark.parametrize("suffix", ["npz", "csv", "jsonl"])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@each_format
@pytest.mark.parametrize(
    "how", [["{}", "-o", "out"], ["{}/a.wav", "-o", "out"], ["{}/a.wav", "-o", "out/a.{}"]]
)
def test_another_recordings_vectors_are_replaced_only_by_force(extract, extractor, how, suffix):
    def run(person, *options):
        return extract(how[0].format(person), "-o", how[2].format(suffix), "--format", suffix, *options)

    encode(Path("alice/a.wav"), HELLO)
    encode(Path("bob/a.wav"), HELLO[::-1])
    assert (run("alice").status, run("alice").status) == (0, 0)
    before = contents()
    assert run("bob").refused(f"out/a.{suffix}", "another recording", "--force")
    assert contents() == before
    assert run("bob", "--force").status == 0
    np.testing.assert_array_equal(
        read_features(f"out/a.{suffix}").vectors, extractor.extract("bob/a.wav").vectors
    )


def test_the_same_recording_may_be_moved_and_read_with_another_model_or_detector(extract):
    assert extract(HELLO_FILE, "--model", "default").status == 0
    assert extract(shutil.copy(HELLO_FILE, "hello.wav"), "--vad", "off").status == 0
    assert read_features("hello.npz").meta.model_id == "tiny-1"


@pytest.mark.parametrize("given", ["in", "in/a.wav"])
@pytest.mark.parametrize("second", [["--channel", 2], []])
def test_another_channel_is_replaced_only_by_force(extract, given, second):
    encode(Path("in/a.wav"), np.stack([HELLO, HELLO[::-1]], axis=1))
    extract(given, "--channel", 1)
    before = contents()
    assert extract(given, *second).refused("--channel", "--force") and contents() == before
    assert extract(given, *second, "--force").status == 0 and contents() != before


def test_another_voice_is_replaced_only_by_force(extract, privsdk):
    encode(Path("dinner.wav"), DINNER)
    my_voice().save("mine")
    assert (
        privsdk("voice", encode(Path("theirs.wav"), talk(*[THEIRS, 0.33] * 10)[0]), "-o", "theirs").status
        == 0
    )
    assert [extract("dinner.wav", "--voice", "mine").status for _ in range(2)] == [0, 0]
    before = contents()
    for other in (["--voice", "theirs"], []):
        assert extract("dinner.wav", *other).refused("--voice", "--force") and contents() == before
    assert extract("dinner.wav", "--voice", "theirs", "--force").status == 0 and contents() != before


def test_vectors_of_live_audio_are_replaced_only_by_force(extract, extractor):
    write_features(Path("hello.npz"), [extractor.extract(HELLO[::-1], RATE)])
    before = contents()
    assert extract(HELLO_FILE).refused("live audio", "--force") and contents() == before


def test_a_table_of_vectors_that_lost_rows_still_belongs_to_its_recording(extract):
    extract(encode(Path("other.wav"), HELLO[::-1]), "-o", "hello.csv")
    Path("hello.csv").write_text("".join(Path("hello.csv").read_text().splitlines(keepends=True)[:5]))
    assert extract(HELLO_FILE, "--format", "csv").refused("another recording")


def test_each_command_replaces_its_own_kind_alone_and_writes_for_its_owner_alone(privsdk):
    encode(Path("talk.wav"), ENROLMENT)
    Path("days.csv").write_text(
        "speaker,date,x\n" + "".join(f"P,2027-01-{day:02},{day % 3}\n" for day in range(1, 12))
    )
    change = ["change", "days.csv", "--measures", "x"]
    commands = {
        "vectors.csv": ["extract", HELLO_FILE, "-o"],
        "vectors.npz": ["extract", HELLO_FILE, "-o"],
        "measures.csv": ["measure", HELLO_FILE, "-o"],
        "voice.json": ["voice", "talk.wav", "-o"],
        "change.csv": [*change, "-o"],
        "report.html": [*change, "-o", "change.csv", "--report"],
    }
    umask = os.umask(0o022)
    try:
        for output, command in commands.items():
            Path(output).touch()
            assert [privsdk(*command, output).status for _ in range(2)] == [0, 0]
            assert stat.S_IMODE(Path(output).stat().st_mode) == 0o600
    finally:
        os.umask(umask)
    np.savez("own.npz", meta="mine", vectors=np.ones(3))
    kinds = {path.name: content for path, content in contents().items()}
    for output, command in commands.items():
        for content in (content for name, content in kinds.items() if name != output):
            (target := Path(f"taken-{output}")).write_bytes(content)
            force = ["--force"] * (command[0] == "extract")
            assert privsdk(*command, target, *force).refused(target.name, "exists and is not")
            assert target.read_bytes() == content


def test_a_voice_is_not_saved_over_a_recording(tmp_path):
    with pytest.raises(PrivsdkError, match="is not a voice"):
        my_voice().save(shutil.copy(HELLO_FILE, tmp_path))


def test_a_file_is_private_from_the_start_and_its_folder_is_synced_after_the_rename(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.exists())))
    with atomic_write(path := tmp_path / "a") as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
