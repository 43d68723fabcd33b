"""Files as recorders, browsers, taggers and `cat` leave them."""

import json

import numpy as np
import pytest

from privsdk import PrivsdkError, read_features

from ..sounds import HELLO, HELLO_FILE, RATE, encode, hello_at, mux

SECOND = HELLO[RATE : 2 * RATE]
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "frag_duration": "500000"}
WITH_TIMESTAMPS = [
    ("webm", "libopus", {"live": "1"}),
    ("webm", "libopus", {}),
    ("matroska", "pcm_u8", {}),
    ("ogg", "libopus", {"page_duration": "20000"}),
    ("mp4", "aac", {}),
    ("mp4", "aac", FRAGMENTED),
    ("mpegts", "aac", {"pes_payload_size": "0", "max_delay": "0"}),
    ("flv", "aac", {}),
]
TAG = b"ID3\3\0\0\0\0\1\0" + bytes(128)


def seconds(expected, within=0.2):
    return pytest.approx(expected * RATE, abs=within * RATE)


@pytest.mark.parametrize(("container", "codec", "options"), WITH_TIMESTAMPS)
def test_speech_after_a_dropout_keeps_its_time(hear, container, codec, options):
    heard, (warning,) = hear(
        mux([np.tile(SECOND, 3)], container, codec, lambda at: 10 * (at >= 1), **options)
    )
    assert len(heard) == seconds(13)
    assert np.abs(heard[int(1.3 * RATE) : int(10.8 * RATE)]).max() == 0
    assert heard[-2 * RATE :].std() == pytest.approx(SECOND.std(), rel=0.2)
    assert "s are missing in 1 gap" in warning


def test_lost_packets_add_up_and_jitter_does_not(hear):
    audio, random = [np.tile(SECOND, 4)], np.random.default_rng(0)
    heard, _ = hear(mux(audio, "webm", "libopus", lambda at: 0.04 * int(at * 5)))
    assert len(heard) == seconds(4.8, within=0.15)
    heard, warnings = hear(mux(audio, "webm", "libopus", lambda at: random.uniform(0, 0.018)))
    assert (len(heard), warnings) == (seconds(4, within=0.02), [])


def test_a_jump_of_days_is_reported_and_not_filled(hear):
    heard, warnings = hear(mux([SECOND], "webm", "libopus", lambda at: 10**6 * (at > 0.5), live="1"))
    assert len(heard) == seconds(1)
    assert "too long to keep" in warnings[0]


@pytest.mark.parametrize(("container", "codec", "options"), WITH_TIMESTAMPS)
def test_a_late_start_is_no_fault(hear, container, codec, options):
    heard, warnings = hear(mux([SECOND], container, codec, lambda at: 30, **options))
    assert (len(heard), warnings) == (seconds(1), [])


def test_a_late_start_does_not_hide_truncation(hear):
    content = mux([HELLO], "webm", "libopus", lambda at: 30)
    assert "truncated" in hear(content[: len(content) // 2])[1][0]


def test_a_track_that_begins_after_another_keeps_the_files_time(hear):
    heard, warnings = hear(mux([SECOND, SECOND], "matroska", "flac", delays=(0, 2)), track=2)
    assert (len(heard), warnings) == (seconds(3, within=0.01), [])


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("wav", "pcm_s16le", {}),
        ("wav", "pcm_s24le", {"rf64": "always"}),
        ("w64", "pcm_s16le", {}),
        ("aiff", "pcm_s16be", {}),
        ("caf", "pcm_s16le", {}),
        ("au", "pcm_s16be", {}),
        ("wv", "wavpack", {}),
        ("flac", "flac", {}),
        ("mp3", "libmp3lame", {}),
        ("adts", "aac", {}),
        ("mp4", "aac", {}),
        ("mp4", "aac", FRAGMENTED),
        ("webm", "libopus", {"live": "1"}),
        ("matroska", "aac", {}),
        ("ogg", "libopus", {}),
        ("mpegts", "aac", {}),
    ],
)
@pytest.mark.parametrize(("rate", "channels"), [(RATE, 1), (48_000, 2)])
def test_joined_files_are_read_whole(hear, tmp_path, container, codec, options, rate, channels):
    first = encode(tmp_path / "1", SECOND, RATE, container, codec, **options).read_bytes()
    samples = np.tile(hello_at(rate)[: 2 * rate, None], channels)
    second = encode(tmp_path / "2", samples, rate, container, codec, **options).read_bytes()
    heard, warnings = hear(first + second + first)
    assert (len(heard), warnings) == (seconds(4, within=0.45), [])


def test_joined_mp3s_of_other_bit_rates_are_not_called_truncated(hear):
    low, high = (mux([HELLO], "mp3", "libmp3lame", bit_rate=bits) for bits in (16_000, 128_000))
    heard, warnings = hear(low + high)
    assert (len(heard), warnings) == (seconds(2 * len(HELLO) / RATE, within=0.3), [])


def with_sizes(content, size):
    return (
        b"RIFF"
        + (size + 36).to_bytes(4, "little")
        + content[8:40]
        + size.to_bytes(4, "little")
        + content[44:]
    )


@pytest.mark.parametrize("size", [10**8, 10**9, 2 * 10**9, 2**30 - 1, 0x7F00_0000, 0x7FFF_F000, 0])
def test_streamed_wavs_are_whole_alone_and_joined(hear, size):
    for times in (1, 2):
        heard, warnings = hear(with_sizes(HELLO_FILE.read_bytes(), size) * times)
        np.testing.assert_array_equal(heard, np.tile(HELLO, times))
        assert warnings == []


