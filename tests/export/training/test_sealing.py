from pathlib import Path

import pytest
import torch
from sklearn.linear_model import LogisticRegression

from privsdk._tables import Recording
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.sealed import Sealed, chirp_cosines
from privsdk_export.settings.recipe import Architecture, Corpus
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.catalogue import Entry
from privsdk_export.training.sealing.concepts import sex_traces
from privsdk_export.training.sealing.erasure import guarded_directions
from privsdk_export.training.sealing.groups import Groups
from privsdk_export.training.sealing.seal import fit_projection, identity_penalty

COUNT = 2000
CORPUS = Corpus(name="clinic", manifest=Path("manifest.csv"), tasks=["health"])


def people(means, ill=None, **columns):
    ill = torch.zeros(COUNT) if ill is None else ill
    rows = [{name: values[index] for name, values in columns.items()} for index in range(COUNT)]
    entries = [
        Entry("clinic", Recording(path=Path("a.wav"), **row), "train", CORPUS, bool(label))
        for row, label in zip(rows, ill, strict=True)
    ]
    return Groups(means.double(), torch.full((COUNT,), 1 / COUNT, dtype=torch.float64), entries)


def fit(patients, penalty=0, rank=1):
    width = len(patients.centre)
    ridge, nothing = 1e-3 * torch.eye(width).double(), torch.zeros(width, 1).double()
    return fit_projection(patients, ridge + penalty, nothing, patients.covariance, rank)


def linear_accuracy(values, labels):
    return LogisticRegression().fit(values, labels).score(values, labels)


@pytest.mark.parametrize("seed", range(5))
def test_erasure_hides_sex_and_spares_health(seed):
    torch.manual_seed(seed)
    female, ill = (torch.rand(2, COUNT) < 0.5).float()
    values = torch.cat([torch.randn(COUNT, 6), 4 * female[:, None], 4 * ill[:, None]], dim=1)
    values = (values + torch.randn(COUNT, 8)) @ torch.randn(8, 12)
    groups = people(values, ill, sex=["f" if one else "m" for one in female])
    erased = groups.means @ guarded_directions(sex_traces(groups))
    assert linear_accuracy(values, female) > 0.95
    assert linear_accuracy(erased, female) < 0.55
    assert linear_accuracy(erased, ill) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_value_that_only_follows_age_is_used_unless_the_ages_are_known(seed):
    torch.manual_seed(seed)
    ill = (torch.rand(COUNT) < 0.5).float()
    ages = 20 + 25 * ill + 30 * torch.rand(COUNT)
    values = torch.column_stack([ill, ages / 10]) + torch.randn(COUNT, 2)
    # A few manifests' cells are empty, as in real ones.
    known = [None if index % 100 == 0 else age for index, age in enumerate(ages.tolist())]
    fooled, adjusted = fit(people(values, ill)), fit(people(values, ill, age=known))
    assert fooled[1] > 0.8 * fooled[0]
    assert adjusted[1].abs() < 0.2 * adjusted[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_speaker_penalty_prefers_the_sign_that_healthy_speakers_share(seed):
    torch.manual_seed(seed)
    ill = (torch.rand(COUNT) < 0.5).float()
    patients = people(ill[:, None] + torch.randn(COUNT, 2), ill)
    voices = people(torch.randn(COUNT, 2) * torch.tensor([0.1, 1]))
    free, private = (
        fit(patients, identity_penalty(patients, [voices], Sealing(speaker_penalty=weight)))
        for weight in (0, 30)
    )
    assert free[1] > 0.6 * free[0]
    assert private[1].abs() < 0.1 * private[0]


def test_the_corpus_penalty_drops_a_sign_that_calls_all_strangers_ill():
    torch.manual_seed(0)
    ill = (torch.rand(COUNT) < 0.5).float()
    patients = people(ill[:, None] + torch.randn(COUNT, 2), ill)
    voices = people(torch.randn(COUNT, 2) + torch.tensor([0, 5]))
    weights = fit(patients, identity_penalty(patients, [voices], Sealing(speaker_penalty=0)))
    assert weights[1].abs() < 0.05 * weights[0]


def test_a_single_value_has_a_covariance_matrix():
    assert people(torch.randn(COUNT, 1)).covariance.shape == (1, 1)


def test_further_values_repeat_nothing_of_the_first():
    torch.manual_seed(0)
    ill = (torch.rand(COUNT) < 0.5).float()
    patients = people((ill[:, None] + torch.randn(COUNT, 8)) @ torch.randn(8, 8), ill)
    weights = fit(patients, torch.diag(torch.arange(8.0)), rank=3)
    torch.testing.assert_close(weights.T @ patients.covariance @ weights, torch.eye(3).double())


@pytest.mark.parametrize(("rank", "levels"), [(1, 2), (3, 4), (8, 5)])
@torch.no_grad()
def test_nothing_passes_but_k_values_of_a_few_levels(rank, levels):
    sealed = Sealed(Extractor(Architecture()), Sealing(rank=rank, levels=levels)).eval()
    features = torch.randn(300, 40, 1, 19) * torch.logspace(-1, 4, 300)[:, None, None, None]
    assert torch.linalg.matrix_rank(sealed(features)) == rank
    assert len(sealed.code(features).unique()) == levels
    assert sealed.code(features).abs().max() < 1


@torch.no_grad()
def test_the_code_comes_from_the_pruned_layers_alone():
    sealed = Sealed(Extractor(Architecture()), Sealing(levels=64)).eval()
    features = torch.randn(50, 40, 1, 19) * torch.logspace(0, 4, 50)[:, None, None, None]
    assert len(sealed.code(features).unique()) > 5
    sealed.extractor.stem[0].weight.zero_()
    assert len(sealed.code(features).unique()) == 1


@pytest.mark.parametrize("pitch_hz", [90, 260])
def test_the_dither_of_a_real_window_is_the_noise_that_calibration_draws(pitch_hz):
    times = (torch.arange(3200) + 3040 * torch.arange(400)[:, None]) / 16_000
    # A real pitch wanders by a percent or so. A perfectly steady one would leave a small bias.
    pitches = pitch_hz * (1 + 0.01 * torch.randn(400, 1))
    voice = sum(torch.sin(2 * torch.pi * pitches * harmonic * times) for harmonic in range(1, 6))
    noise = chirp_cosines(voice, torch.arange(640.0), 1)
    assert (float(noise.mean()), float(noise.var())) == pytest.approx((0, 0.5), abs=0.1)
    torch.testing.assert_close(
        chirp_cosines(0.01 * voice + 0.1, torch.arange(640.0), 1), noise, atol=0.01, rtol=0
    )
