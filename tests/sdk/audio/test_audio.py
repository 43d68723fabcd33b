import os
import re

import av
import numpy as np
import pytest

from privsdk import PrivsdkError
from privsdk._audio.file import read_audio

from ..sounds import HELLO, HELLO_FILE, RATE, encode, hello_at

SECONDS = len(HELLO) / RATE


def spectrum_match(samples):
    """Correlate the spectrum below 3.2 kHz with the example's. Unlike the waveform, it survives a delay."""
    signals = (samples, HELLO)
    bands = [
        np.abs(np.fft.rfft(signal, 100_000))[:20_000].reshape(200, -1).mean(axis=1) for signal in signals
    ]
    return np.corrcoef(bands)[0, 1]


@pytest.mark.parametrize(
    ("container", "codec", "rate", "channels"),
    [
        ("wav", "pcm_u8", 11_025, 1),
        ("wav", "pcm_mulaw", 8_000, 1),
        ("wav", "pcm_s16le", 16_000, 16),
        ("wav", "pcm_s24le", 192_000, 2),
        ("wav", "pcm_s32le", 32_000, 1),
        ("wav", "pcm_s64le", 16_000, 1),
        ("wav", "pcm_f32le", 44_100, 1),
        ("wav", "pcm_f64le", 22_050, 2),
        ("flac", "flac", 96_000, 2),
        ("mp3", "libmp3lame", 44_100, 2),
        ("ipod", "aac", 44_100, 1),
        ("ipod", "aac", 16_000, 8),
        ("adts", "aac", 16_000, 1),
        ("3gp", "aac", 8_000, 1),
        ("webm", "libopus", 48_000, 1),
        ("ogg", "libopus", 16_000, 2),
    ],
)
def test_a_format_is_read_whole_under_the_wrong_suffix(tmp_path, extractor, container, codec, rate, channels):
    samples = np.tile(hello_at(rate)[:, None], channels)
    path = encode(tmp_path / ("a.mp3" if container == "wav" else "a.wav"), samples, rate, container, codec)
    heard = read_audio(path)
    assert len(heard) / RATE == pytest.approx(SECONDS, abs=0.15)
    assert heard.std() == pytest.approx(HELLO.std(), rel=0.15)
    assert spectrum_match(heard) > 0.9
    assert extractor.extract(path).meta.warnings == ()


def test_the_lab_hears_exactly_what_extract_hears(tmp_path, extractor):
    path = encode(tmp_path / "a.mp3", np.tile(hello_at(44_100)[:, None], 2), 44_100, "mp3", "libmp3lame")
    from_samples = extractor.extract(read_audio(path), RATE)
    assert len(from_samples.vectors) > 15
    np.testing.assert_array_equal(extractor.extract(path).vectors, from_samples.vectors)


@pytest.mark.parametrize(
    ("riff_bytes", "data_bytes"), [(0, 0), (36, 0), (32_036, 32_000), (2**32 - 1, 2**32 - 1)]
)
def test_a_wav_whose_recorder_never_finished_the_header_is_whole(tmp_path, extractor, riff_bytes, data_bytes):
    content = bytearray(HELLO_FILE.read_bytes())
    content[4:8], content[40:44] = riff_bytes.to_bytes(4, "little"), data_bytes.to_bytes(4, "little")
    (path := tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(read_audio(path), HELLO)
    assert extractor.extract(path).meta.warnings == ()


@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_s16le"), ("flac", "flac"), ("ipod", "aac"), ("matroska", "pcm_s16le")],
)
def test_a_tag_that_is_not_utf8_stops_no_file(tmp_path, container, codec):
    content = encode(tmp_path / "a", HELLO, RATE, container, codec, title="Zoe Bronte").read_bytes()
    assert b"Zoe Bronte" in content
    (tmp_path / "b").write_bytes(content.replace(b"Zoe Bronte", "Zoë Brontë".encode("latin-1")))
    np.testing.assert_array_equal(read_audio(tmp_path / "b"), read_audio(tmp_path / "a"))


