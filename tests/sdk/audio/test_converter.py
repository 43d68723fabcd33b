import numpy as np
import pytest

from privsdk import PrivsdkError
from privsdk._audio.signal import Converter

RATE, BLOCK = 16_000, 3040


def converted(samples, chunk, rate=RATE, **options):
    converter = Converter(rate, "samples", **options)
    parts = [converter.push(samples[at : at + chunk]).copy() for at in range(0, len(samples), chunk)]
    return np.concatenate([*parts, converter.flush()]), converter


@pytest.mark.parametrize("chunk", [7, 1000, 10**6])
def test_louder_follows_one_channel_until_another_is_over_6_db_louder(chunk):
    noise = np.random.default_rng(0).normal(0, 0.05, (5 * BLOCK + 500, 2)).astype(np.float32)
    decibels = np.repeat([5, 7, 0, -5, -7, 7], BLOCK)[: len(noise)]
    noise[:, 1] *= 10 ** (decibels / 20)
    followed = np.repeat([0, 1, 1, 1, 0, 1], BLOCK)[: len(noise)]

    mono, _ = converted(noise, chunk, channels="louder")

    assert np.array_equal(mono, noise[np.arange(len(noise)), followed])


def test_louder_is_not_misled_by_a_dead_channel_with_an_offset():
    voice = np.random.default_rng(0).normal(0, 0.01, 2 * BLOCK).astype(np.float32)
    mono, _ = converted(np.column_stack([np.full_like(voice, 0.5), voice]), 999, channels="louder")
    assert np.array_equal(mono, voice)


@pytest.mark.parametrize("chunk", [13, 480, 10**6])
@pytest.mark.parametrize(("ceiling", "gain"), [(9, 0.2), (1, 1), (1, 0.3), (9, 1)])
def test_clipped_share_counts_the_original_samples(chunk, ceiling, gain):
    noise = np.random.default_rng(1).normal(0, 0.6, (30_000, 2))
    samples = (noise.clip(-ceiling, ceiling) * gain).astype(np.float32)
    at_extremes = np.isin(samples, [samples.min(), samples.max()]).mean()

    _, converter = converted(samples, chunk, rate=48_000)

    assert converter.clipped_share == max(at_extremes, np.mean(np.abs(samples) >= 0.999))


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((-1,), "f4"), ((-1, 1), "i2"), ((-1, 2), "f8"), ((-1, 3), ">f4")]
)
def test_gathering_changes_no_sample_though_the_caller_reuses_its_buffer(rate, shape, dtype):
    random = np.random.default_rng(2)
    samples = (random.normal(0, 3000 if dtype == "i2" else 0.1, 60_000)).astype(dtype).reshape(shape)
    converter, parts, buffer = Converter(rate, "samples", gather=5000), [], samples[:300].copy()
    for chunk in np.split(samples, np.minimum(np.cumsum(random.integers(300, size=600)), len(samples))):
        buffer[: len(chunk)] = chunk
        parts.append(converter.push(buffer[: len(chunk)]))
    assert converter.seconds == len(samples) / rate and sum(map(bool, map(len, parts))) < 20

    assert np.array_equal(np.concatenate([*parts, converter.flush()]), converted(samples, 10**6, rate)[0])


@pytest.mark.parametrize("bad", [[np.nan], [np.inf], [17], [[0, 0]]])
def test_a_bad_chunk_is_refused_at_once_and_loses_nothing_that_was_gathered(bad):
    converter, good = Converter(RATE, "samples", gather=5000), np.linspace(0, 1, 128, dtype=np.float32)
    parts = [converter.push(good), converter.push(good)]
    with pytest.raises(PrivsdkError):
        converter.push(np.repeat(np.array(bad, np.float32), 128, axis=0))
    assert np.array_equal(np.concatenate([*parts, converter.flush()]), np.tile(good, 2))
