"""Train the measures' network."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._tables import Recording
from privsdk_export.data.cache import Checkpoint
from privsdk_export.data.files import file_hash
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import Saving, descend, one_cycle
from privsdk_export.nets.measures.network import SpeechNetwork
from privsdk_export.settings.measures import MeasuresCorpus, MeasuresRecipe
from privsdk_export.training.measures.examples import (
    PHONES,
    Example,
    Source,
    sound_example,
    speech_example,
    synthetic_vowel,
)

Corpora = Sequence[tuple[MeasuresCorpus, list[Recording]]]

_PHONE_WEIGHT = 0.3
_CONDITION_WEIGHT = 4


def trained_network(
    recipe: MeasuresRecipe, corpora: Corpora, cache: Checkpoint, report: Report
) -> SpeechNetwork:
    """Train the network, or load what an earlier run with the same inputs left in `cache`."""
    heard = [(corpus, rows) for corpus, rows in corpora if {"speech", "vowels", "noise"} & {*corpus.roles}]
    inputs = [
        (corpus.roles, corpus.copies, [(file_hash(row.path), row.text) for row in rows])
        for corpus, rows in heard
    ]
    examples = cache.then("examples", inputs, recipe.seed, recipe.synthetic_sounds)
    weights = examples.then("network", recipe.width, recipe.steps, recipe.batch_frames, recipe.learning_rate)
    if saved := weights.load():
        network = SpeechNetwork(recipe.width)
        network.load_state_dict(saved[0]["network"])
        return network.eval()
    network = _train(recipe, _make_examples(recipe, heard, examples, report), weights.then("descent"), report)
    weights.save({"network": network.state_dict()})
    return network


def _make_examples(
    recipe: MeasuresRecipe, corpora: Corpora, cache: Checkpoint, report: Report
) -> list[Example]:
    if saved := cache.load():
        return [Example(**saved[0][str(index)]) for index in range(len(saved[0]))]
    random = np.random.default_rng(recipe.seed)
    noises = [row.read() for corpus, rows in corpora if "noise" in corpus.roles for row in rows]
    spoken = [
        (corpus, row) for corpus, rows in corpora if {"speech", "vowels"} & {*corpus.roles} for row in rows
    ]
    examples = []
    for done, (corpus, row) in enumerate(spoken, 1):
        source = Source(row.read(), row.text, "vowels" in corpus.roles)
        examples += [speech_example(source, noises, random) for _ in range(corpus.copies)]
        report("making examples", done, len(spoken))
    for _ in range(recipe.synthetic_sounds // 3):
        examples += [sound_example(noises, random), sound_example(noises, random)]
        examples.append(speech_example(synthetic_vowel(random), noises, random))
    cache.save({str(index): example._asdict() for index, example in enumerate(examples)})
    return examples


def _train(
    recipe: MeasuresRecipe, examples: list[Example], checkpoint: Checkpoint, report: Report
) -> SpeechNetwork:
    torch.manual_seed(recipe.seed)
    network = SpeechNetwork(recipe.width)
    # Only for training: a count alone says little about where the vowels are, and the phones say much.
    phones = nn.Conv1d(recipe.width, PHONES, 1)
    by_length = defaultdict(list)
    for example in examples:
        by_length[len(example.is_speech)].append(example)

    def loss_of_one_length() -> Tensor:
        length = len(examples[int(torch.randint(len(examples), ()))].is_speech)
        alike, size = by_length[length], max(recipe.batch_frames // 2 // length, 1)
        return _loss(network, phones, [alike[row] for row in torch.randint(len(alike), (size,)).tolist()])

    descend(
        # Two lengths in each step, since a length stands for a corpus.
        lambda: loss_of_one_length() + loss_of_one_length(),
        torch.optim.AdamW(
            [*network.parameters(), *phones.parameters()], recipe.learning_rate, weight_decay=0.05
        ),
        recipe.steps,
        title="the network",
        schedule=one_cycle,
        max_gradient=2,
        saving=Saving(checkpoint, {"network": network, "phones": phones}),
        after_step=lambda done: report("training the network", done, recipe.steps),
    )
    return network.eval()


def _loss(network: SpeechNetwork, phones: nn.Module, batch: list[Example]) -> Tensor:
    features, is_speech, conditions, syllables = map(torch.stack, list(zip(*batch, strict=True))[:4])
    heard = network(features.float())
    loss = functional.binary_cross_entropy_with_logits(heard.speech_logit, is_speech)
    errors = functional.smooth_l1_loss(heard.conditions, conditions.nan_to_num(), reduction="none", beta=0.1)
    loss = loss + _CONDITION_WEIGHT * (errors * conditions.isfinite()).mean()
    counts = syllables.nan_to_num()
    miscount = (heard.syllables.sum(dim=1) - counts) / (counts + 4).sqrt()
    loss = (
        loss
        + (
            functional.smooth_l1_loss(miscount, 0 * counts, reduction="none", beta=0.3) * syllables.isfinite()
        ).mean()
    )
    if rows := [index for index, example in enumerate(batch) if len(example.phones)]:
        spoken = [batch[row].phones for row in rows]
        scores = phones(heard.hidden[rows]).log_softmax(dim=1).permute(2, 0, 1)
        lengths = [len(scores)] * len(rows), [len(phones) for phones in spoken]
        spelling = functional.ctc_loss(scores, torch.cat(spoken), *lengths, zero_infinity=True)  # type: ignore[arg-type]
        loss = loss + _PHONE_WEIGHT * spelling * len(rows) / len(batch)
    return loss
