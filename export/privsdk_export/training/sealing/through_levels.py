"""Train the pruned layers and the projection together, on the code as it is released.

Cutting a trained output into levels loses much of it. Here the network learns to use the levels instead. It
also learns to give ordinary voices the lowest one, which is what makes them look alike.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import Saving, descend, one_cycle
from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.settings.recipe import Recipe
from privsdk_export.settings.sealing import ThroughLevels
from privsdk_export.training.batches import Batches
from privsdk_export.training.multitask import rating_loss
from privsdk_export.training.utterances import Utterance


def train_through_levels(
    sealed: Sealed,
    speech: Sequence[Utterance],
    settings: ThroughLevels,
    recipe: Recipe,
    checkpoint: Checkpoint,
    report: Report,
) -> SealedHealthHead:
    """Value k of the code follows rating k. The head reads the first."""
    top, rank = 1 - sealed.step / 2, len(sealed.basis)
    batches, rating, decay = (
        Batches(speech, recipe, None),
        recipe.health.rating,
        recipe.pretraining.weight_decay,
    )
    floor, ceiling = map(rating.share, settings.ratings) if rating and settings.ratings else (0, 1)

    def loss() -> Tensor:
        batch = batches.draw_health(sealed.basis.device)
        places = (batch.labels[:, :rank] - floor) / (ceiling - floor)
        inputs = sealed.inputs(batch.features)
        # The levels have no gradient, so that of the value before them stands in.
        smooth = torch.tanh(sealed.narrow(inputs))
        code = smooth + (sealed.code_and_margin(inputs)[0] - smooth).detach()
        return rating_loss(
            code, top * (2 * places.clamp(0, 1) - 1), batch, settings.ordinary_weight, settings.spread_weight
        )

    descend(
        loss,
        torch.optim.AdamW(sealed.train().parameters(), settings.learning_rate, weight_decay=decay),
        settings.steps,
        title="sealing",
        schedule=one_cycle,
        saving=Saving(checkpoint, {"sealed": sealed}),
        on_saved=lambda done: report("sealing", done, settings.steps),
    )
    head = SealedHealthHead(sealed.eval().basis)
    head.from_code.load_state_dict({"weight": torch.eye(1, rank), "bias": torch.zeros(1)})
    return head
