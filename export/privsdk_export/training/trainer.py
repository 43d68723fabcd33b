"""What one run learns from and is scored on, and the network that learns it."""

from collections.abc import Sequence
from copy import deepcopy

import torch

from privsdk._core import PrivsdkError
from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.prunable import Prunable
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.backbone.folder import load_backbone
from privsdk_export.training.batches import Batches
from privsdk_export.training.catalogue import ROLES, Run
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.pretrain import pretrain
from privsdk_export.training.tokens import fit_tokeniser
from privsdk_export.training.utterances import Utterance, for_task
from privsdk_export.training.validation import error_against_chance, evaluate


def pretraining_checkpoint(start: Checkpoint, run: Run, recipe: Recipe) -> Checkpoint:
    settings = (recipe.health.matched_weight, recipe.extractor, recipe.heads, recipe.pretraining)
    return start.then("pretraining", run, *settings)


class Trainer:
    def __init__(
        self,
        run: Run,
        utterances: Sequence[Utterance],
        recipe: Recipe,
        start: Checkpoint,
        own: Prunable | None = None,
    ) -> None:
        self._recipe = recipe
        self.train, self.validation, self.test = (
            [one for one in utterances if run.role(one.entry) == role] for role in ROLES
        )
        transcripts = [utterance.entry.recording.text or "" for utterance in for_task(self.train, "words")]
        self.tokeniser = fit_tokeniser(transcripts, recipe.heads.vocabulary) if transcripts else None
        self.batches = Batches(self.train, recipe, self.tokeniser)
        self.checkpoint = pretraining_checkpoint(start, run, recipe)
        self.checkpoint.seed_randomness(-1)
        vocabulary = self.tokeniser.size if self.tokeniser else 0
        self.net = net = Multitask(recipe, self.batches.speaker_count, vocabulary, deepcopy(own))
        if recipe.backbone:
            net.extractor = load_backbone(recipe.backbone)
            if net.extractor.architecture != recipe.extractor:
                raise PrivsdkError("a backbone has its own layers; to try others, remove it from the recipe")
        elif isinstance(net.extractor, Extractor):
            net.extractor.standardise_to(
                torch.cat([self.batches.draw(net.device).features for _ in range(8)])
            )
        net.to("cuda" if torch.cuda.is_available() else "cpu")

    def pretrain(self, report: Report, epochs: int | None = None) -> list[float]:
        """Pretrain to the end, or pause after `epochs`. Return each epoch's validation error."""

        def validation_error(net: Multitask) -> float:
            return error_against_chance(evaluate(net, self.validation, self.tokeniser))

        settings = self._recipe.pretraining
        return pretrain(self.net, self.batches, validation_error, settings, self.checkpoint, report, epochs)

    def add_stopping_fold(self) -> None:
        """Let the fold that stopped pretraining teach, where held-out folds will do the scoring."""
        # A new speaker would not fit the speaker head, which has one class for each.
        self.train += [
            one
            for one in self.validation
            if one.entry.part != "validation" and "speaker" not in one.entry.settings.tasks
        ]
        self.batches = Batches(self.train, self._recipe, self.tokeniser)
