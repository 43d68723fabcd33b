import os
import signal
import sys
import tracemalloc

import numpy as np
import pytest

from privsdk import Extractor, Features, read_features

from ...sounds import HELLO, HELLO_FILE, mux
from .signals import SPEECH, repeated

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")


def assert_same(found, expected):
    assert len(expected.vectors)
    np.testing.assert_array_equal(found.vectors, expected.vectors)
    np.testing.assert_array_equal(found.starts, expected.starts)


def written(folder):
    return [read_features(path) for path in sorted(folder.iterdir())]


@pytest.mark.parametrize(("name", "rate"), [("a.npz", 16_000), ("a.csv", 44_100), ("new/a.jsonl", 8_000)])
def test_piped_audio_gives_what_extract_gives(listen, tiny, extractor, name, rate):
    result = listen(SPEECH.tobytes(), "-o", name, "--model", tiny, rate=rate)
    found, expected = read_features(name), extractor.extract(SPEECH, rate)
    assert (result.status, result.out.count("\n")) == (0, 1)
    assert_same(found, expected)
    assert found.meta.model_dump() == expected.meta.model_dump() | {
        "seconds_heard": pytest.approx(len(SPEECH) / rate)
    }
    assert "is not private" in result.err


@pytest.mark.parametrize("read_bytes", [3, 1001])
def test_reads_may_split_a_sample(listen, tiny, extractor, monkeypatch, read_bytes):
    monkeypatch.setattr("privsdk._device.listening.pipe._READ_BYTES", read_bytes)
    listen(SPEECH[:3300].tobytes(), "-o", "a.npz", "--model", tiny)
    assert_same(read_features("a.npz"), extractor.extract(SPEECH[:3300], 16_000))
    assert not read_features("a.npz").meta.warnings


def test_a_long_run_is_split_into_files_without_losing_a_window(
    listen, tiny, extractor, tmp_path, monkeypatch
):
    monkeypatch.setattr("privsdk._device.listening.files._FILE_SECONDS", 8)
    samples = np.concatenate([repeated(14), np.zeros(16 * 16_000, np.int16)])
    assert listen(samples.tobytes(), "--model", tiny).status == 0
    files = written(tmp_path)
    assert_same(Features.join(files), extractor.extract(samples, 16_000))
    assert [each.meta.reason for each in files] == [None, None, "no signal", "no signal"]
    assert sum(each.meta.seconds_heard for each in files) == pytest.approx(30)


@pytest.mark.parametrize("output", ["out", "out/all.npz"])
def test_a_duty_cycle_hears_only_its_stretches(listen, tiny, extractor, tmp_path, output):
    samples = repeated(30)
    listen(samples.tobytes(), "-o", output, "--model", tiny, "--listen", 2, "--every", 7, "--seconds", 22.5)
    stretches = {at: samples[:360_000][at * 16_000 : (at + 2) * 16_000] for at in (0, 7, 14, 21)}
    parts = {at: extractor.extract(stretch, 16_000) for at, stretch in stretches.items()}
    expected = Features.join(
        [Features(part.vectors, part.starts + at, part.meta) for at, part in parts.items()]
    )
    files = written(tmp_path / "out")
    assert_same(Features.join(files), expected)
    assert [each.meta.seconds_heard for each in files] == ([2, 2, 2, 1.5] if output == "out" else [7.5])


def test_listening_all_the_time_is_one_stream(listen, tiny, extractor):
    listen(SPEECH.tobytes(), "-o", "a.npz", "--model", tiny, "--listen", 1, "--every", 1)
    assert_same(read_features("a.npz"), extractor.extract(SPEECH, 16_000))


def test_a_second_run_replaces_nothing(listen, tiny, tmp_path):
    for _ in range(3):
        listen(SPEECH.tobytes(), "-o", "out", "--model", tiny)
    first, *others = sorted((tmp_path / "out").iterdir())
    before = first.read_bytes()
    assert len(others) == 2
    assert listen(b"", "-o", first).refused("exists")
    assert first.read_bytes() == before


@pytest.mark.parametrize(
    ("pcm", "reason", "warning"),
    [(b"", "too short", ""), (bytes(32_000), "no signal", "muted"), (b"\1\2\3", "too short", "16-bit")],
    ids=["empty", "zeros", "odd"],
)
def test_missing_speech_has_its_reason(listen, pcm, reason, warning):
    result = listen(pcm, "-o", "a.npz")
    assert (result.status, read_features("a.npz").meta.reason) == (0, reason)
    assert reason in result.out and warning in result.err


