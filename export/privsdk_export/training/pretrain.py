"""Train the extractor on all its tasks at once, until validation stops improving."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import Saving, descend
from privsdk_export.settings.recipe import Pretraining
from privsdk_export.training.batches import Batches
from privsdk_export.training.gradnorm import gradient_norms, rebalance
from privsdk_export.training.multitask import Multitask


class _Progress(nn.Module):
    """What a checkpoint holds beside the networks."""

    loss_weights: Tensor
    epoch_errors: Tensor

    def __init__(self, epochs: int) -> None:
        super().__init__()
        self.register_buffer("loss_weights", torch.ones(3))
        self.register_buffer("epoch_errors", torch.full((epochs,), torch.nan, dtype=torch.float64))

    @property
    def errors(self) -> list[float]:
        return self.epoch_errors[~self.epoch_errors.isnan()].tolist()


def pretrain(
    net: Multitask,
    batches: Batches,
    validation_error: Callable[[Multitask], float],
    settings: Pretraining,
    checkpoint: Checkpoint,
    report: Report,
    pause_after: int | None = None,
) -> list[float]:
    """Leave `net` as it was after its best epoch, and return each epoch's validation error."""
    best, progress = deepcopy(net), _Progress(settings.max_epochs).to(net.device)
    tasks = 3 if net.words else 2

    def loss() -> Tensor:
        batch = batches.draw(net.device)
        summary = net.train().extractor.summarise(batch.features)
        outputs = net.extractor.output(summary)

        def balance(gradients: Tensor) -> None:
            """Even out how hard each weighted task pulls on the last shared layer."""
            weights, norms = progress.loss_weights[:tasks], gradient_norms(summary, gradients, batch.sizes)
            weights.copy_(rebalance(weights, norms[:tasks], settings.gradnorm_rate))

        outputs.register_hook(balance)
        return progress.loss_weights.clone() @ net.losses(net.extractor.spread(outputs), batch)

    def validate(done: int) -> None:
        if done % settings.steps_per_epoch == 0:
            progress.epoch_errors[done // settings.steps_per_epoch - 1] = validation_error(net)
            if progress.errors[-1] == min(progress.errors):
                best.load_state_dict(net.state_dict())

    def is_finished() -> bool:
        return has_converged(progress.errors, settings) or len(progress.errors) >= (pause_after or torch.inf)

    descend(
        loss,
        net.optimiser(settings.learning_rate),
        settings.max_epochs * settings.steps_per_epoch,
        title="pretraining",
        schedule=net.schedule,
        saving=Saving(checkpoint, {"net": net, "best": best, "progress": progress}, settings.steps_per_epoch),
        after_step=validate,
        on_saved=lambda _: report("pretraining", len(progress.errors), settings.max_epochs),
        is_finished=is_finished,
    )
    net.load_state_dict(best.state_dict())
    return progress.errors


def has_converged(errors: list[float], settings: Pretraining) -> bool:
    epochs_since_best = len(errors) - 1 - errors.index(min(errors)) if errors else 0
    return len(errors) >= settings.max_epochs or epochs_since_best >= settings.patience
