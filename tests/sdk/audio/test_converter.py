import numpy as np
import pytest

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
