import pytest
import torch
from sklearn.linear_model import LogisticRegression

from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.sealed import Sealed
from privsdk_export.recipe import Architecture, Sealing
from privsdk_export.sealing.erasure import fit_eraser
from privsdk_export.sealing.groups import Groups
from privsdk_export.sealing.seal import between_group_variance


def linear_accuracy(values, labels):
    return LogisticRegression().fit(values, labels).score(values, labels)


@pytest.mark.parametrize("seed", range(5))
def test_erasure_hides_a_planted_concept_and_spares_another(seed):
    torch.manual_seed(seed)
    secret, health = (torch.rand(2, 2000) < 0.5).float()
    values = torch.cat([torch.randn(2000, 6), 4 * secret[:, None], 4 * health[:, None]], dim=1)
    values = (values + torch.randn(2000, 8)) @ torch.randn(8, 12)
    eraser = fit_eraser(values, secret[:, None])
    erased = (values - eraser.mean) @ eraser.keep
    assert linear_accuracy(values, secret) > 0.95
    assert linear_accuracy(erased, secret) < 0.54
    assert linear_accuracy(erased, health) > 0.95


@pytest.mark.parametrize("between", [0.0, 0.25, 1.0])
def test_the_speaker_penalty_sees_only_the_variation_between_speakers(between):
    groups = Groups(torch.empty(0), torch.randint(3, 12, (20_000,)), [])
    codes = groups.spread(between**0.5 * torch.randn(20_000, 1))
    assert float(between_group_variance(codes + 2 * torch.randn_like(codes), groups)) == pytest.approx(
        between, abs=0.05
    )


@pytest.mark.parametrize(("rank", "levels"), [(1, 2), (3, 4), (8, 5)])
@torch.no_grad()
def test_nothing_passes_but_k_values_of_a_few_levels(rank, levels):
    sealed = Sealed(Extractor(Architecture()), Sealing(rank=rank, levels=levels)).eval()
    features = torch.randn(300, 40, 1, 19) * torch.logspace(-1, 4, 300)[:, None, None, None]
    assert torch.linalg.matrix_rank(sealed(features)) == rank
    assert len(sealed.code(features).unique()) == levels
    assert sealed.code(features).abs().max() < 1


@pytest.mark.parametrize("reads_nodes", [True, False])
@torch.no_grad()
def test_the_pruned_layers_matter_only_if_the_recipe_reads_them(reads_nodes):
    sealed = Sealed(Extractor(Architecture()), Sealing(levels=64, reads_nodes=reads_nodes)).eval()
    features = torch.randn(50, 40, 1, 19)
    before = sealed(features)
    sealed.extractor.stem[0].weight.mul_(100)
    assert torch.equal(sealed(features), before) != reads_nodes
