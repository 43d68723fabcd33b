from typing import get_args

import numpy as np
import pytest
import torch

from privsdk._core.errors import PrivsdkError
from privsdk_export.data.augment import augment
from privsdk_export.data.degrade import add_noise, through_codec
from privsdk_export.nets.front_ends import FRONT_ENDS, Filterbank
from privsdk_export.nets.harmonicity import Harmonicity
from privsdk_export.settings.architecture import Architecture
from privsdk_export.training.onnx_export import require_parity, to_onnx

FITS, PITCH, PITCH_STEP, LEVEL_STEP = slice(4, 8), 12, 13, 45


def buzz(pitch_hz, breath=0.0, length=3200):
    harmonics = torch.arange(1, 7000 // pitch_hz)[:, None]
    wave = (torch.cos(2 * torch.pi * pitch_hz * harmonics * torch.arange(length) / 16_000) / harmonics).sum(0)
    return 0.1 * (wave / wave.std() + breath * torch.randn(length))[None]


@pytest.mark.parametrize("name", get_args(Architecture.model_fields["front_end"].annotation))
def test_level_and_offset_do_not_change_the_features(name):
    front_end, window = FRONT_ENDS[name](), buzz(140, breath=0.2)
    assert front_end(window).shape == (1, front_end.channels, 1, front_end.frames)
    torch.testing.assert_close(front_end(0.01 * window + 0.001), front_end(window), atol=1e-3, rtol=0)
    assert front_end(torch.zeros(1, 3200)).isfinite().all()


def test_the_filterbank_agrees_with_a_fast_fourier_transform():
    front_end, window = Filterbank(), buzz(140, breath=0.2)
    standard = (window - window.mean()) / window.std(correction=0)
    spectra = torch.fft.rfft(standard.unfold(1, 320, 160) * torch.hann_window(320))[..., :160]
    expected = torch.log((spectra.abs() ** 2 / 120 + 1e-4) @ front_end.mel_bands(40, 40, 7600))
    torch.testing.assert_close(front_end(window)[0, :, 0].T, expected[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize("pitch_hz", [90, 125, 200, 320])
def test_harmonicity_follows_pitch_and_breathiness(pitch_hz):
    clean, breathy = (Harmonicity()(buzz(pitch_hz, breath)).mean(dim=3).flatten() for breath in (0.03, 0.6))
    assert 8000 / 48 * float(clean[PITCH].exp()) == pytest.approx(pitch_hz, rel=0.04)
    assert (clean[FITS][1:] > breathy[FITS][1:] + 0.2).all()


def test_harmonicity_keeps_an_unsteady_pitch_and_level():
    steady = buzz(150, 0.03)
    wobbling = torch.cat([buzz(pitch, 0.03, length=640) for pitch in (150, 156, 148, 155, 149)], dim=1)
    trembling = steady * (1 + 0.5 * torch.sin(2 * torch.pi * 30 * torch.arange(3200) / 16_000))
    usual, *unsteady = Harmonicity()(torch.cat([steady, wobbling, trembling])).mean(dim=(2, 3))
    assert unsteady[0][PITCH_STEP] > usual[PITCH_STEP] + 1
    assert unsteady[1][LEVEL_STEP] > usual[LEVEL_STEP] + 0.3


@pytest.mark.parametrize(("amplitude", "decibels"), [(1, -3), (0.01, -43), (0, -130)])
def test_levels_are_in_decibels_below_full_scale(amplitude, decibels):
    tone = amplitude * torch.sin(2 * torch.pi * 1000 * torch.arange(3200) / 16_000)
    assert Harmonicity().with_levels(tone[None] + 0.1)[1][0].tolist() == pytest.approx(
        [decibels] * 5, abs=0.1
    )


@pytest.mark.parametrize("name", FRONT_ENDS)
def test_the_exported_graph_is_small_and_a_mismatch_is_refused(name):
    front_end, windows = FRONT_ENDS[name](), torch.cat([buzz(pitch, 0.2) for pitch in (100, 170, 230)])
    graph = to_onnx(front_end, windows[:2], "samples", {"features": True})
    assert len(graph) < 30_000
    require_parity(graph, windows, "samples", front_end(windows))
    with pytest.raises(PrivsdkError, match="differ by"):
        require_parity(graph, windows, "samples", front_end(windows) + 2e-4)


@pytest.mark.parametrize("codec", ["opus", "aac"])
def test_a_codec_changes_audio_without_shifting_it(codec):
    samples = buzz(140, breath=0.1, length=16_000)[0].numpy() * np.hanning(16_000)
    decoded = through_codec(samples, codec)
    assert 0.9 < np.corrcoef(samples, decoded)[0, 1] < 0.9999


def test_noise_is_added_at_the_stated_ratio():
    samples = buzz(140)[0].numpy()
    added = add_noise(samples, np.random.default_rng(0).normal(size=999), snr_db=20) - samples
    assert np.mean(samples**2) / np.mean(added**2) == pytest.approx(100, rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_an_altered_copy_depends_only_on_its_seed(seed):
    samples = buzz(140, length=16_000)[0].numpy()
    first, again, other = (
        augment(samples, [], np.random.default_rng(key))[1] for key in (seed, seed, seed + 99)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert 0.1 < np.abs(first).max() <= 1
