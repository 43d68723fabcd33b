"""Whatever a caller's loader gave them, each way in gives the result or a PrivsdkError."""

import io
import tracemalloc

import numpy as np
import pytest

from privsdk import Baseline, Extractor, Features, MeasureStream, PrivsdkError, Voice, measure, read_features

from ..people import ENROLMENT
from ..sounds import HELLO, HELLO_FILE, RATE, encode, noise

INT16 = np.round(ENROLMENT * 2**15).astype(np.int16)


class NeedsDetaching:
    def __array__(self, *arguments, **options):
        raise RuntimeError("detach it\nfirst")

    def __iter__(self):
        return iter([self])


def streamed(stream, samples):
    stream.push(samples)
    return stream.flush()


@pytest.fixture(params=["extract", "stream", "measure", "measure stream", "enrol"])
def take(request, extractor):
    return {
        "extract": extractor.extract,
        "stream": lambda samples, rate: streamed(extractor.stream(rate), samples),
        "measure": measure,
        "measure stream": lambda samples, rate: streamed(MeasureStream(rate), samples),
        "enrol": Voice.enrol,
    }[request.param]


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (INT16.astype(np.int32), RATE, "only 16-bit values"),
        (INT16[: 2 * RATE].astype(">i4"), RATE, "only 16-bit values"),
        (np.stack([INT16, INT16], axis=1).astype(np.int32), RATE, "only 16-bit values"),
        (INT16 / 2**15 / 2**15, RATE, "only 16-bit values"),
        ((HELLO, RATE), RATE, "pair|shape"),
        ((RATE, HELLO), RATE, "pair"),
        (NeedsDetaching(), RATE, "detach it first"),
        ([[0.0, 0.1], [0.0], 0.0], RATE, "not an array|shape"),
        (io.BytesIO(bytes(99)), RATE, "type BytesIO|type bytes"),
        (None, RATE, "shape"),
        *(
            (HELLO, rate, "whole number")
            for rate in ("16000", b"16000", [RATE], np.full(2, RATE), np.nan, 1j)
        ),
    ],
    ids=range(16),
)
def test_odd_samples_are_refused_by_name(take, samples, rate, message):
    with pytest.raises(PrivsdkError, match=message):
        take(samples, rate)


def test_a_stream_of_widened_samples_is_refused_though_it_never_ends(extractor):
    stream = extractor.stream(RATE)
    with pytest.raises(PrivsdkError, match="only 16-bit values"):
        for chunk in np.array_split(INT16[: 11 * RATE].astype(np.int32), 100):
            stream.push(chunk)


def test_true_32_bit_samples_may_begin_faintly_or_be_silent(extractor):
    samples = np.concatenate([noise(2, 1e-6), HELLO])
    stream, whole = extractor.stream(RATE), (samples.astype(float) * 2**31).astype(np.int32)
    heard = Features.join([*map(stream.push, np.array_split(whole, 50)), stream.flush()])
    np.testing.assert_array_equal(heard.starts, extractor.extract(samples, RATE).starts)
    assert extractor.extract(np.zeros(RATE, np.int32), RATE).meta.reason == "no signal"
    muted_24_bits = np.random.default_rng(0).integers(-3, 4, 11 * RATE, np.int32) * 256
    assert extractor.extract(muted_24_bits, RATE).meta.reason == "no speech"


def test_other_faint_samples_get_a_warning(extractor):
    assert "-90 dB" in extractor.extract(noise(11, 1e-6), RATE).meta.warnings[0]


def test_a_file_of_widened_samples_is_refused_too(extractor, tmp_path):
    with pytest.raises(PrivsdkError, match=r"a\.wav: .*only 16-bit values"):
        extractor.extract(encode(tmp_path / "a.wav", HELLO / 2**16, codec="pcm_s32le"))


@pytest.mark.parametrize("rate", [16_000.0, np.int32(RATE), np.array(RATE)])
def test_a_rate_may_be_any_whole_number(extractor, rate):
    assert extractor.extract(HELLO, rate).meta == extractor.extract(HELLO, RATE).meta


@pytest.mark.parametrize(
    "call", [Extractor, read_features, Voice.load, Baseline.load, Baseline().save, measure]
)
@pytest.mark.parametrize("path", [None, 3, "a\0.npz", bytes(HELLO_FILE)])
def test_what_is_no_path_is_refused(call, path):
    with pytest.raises(PrivsdkError):
        call(path)


def test_only_features_are_assessed_or_joined(extractor):
    for call, given in ((extractor.assess, "a.npz"), (Features.join, []), (Features.join, [HELLO])):
        with pytest.raises(PrivsdkError, match="Features"):
            call(given)


@pytest.mark.parametrize("call", [measure, Extractor().extract], ids=["measure", "extract"])
def test_an_array_is_not_copied_whole(call):
    def peak_bytes(seconds):
        samples = np.zeros(seconds * RATE, np.int16)
        tracemalloc.start()
        call(samples, RATE)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    # As floats, the longer one has 7.7 MB more.
    assert peak_bytes(240) - peak_bytes(120) < 2_000_000
