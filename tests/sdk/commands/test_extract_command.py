import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from privsdk import read_features
from privsdk._vectors.formats import npz

from ..sounds import HELLO, HELLO_FILE, RATE, encode, noise
from ..tiny_model import extractor_graph, write_model


def files(folder="."):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture
def study(tmp_path):
    encode(tmp_path / "study/a.wav", HELLO)
    encode(tmp_path / "study/week 2/a.flac", HELLO[::-1], RATE, "flac", "flac")
    return "study"


def test_one_file_gives_one_line_and_a_plain_npz(extract, extractor):
    result = extract(HELLO_FILE)
    assert (result.status, files()) == (0, ["hello.npz"])
    assert result.out == "hello.npz: 24 vectors, 4.6 s of speech, 5.3 s heard, model tiny-1\n"
    expected = extractor.extract(HELLO_FILE)
    with np.load("hello.npz") as archive:
        assert sorted(archive) == ["meta", "starts", "vectors"]
        np.testing.assert_array_equal(archive["vectors"], expected.vectors, strict=True)
        np.testing.assert_array_equal(archive["starts"], expected.starts, strict=True)
        assert json.loads(str(archive["meta"]))["model_hash"] == expected.meta.model_hash
        assert "hello" not in str(archive["meta"])


def test_only_an_unsealed_model_is_called_not_private(extract, tmp_path):
    assert "tiny-1 is not private. Its card says: Its vectors are raw audio." in extract(HELLO_FILE).err
    sealed = write_model(tmp_path / "sealed", sealing={"rank": 1, "step": 1, "levels": 2, "basis": [[1]]})
    result = extract(HELLO_FILE, "--model", sealed)
    assert (result.status, result.err) == (0, "")


def test_no_speech_is_a_result(extract, tmp_path):
    result = extract(encode(tmp_path / "a.wav", noise(1, 0.01)))
    assert (result.status, "0 vectors, no speech" in result.out) == (0, True)
    assert read_features("a.npz").vectors.shape == (0, 896)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (Path.touch, "is empty"),
        (lambda path: path.write_text("start,end\n" * 500), "no audio"),
        (lambda path: path.mkdir(), "no audio files"),
        (os.mkfifo, "not a plain file"),
        (lambda path: encode(path, [*HELLO, *HELLO, np.nan], codec="pcm_f32le"), "NaN"),
        (lambda path: encode(path, HELLO * 32768, codec="pcm_f32le"), "integers"),
    ],
)
def test_a_bad_input_gets_one_line_and_no_output(extract, make, cause):
    make(Path("bad.wav"))
    assert extract("bad.wav").refused("bad.wav", cause)
    assert set(files()) <= {"bad.wav"}


@pytest.mark.parametrize("output", ["taken/a.npz", "taken/deeper/a.npz", "taken", "folder.npz", "x" * 300])
def test_an_unwritable_output_gets_one_line(extract, output):
    Path("taken").touch()
    Path("folder.npz").mkdir()
    assert extract(HELLO_FILE, "-o", output).refused(output, "choose another output")
    assert files() == ["taken"]


def test_a_full_disk_keeps_the_earlier_output(extract, monkeypatch):
    def fail(file, meta, spool):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    extract(HELLO_FILE)
    before = Path("hello.npz").read_bytes()
    monkeypatch.setattr(npz, "write", fail)
    assert extract(HELLO_FILE).refused("hello.npz", "No space left")
    assert (files(), Path("hello.npz").read_bytes()) == (["hello.npz"], before)


@pytest.mark.parametrize("call", [["a.npz"], ["a.npz", "-o", "./a.npz"], ["link.wav", "-o", "a.npz"]])
def test_the_input_is_never_overwritten(extract, call):
    shutil.copy(HELLO_FILE, "a.npz")
    Path("link.wav").symlink_to("a.npz")
    assert extract(*call).refused("overwritten")
    assert Path("a.npz").read_bytes() == HELLO_FILE.read_bytes()


@pytest.mark.parametrize(
    "call",
    [
        [],
        ["study", "-o", "a.npz"],
        [HELLO_FILE, "study/a.wav", "-o", "a.npz"],
        [HELLO_FILE, "-o", "a.npz", "--format", "csv"],
        [HELLO_FILE, "--vad", "on"],
        [HELLO_FILE, "--jobs", "0"],
    ],
)
def test_a_wrong_call_exits_with_2(extract, study, call):
    assert extract(*call).status == 2


def test_inputs_that_share_an_output_are_refused_before_any_work(extract, study):
    shutil.copy(HELLO_FILE, "study/A.mp3")
    assert extract(study, "-o", "out").refused("a.wav", "A.mp3")
    assert not Path("out").exists()


