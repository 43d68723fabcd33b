import pytest
import torch

from privsdk_export.data.cache import Checkpoint
from privsdk_export.nets.descent import Diverged, Saving, descend, one_cycle


def fit(folder, stop_at=None):
    """Learn to double a number, and return the weight and how many steps this call took."""
    torch.manual_seed(0)
    line, taken = torch.nn.Linear(1, 1), []

    def loss():
        inputs = torch.randn(8, 1)
        return (line(inputs) - 2 * inputs).square().mean()

    def after_step(done):
        if done == stop_at:
            raise KeyboardInterrupt
        taken.append(done)

    saving = Saving(Checkpoint(folder, "code").then("fit"), {"line": line}, every_steps=20)
    optimiser = torch.optim.AdamW(line.parameters(), 0.2, weight_decay=0)
    descend(loss, optimiser, 90, title="it", schedule=one_cycle, saving=saving, after_step=after_step)
    return line.weight.item(), len(taken)


@pytest.mark.parametrize(("stop_at", "left"), [(5, 90), (47, 50), (90, 10)])
def test_a_stopped_run_goes_on_to_the_same_weights(tmp_path, stop_at, left):
    unbroken, _ = fit(tmp_path / "unbroken")
    assert unbroken == pytest.approx(2, abs=0.1)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", stop_at)
    assert fit(tmp_path / "broken") == (unbroken, left)
    assert fit(tmp_path / "broken") == (unbroken, 0)


def test_a_loss_that_is_not_finite_names_its_stage():
    weight = torch.zeros(1, requires_grad=True)
    with pytest.raises(Diverged, match="sealing: the loss is not finite at step 1"):
        descend(lambda: weight.log().sum(), torch.optim.SGD([weight], 0.1), 5, title="sealing")