def test_a_file_in_place_of_raw_samples_is_refused(listen, tmp_path):
    assert listen(HELLO_FILE.read_bytes()).refused("raw 16-bit", "privsdk extract")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov"}),
        ("adts", "aac", {}),
        ("mpegts", "aac", {}),
        ("mp3", "libmp3lame", {"id3v2_version": "0", "write_xing": "0"}),
        ("webm", "libopus", {}),
        ("au", "pcm_s16be", {}),
        ("w64", "pcm_s16le", {}),
    ],
)
def test_every_container_in_place_of_raw_samples_is_refused(listen, container, codec, options):
    assert listen(mux([HELLO], container, codec, **options)).refused("starts like an audio file")


@pytest.mark.parametrize("start", [b"\xff\xff", b"\xff\xf1", b"\xff\xfb", b"G@"])
def test_samples_that_begin_like_a_frame_are_still_samples(listen, start):
    assert listen(start + SPEECH.tobytes(), "-o", "a.npz").status == 0


def test_an_output_that_cannot_be_written_is_refused_before_listening(listen, tmp_path):
    (tmp_path / "file").touch()
    assert listen(SPEECH.tobytes(), "-o", "file/out").refused("cannot write")


@pytest.mark.parametrize(
    "arguments",
    [
        "--stdin",
        "--stdin --rate 100",
        "--stdin --rate 16000 --device 1",
        "--listen 5",
        "--listen 5 --every 4",
        "--seconds 0",
        "--seconds nan",
        "-o a.csv --format npz",
        "--queue -o out",
        "--epsilon 1 -o a.npz",
        "--folder study --vad off",
    ],
)
def test_a_wrong_call_writes_nothing(privsdk, tmp_path, arguments):
    assert privsdk("listen", *arguments.split()).status == 2
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_run(listen, tiny):
    peaks = []
    for seconds in (1, 60, 600):
        pcm = repeated(seconds).tobytes()
        tracemalloc.start()
        listen(pcm, "-o", f"{seconds}.npz", "--model", tiny, "--vad", "off")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert read_features("600.npz").vectors.nbytes > 2 * peaks[2]
    assert peaks[2] < 1.5 * peaks[1]


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stop_keeps_all_that_was_sent_and_needs_no_extra(start, tmp_path, name):
    without_extra = "sys.modules.update(sounddevice=None, opendp=None, torch=None)"
    process = start("--stdin", "--rate", 16_000, "-o", "a.npz", prepare=without_extra)
    # More than a pipe holds, so the program is listening when this returns, and has not heard it all.
    samples = repeated(20)
    process.stdin.write(samples.tobytes())
    process.stdin.flush()
    process.send_signal(getattr(signal, name))
    assert (process.wait(120), process.stderr.read()) == (0, b"")
    assert_same(read_features(tmp_path / "a.npz"), Extractor().extract(samples, 16_000))
    assert read_features(tmp_path / "a.npz").meta.seconds_heard == 20
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


@posix
def test_a_terminal_shows_the_level_and_speech(listen, tiny, monkeypatch):
    monkeypatch.setattr("privsdk._device.listening.display._REDRAW_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    samples = np.concatenate([np.zeros(32_768, np.int16), SPEECH[:32_768], SPEECH[:32_768] // 1000])
    shown = listen(samples.tobytes(), "--model", tiny, "-o", "a.npz").err
    _, silent, speaking, faint, paused, erased, _ = shown.split("\r")
    level = 20 * np.log10(SPEECH[:32_768].std() / 32768)
    assert "no signal" in silent and "#" not in silent + faint
    assert f"{level:.0f} dB  speech" in speaking and speaking.count("#") == round(20 + level / 3)
    assert "paused" in paused and erased.isspace()


@posix
def test_a_terminal_is_not_read_as_audio(privsdk, monkeypatch):
    ends = os.openpty()
    monkeypatch.setattr("privsdk._commands.listen._STDIN", ends[1])
    assert privsdk("listen", "--stdin", "--rate", 16_000).refused("terminal")
    for end in ends:
        os.close(end)