def test_a_folder_is_mirrored_past_a_bad_file_and_ends_with_a_table(extract, study):
    Path("study/0 bad.wav").write_text("text")
    Path("study/notes.txt").write_text("text")
    Path("study/._a.wav").write_text("left by macOS")
    Path("study/loop").symlink_to(".")
    shutil.copy(HELLO_FILE, "study/no suffix")
    encode(Path("study/muted.wav"), np.zeros(RATE))
    result = extract(study, "-o", "out")
    assert result.status == 1
    assert files("out") == ["a.npz", "muted.npz", "no suffix.npz", "week 2/a.npz"]
    rows = [" ".join(line.split()) for line in result.out.splitlines()]
    assert rows[1].startswith("study/0 bad.wav - - failed: holds no audio")
    assert rows[2] == "study/a.wav 5.3 s 4.6 s"
    assert rows[3].startswith("study/muted.wav 1.0 s 0.0 s no signal")
    assert rows[-2].startswith("5 files: 4 written, 0 already done, 1 failed")
    assert "notes.txt" in rows[-1]
    assert result.err.startswith("error: study/0 bad.wav")


def test_a_terminal_shows_progress(extract, study, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "2/2" in extract(study, "-o", "out").err


def test_file_names_stay_text(extract):
    Path("in").mkdir()
    for name in ("[red]é.wav", "http:a%d.wav", "two\nlines\x1b[2J.wav"):
        shutil.copy(HELLO_FILE, Path("in", name))
    result = extract("in", "-o", "out")
    assert len(files("out")) == 3
    assert "[red]é.wav" in result.out
    assert r"two\nlines\x1b[2J.wav" in result.out
    assert extract("gone\n.wav").refused(r"gone\n.wav")


@pytest.mark.parametrize("suffix", ["npz", "csv", "jsonl"])
def test_a_second_run_does_only_what_is_missing_or_cut_short(extract, study, suffix):
    call = (study, "-o", "out", "--format", suffix)
    extract(*call)
    done, other = Path(f"out/a.{suffix}"), Path(f"out/week 2/a.{suffix}")
    inode, content = done.stat().st_ino, other.read_bytes()
    for damage in (other.unlink, lambda: os.truncate(other, len(content) - 100)):
        damage()
        assert "1 written, 1 already done" in extract(*call).out
        assert (done.stat().st_ino, other.read_bytes()) == (inode, content)


def test_an_interrupted_run_leaves_only_whole_files_and_resumes(extract, study, monkeypatch):
    def interrupt_the_second(file, meta, spool, write=npz.write):
        write(file, meta, spool)
        if Path("out/a.npz").exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(npz, "write", interrupt_the_second)
        assert (extract(study, "-o", "out").status, files("out")) == (130, ["a.npz"])
    assert "1 written, 1 already done" in extract(study, "-o", "out").out


def test_a_changed_input_is_noticed_even_with_the_same_size_and_time(extract, extractor, study):
    extract(study, "-o", "out")
    before = (path := Path("study/a.wav")).stat()
    encode(path, HELLO / 2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert "1 already done, 1 failed" in extract(study, "-o", "out").out
    assert "1 written, 1 already done" in extract(study, "-o", "out", "--force").out
    np.testing.assert_array_equal(read_features("out/a.npz").vectors, extractor.extract(path).vectors)


def test_an_input_that_went_bad_is_not_counted_as_done(extract, study):
    extract(study, "-o", "out")
    Path("study/a.wav").write_text("text")
    result = extract(study, "-o", "out")
    assert "1 already done, 1 failed" in result.out
    assert "out/a.npz is from an earlier run" in result.err


def test_a_resumed_run_refuses_another_model_or_setting(extract, study, tmp_path):
    extract(study, "-o", "out")
    Path("out/a.npz").unlink()
    same_id = write_model(tmp_path / "other", extractor_graph(gain=2))
    assert extract(study, "-o", "out", "--model", same_id).refused("week 2/a.npz", "resume with the same")
    assert extract(study, "-o", "out", "--vad", "off").refused("--vad auto", "--vad off")
    assert files("out") == ["week 2/a.npz"]


def test_several_processes_write_the_same_bytes(extract, study, tiny):
    Path("study/bad.wav").touch()
    alone = extract(study, "-o", "one")
    call = [sys.executable, "-m", "privsdk", "extract", study, "-o", "two", "--jobs", "2", "--model", tiny]
    together = subprocess.run(call, capture_output=True, text=True)
    assert (together.returncode, together.stdout, together.stderr) == (1, alone.out, alone.err)
    assert files("two") == files("one") != []
    assert all(Path("one", name).read_bytes() == Path("two", name).read_bytes() for name in files("one"))


def test_memory_does_not_grow_with_the_recording(extract, tmp_path):
    def peak_bytes(repeats):
        path = encode(tmp_path / "a.wav", np.tile(HELLO, repeats))
        tracemalloc.start()
        assert extract(path, "--force").status == 0
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    # The longer recording has 2.1 MB more of vectors, and 8.4 MB more of samples.
    assert peak_bytes(50) - peak_bytes(25) < 500_000