def test_a_tag_after_a_wav_is_not_heard(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(HELLO_FILE.read_bytes() + b"ID3" + bytes(5000))
    np.testing.assert_array_equal(read_audio(path), HELLO)


def mp3_without_header(path, samples, rate, bit_rate):
    with av.open(
        str(path), "w", "mp3", container_options={"write_xing": "0", "id3v2_version": "0"}
    ) as output:
        track = output.add_stream("libmp3lame", rate=rate, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None].copy(), format="flt", layout="mono")
        frame.sample_rate = rate
        output.mux([*track.encode(frame), *track.encode(None)])
    return path.read_bytes()


@pytest.mark.parametrize("parts", [[(RATE, 128_000), (RATE, 16_000)], [(RATE, 16_000), (44_100, 128_000)]])
def test_an_mp3_of_varying_rate_without_a_length_is_whole(tmp_path, extractor, parts):
    path = tmp_path / "a.mp3"
    path.write_bytes(b"".join([mp3_without_header(path, hello_at(rate), rate, bits) for rate, bits in parts]))
    meta = extractor.extract(path).meta
    assert meta.seconds_heard == pytest.approx(2 * SECONDS, abs=0.3)
    assert meta.warnings == ()


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("wav", "pcm_s16le", {}),
        ("flac", "flac", {}),
        ("mp3", "libmp3lame", {}),
        ("ipod", "aac", {"movflags": "faststart"}),
        ("webm", "libopus", {}),
    ],
)
def test_a_truncated_file_is_read_with_a_warning(tmp_path, extractor, container, codec, options):
    path = encode(tmp_path / "a", HELLO, RATE, container, codec, **options)
    os.truncate(path, path.stat().st_size // 2)
    meta = extractor.extract(path).meta
    assert meta.windows > 5
    assert re.search(r"truncated.* of the 5\.[34] s it declares", meta.warnings[0])


def test_damage_in_the_middle_is_reported_and_later_times_hold(tmp_path, extractor):
    path = encode(tmp_path / "a.m4a", HELLO, RATE, "ipod", "aac")
    whole = read_audio(path)
    content = bytearray(path.read_bytes())
    content[10_000:14_000] = b"\xff" * 4000
    path.write_bytes(content)
    assert len(read_audio(path)) == len(whole)
    assert "damaged" in extractor.extract(path).meta.warnings[0]


@pytest.mark.parametrize("gains", [(1, -1), (0, 1), (1, 0), (1, -0.9), (0, 1, -1, 0, 1, -1, 0, 0)])
def test_channels_do_not_cancel_or_hide_the_speech(tmp_path, gains):
    heard = read_audio(encode(tmp_path / "a.wav", HELLO[:, None] * gains))
    assert heard.std() > 0.45 * HELLO.std()
    assert abs(np.corrcoef(heard, HELLO)[0, 1]) > 0.999


def test_two_speakers_on_two_channels_are_both_heard(tmp_path):
    heard = read_audio(encode(tmp_path / "a.wav", np.stack([HELLO, HELLO[::-1]], axis=1)))
    np.testing.assert_allclose(heard, (HELLO + HELLO[::-1]) / 2, atol=1e-4)


def test_a_playlist_is_not_followed(tmp_path):
    encode(tmp_path / "a.wav", HELLO)
    (playlist := tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(PrivsdkError, match="no audio"):
        read_audio(playlist)


@pytest.mark.parametrize("rate", [4_000, 384_000])
def test_a_rate_past_the_limits_is_refused(tmp_path, rate):
    with pytest.raises(PrivsdkError, match=f"a.wav: a sample rate of {rate} Hz"):
        read_audio(encode(tmp_path / "a.wav", HELLO, rate))


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_f32le"), ("ipod", "aac"), ("ogg", "libopus")])
def test_random_damage_gives_audio_or_one_line(tmp_path, container, codec):
    path = encode(tmp_path / "a", HELLO[:RATE], RATE, container, codec)
    whole, rng = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for reach in [100, 1000, len(whole)] * 10:
        content = whole.copy()
        content[rng.integers(reach, size=4)] = rng.integers(256, size=4)
        path.write_bytes(content.tobytes())
        try:
            assert np.isfinite(read_audio(path)).all()
        except PrivsdkError as error:
            assert str(error).startswith(str(path))