def test_a_long_wav_that_was_cut_is_still_called_truncated(hear):
    assert "truncated" in hear(with_sizes(HELLO_FILE.read_bytes(), 7200 * 32_000))[1][0]


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("mp4", "aac")])
def test_a_joined_recording_that_is_cut_or_of_another_kind_is_not_lost_silently(hear, container, codec):
    first = mux([HELLO], container, codec)
    assert "damaged" in hear(first + first[: len(first) // 2])[1][0]
    for other in (("ogg", "libopus"), ("mp3", "libmp3lame"), ("adts", "aac"), ("mpegts", "aac")):
        assert len(hear(first + mux([HELLO], *other))[0]) == seconds(2 * len(HELLO) / RATE)


@pytest.mark.parametrize("tags", [TAG, TAG * 2, TAG + bytes(300)], ids=["one", "two", "padded"])
@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("flac", "flac"), ("ogg", "libopus")],
)
def test_tags_before_a_file_change_nothing(hear, tags, container, codec):
    content = mux([SECOND], container, codec)
    heard, warnings = hear(tags + content)
    np.testing.assert_array_equal(heard, hear(content)[0])
    assert warnings == []


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_the_default_track_is_read_unless_another_is_chosen(hear, container):
    content = mux([0 * SECOND, SECOND], container, "aac", default=1)
    heard, (warning,) = hear(content)
    assert heard.std() > 0.01 and "2 audio tracks, and track 2 was read" in warning
    heard, warnings = hear(content, track=1)
    assert (heard.std(), warnings) == (0, [])
    with pytest.raises(PrivsdkError, match="has 2 audio tracks, so there is no track 3"):
        hear(content, track=3)


def test_a_channel_gives_the_vectors_of_that_person_alone(extract, extractor, tmp_path):
    both = np.stack([HELLO[::-1], HELLO], axis=1)
    path, alone = encode(tmp_path / "in" / "a.wav", both), extractor.extract(HELLO_FILE).vectors
    assert extract("in", "-o", "out", "--channel", 2, "--track", 1).status == 0
    stored = read_features("out/a.npz")
    for features in (stored, extractor.extract(path, channel=2), extractor.extract(both, RATE, channel=2)):
        np.testing.assert_array_equal(features.vectors, alone)
    assert (stored.meta.settings.track, stored.meta.settings.channel) == (1, 2)
    assert "1 already done" in extract("in", "-o", "out", "--channel", 2, "--track", 1).out
    assert extract("in", "-o", "out", "--channel", 1).refused("--channel 2", "--channel 1")
    assert extract(path, "--channel", 3).refused("has 2 channels, so there is no channel 3")


def test_without_a_choice_the_stored_settings_name_none(extract):
    extract(HELLO_FILE)
    with np.load("hello.npz") as file:
        assert json.loads(str(file["meta"]))["settings"] == {"vad": "auto"}


@pytest.mark.parametrize("choice", [{"track": 0}, {"channel": -1}, {"channel": "left"}, {"channel": 1.5}])
def test_tracks_and_channels_count_from_one(extractor, choice):
    with pytest.raises(PrivsdkError, match="counting from 1"):
        extractor.extract(HELLO_FILE, **choice)


def test_an_unfinished_mp4_is_named_as_such(hear):
    with pytest.raises(PrivsdkError, match="MP4 index is missing"):
        hear(mux([SECOND], "mp4", "aac")[:2000])


def test_the_advice_on_a_shared_output_works(extract, tmp_path):
    for name in ("in/a/x.wav", "in/b/x.wav", "same/x.wav", "same/x.mp4"):
        encode(tmp_path / name, SECOND)
    assert extract("in/a", "in/b").refused("parent folder") and extract("in").status == 0
    assert extract("same").refused("only the files that you want") and extract("same/x.mp4").status == 0


def test_each_kind_of_ignored_file_is_named(extract, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/call.ts").write_bytes(mux([SECOND], "mpegts", "aac"))
    for name in ("a.txt", "b.txt", "c.pdf"):
        (tmp_path / "in" / name).write_text("not a recording")
    out = extract("in").out
    assert all(words in out for words in ("1 written", "Ignored 3 files", "a.txt", "c.pdf"))


@pytest.mark.parametrize("command", [["extract", "-o", "out"], ["measure", "-o", "out.csv"]])
def test_a_recording_in_a_folder_that_cannot_be_read_is_a_failure(privsdk, tmp_path, command):
    unfinished = mux([SECOND], "mov", "aac")[:2000]
    broken = {"a.MOV": unfinished, "no suffix": unfinished, "b.mkv": b"", "c.ds2": b"\3ds2" + bytes(999)}
    broken |= {"d.gsm": b"\xd8\x20" * 999, "e.pcm": (HELLO * 32767).astype("<i2").tobytes()}
    photograph = b"\0\0\0\x10ftypheic\0\0\0\0"
    encode(tmp_path / "in/good.wav", SECOND)
    for name, content in (broken | {"f.heic": photograph}).items():
        (tmp_path / "in" / name).write_bytes(content)
    result = privsdk(*command, "in")
    assert (result.status, "6 failed" in result.out, "Ignored 1 file" in result.out) == (1, True, True)
    assert all(f"error: in/{name}: " in result.err for name in broken)
    assert result.err.count("it has no header") == 2
