from types import SimpleNamespace

import pytest
import torch

from privsdk_export.settings.recipe import Pretraining, Rating, read_recipe
from privsdk_export.training.batches import Batch
from privsdk_export.training.calibration import calibrate, fit_ratings
from privsdk_export.training.gradnorm import gradient_norms, rebalance
from privsdk_export.training.multitask import Multitask, rating_loss
from privsdk_export.training.pretrain import has_converged


@pytest.fixture
def net(recipes):
    return Multitask(read_recipe(recipes / "small.toml"), speakers=4, vocabulary=6)


@pytest.fixture
def batch():
    tokens = [torch.tensor([2, 3]), torch.tensor([4])]
    return Batch(torch.randn(20, 40, 1, 19), torch.arange(6.0)[:, None] % 2, torch.arange(4), [6, 4], tokens)


def test_gradient_norms_equal_those_of_one_backward_pass_for_each_task(net, batch):
    summary = net.extractor.summarise(batch.features)
    vectors = net.extractor.output(summary)
    losses = net.losses(vectors, batch)
    weight = net.extractor.output.weight
    expected = torch.stack(
        [torch.autograd.grad(loss, weight, retain_graph=True)[0].norm() for loss in losses]
    )
    (gradients,) = torch.autograd.grad(losses.sum(), vectors)
    torch.testing.assert_close(gradient_norms(summary, gradients, batch.sizes), expected)


def test_gradnorm_evens_out_the_tasks():
    norms, weights = torch.tensor([0.1, 1.0, 8.0]), torch.ones(3)
    for _ in range(500):
        weights = rebalance(weights, weights * norms, rate=0.02)
    assert (weights * norms).max() / (weights * norms).min() < 1.2
    assert float(weights.mean()) == pytest.approx(1)


@pytest.mark.parametrize("detach", [True, False])
def test_detached_adversaries_learn_without_moving_the_extractor(net, batch, detach):
    net.losses(net.extractor(batch.features), batch, detach_adversaries=detach)[1:].sum().backward()
    assert net.speaker.centres.weight.grad.any()
    assert bool(net.extractor.output.weight.grad.any()) != detach


@pytest.mark.parametrize(
    ("errors", "stops"),
    [
        ([], False),
        ([3, 2, 2.5], False),
        ([3, 2, 2.5, 2.1], True),
        ([3, 3.5, 2, 2.5], False),
        ([5, 4, 3, 2, 1], True),
    ],
)
def test_pretraining_stops_when_patience_or_epochs_run_out(errors, stops):
    assert has_converged(errors, Pretraining(max_epochs=5, patience=2)) == stops


def test_calibration_recovers_the_true_odds_whatever_the_share_of_patients():
    positive = torch.rand(20_000) < 0.2
    # Unit normals at -1 and 1 have the log-odds 2x.
    logits = 5 * (torch.randn(20_000) + 2 * positive - 1) + 3
    calibration = calibrate(logits.tolist(), positive.tolist(), sensitivity=0.7)
    assert (calibration.slope, calibration.offset) == pytest.approx((0.4, -1.2), abs=0.06)
    scores = torch.sigmoid(calibration.slope * logits + calibration.offset)
    assert float((scores[positive] >= calibration.threshold).float().mean()) == pytest.approx(0.7, abs=0.01)


def test_a_rating_is_compared_with_the_mean_of_its_windows_and_a_missing_one_with_nothing():
    wanted = torch.tensor([[1, torch.nan], [0, 0]])
    batch = Batch(torch.empty(4), wanted, torch.empty(0), [], [], torch.tensor([False, True]))
    outputs = torch.tensor([[0.0, 9], [2, 9], [1, 0], [3, 0]])
    assert float(rating_loss(outputs, wanted, batch, ordinary_weight=0.5)) == 0.5 * 2**2 / 2


@pytest.mark.parametrize("power", [1, 0.5])
def test_the_estimate_comes_back_on_the_ratings_own_scale(power, rng):
    rating = Rating(column="c", lowest=10, highest=50, positive_from=30, power=power)
    ratings = rng.uniform(10, 50, 200)
    entries = [SimpleNamespace(target=rating.share(one)) for one in ratings]
    outputs = 7 * (ratings - 10) ** power - 3
    assert fit_ratings(entries, outputs, rating)(outputs) == pytest.approx(ratings)
    assert fit_ratings(entries, -outputs, rating).slope == 0
