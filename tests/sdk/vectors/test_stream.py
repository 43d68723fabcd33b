from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import privsdk
from privsdk import Extractor, Features, PrivsdkError
from privsdk._audio.detector import speech_starts
from privsdk._core.card import Detector
from privsdk._core.windows import cut_windows

from ..sounds import HELLO, HELLO_FILE, RATE, hello_at, noise
from ..tiny_model import write_model


def in_chunks(extractor, samples, rate, cuts):
    stream = extractor.stream(rate)
    return Features.join([*map(stream.push, np.split(samples, sorted(cuts))), stream.flush()])


def assert_same(first, second):
    assert len(first.vectors) > 0
    np.testing.assert_array_equal(first.vectors, second.vectors)
    np.testing.assert_array_equal(first.starts, second.starts)
    assert first.meta == second.meta


def test_the_public_names():
    assert privsdk.__all__ == [
        "Assessment",
        "Baseline",
        "Change",
        "Contours",
        "Extractor",
        "Features",
        "MeasureStream",
        "PrivsdkError",
        "Session",
        "Stream",
        "Trend",
        "Voice",
        "measure",
        "read_features",
        "tabulate",
    ]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rate=st.sampled_from([8_000, 16_000, 22_050, 44_100, 48_000]),
    gains=st.sampled_from([[1], [1, -0.7], [0, 0.5, 1]]),
    shares=st.lists(st.floats(0, 1), max_size=40),
)
def test_the_chunk_size_never_changes_the_result(extractor, rate, gains, shares):
    samples = hello_at(rate)[:, None] * np.float32(gains)
    cuts = [int(share * len(samples)) for share in shares]
    assert_same(in_chunks(extractor, samples, rate, cuts), extractor.extract(samples, rate))


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_one_sample_at_a_time(extractor, rate):
    samples = hello_at(rate)[: rate * 2 // 5]
    assert_same(in_chunks(extractor, samples, rate, range(len(samples))), extractor.extract(samples, rate))


def test_resampling_in_chunks_does_not_click(tiny):
    samples = hello_at(48_000)
    features = in_chunks(Extractor(tiny, vad="off"), samples, 48_000, range(0, len(samples), 480))
    expected = cut_windows(soxr.resample(samples, 48_000, RATE))[:, :896]
    np.testing.assert_allclose(features.vectors, expected, atol=1e-6)


def test_vectors_belong_to_the_windows_that_the_lab_would_choose(extractor):
    features, offsets = extractor.extract(HELLO_FILE), speech_starts(HELLO, Detector())
    np.testing.assert_array_equal(features.starts, offsets / RATE)
    np.testing.assert_array_equal(features.vectors, [HELLO[offset : offset + 896] for offset in offsets])
    assert (features.vectors.dtype, features.starts.dtype) == (np.float32, np.float64)


def test_a_window_arrives_with_its_last_sample_and_a_partial_one_is_dropped(tiny):
    stream = Extractor(tiny, vad="off").stream(RATE)
    starts = [stream.push(HELLO[:size]).starts.tolist() for size in (3199, 1, 3039, 1, 3039)]
    assert starts == [[], [0], [], [0.19], []]
    assert stream.flush().vectors.shape == (0, 896)


def test_a_caller_may_reuse_its_buffer(extractor):
    stream, buffer, parts = extractor.stream(RATE), np.empty(1000, np.float32), []
    for chunk in HELLO[:80_000].reshape(-1, 1000):
        buffer[:] = chunk
        parts.append(stream.push(buffer))
    assert_same(Features.join([*parts, stream.flush()]), extractor.extract(HELLO[:80_000], RATE))


def test_recordings_do_not_share_state_even_across_threads(extractor):
    alone = extractor.extract(HELLO / 100, RATE)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda gain: extractor.extract(HELLO / gain, RATE), [1, 100] * 3))
    for quiet in results[1::2]:
        assert_same(quiet, alone)


@pytest.mark.parametrize(("dtype", "scale"), [("<i2", 2**15), (">i2", 2**15), ("i4", 2**31), ("f8", 1)])
def test_sample_types_are_scaled(extractor, dtype, scale):
    assert_same(extractor.extract((HELLO * scale).astype(dtype), RATE), extractor.extract(HELLO, RATE))


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (HELLO * 32768, RATE, "integers stored as floats"),
        (np.append(HELLO, np.nan), RATE, "NaN"),
        (np.append(HELLO, -np.inf), RATE, "infinite"),
        (np.stack([HELLO, HELLO]), RATE, r"\[frames, channels\]"),
        (HELLO.tobytes(), RATE, "type bytes"),
        ([1, 2, 3], RATE, "type int64"),
        (HELLO, None, "give sample_rate"),
        (HELLO, 16, "sample rate of 16 Hz"),
        (HELLO, 16_000.5, "whole number"),
        (HELLO_FILE, 8_000, "its own sample rate"),
    ],
    ids=range(10),
)
def test_input_that_would_give_plausible_nonsense_is_refused(extractor, audio, rate, message):
    with pytest.raises(PrivsdkError, match=message):
        extractor.extract(audio, rate)


@pytest.mark.parametrize("bad", [np.full(10, np.nan), np.zeros((10, 2))])
def test_a_refused_chunk_leaves_the_stream_usable(extractor, bad):
    stream = extractor.stream(RATE)
    first = stream.push(HELLO[:10_000])
    with pytest.raises(PrivsdkError):
        stream.push(bad)
    assert_same(
        Features.join([first, stream.push(HELLO[10_000:]), stream.flush()]), extractor.extract(HELLO, RATE)
    )


def test_a_flushed_stream_takes_no_more(extractor):
    stream = extractor.stream(48_000)
    stream.flush()
    assert len(stream.flush().vectors) == 0
    with pytest.raises(PrivsdkError, match="flushed"):
        stream.push(HELLO)


def test_clipping_gets_a_warning(extractor):
    assert extractor.extract(HELLO / np.abs(HELLO).max(), RATE).meta.warnings == ()
    assert "clipped" in extractor.extract((HELLO * 8).clip(-1, 1), RATE).meta.warnings[0]


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.zeros(RATE), "no signal"),
        (np.full(RATE, 0.1), "no signal"),
        (noise(1, 0.001), "no speech"),
        (HELLO[:3199], "too short"),
        (HELLO[:0], "too short"),
    ],
)
def test_missing_data_has_a_reason(extractor, samples, reason):
    features = extractor.extract(samples, RATE)
    assert (features.vectors.shape, features.meta.reason) == ((0, 896), reason)


def test_the_learned_check_drops_windows_unless_detection_is_off(tmp_path, extractor):
    folder = write_model(tmp_path / "model", learned_threshold=0.35)
    peaks = cut_windows(HELLO).max(axis=1)
    detected = extractor.extract(HELLO_FILE)
    passes = peaks[np.rint(detected.starts / 0.19).astype(int)] >= 0.35
    assert 0 < passes.sum() < len(passes)
    checked = Extractor(folder).extract(HELLO_FILE)
    np.testing.assert_array_equal(checked.starts, detected.starts[passes])
    np.testing.assert_array_equal(checked.vectors, detected.vectors[passes])
    assert len(Extractor(folder, vad="off").extract(HELLO_FILE).vectors) == len(peaks)


def test_an_unknown_vad_setting_is_refused(tiny):
    with pytest.raises(PrivsdkError, match="auto"):
        Extractor(tiny, vad="on")
