"""Train the measures' network."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._tables import Recording
from privsdk_export.data.cache import Checkpoint
from privsdk_export.data.files import file_hash
from privsdk_export.evaluation.baselines.formants import formant_tracks
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import Saving, descend, one_cycle
from privsdk_export.nets.measures.frames import BANDS, FEATURES
from privsdk_export.nets.measures.network import UTTERANCES, Heard, SpeechNetwork
from privsdk_export.settings.measures import MeasuresCorpus, MeasuresRecipe
from privsdk_export.training.measures import sources
from privsdk_export.training.measures.examples import (
    PHONES,
    Example,
    Surroundings,
    sound_example,
    speech_example,
)

Corpora = Sequence[tuple[MeasuresCorpus, list[Recording]]]

_PHONE_WEIGHT = 0.3
_CONDITION_WEIGHT = 5
_QUALITY_WEIGHT = 3
_AGREEMENT_WEIGHT = 6
_SPOKEN = {"speech", "vowels", "syllables"}
_OTHER_VOICES = 300


def trained_network(
    recipe: MeasuresRecipe, corpora: Corpora, cache: Checkpoint, report: Report
) -> SpeechNetwork:
    """Train the network, or load what an earlier run with the same inputs left in `cache`."""
    heard = [(corpus, rows) for corpus, rows in corpora if {*_SPOKEN, "noise"} & {*corpus.roles}]
    inputs = [
        (
            corpus.roles,
            corpus.copies,
            [(file_hash(row.path), row.span.start, _text(corpus, row)) for row in rows],
        )
        for corpus, rows in heard
    ]
    examples = cache.then("examples", inputs, recipe.seed, recipe.synthetic_vowels, recipe.sounds)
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
    random = np.random.default_rng(recipe.seed)
    noises = [row.read() for corpus, rows in corpora if "noise" in corpus.roles for row in rows]
    talk = [row for corpus, rows in corpora if "speech" in corpus.roles for row in rows]
    voices = [talk[index].read()[:160_000].copy() for index in random.permutation(len(talk))[:_OTHER_VOICES]]
    around = Surroundings(noises, [voice / voice.std() for voice in voices])

    def of_corpus(corpus: MeasuresCorpus, rows: list[Recording], random: sources.Random) -> Iterator[Example]:
        for done, row in enumerate(rows, 1):
            yield from (speech_example(source, around, random) for source in _variants(corpus, row, random))
            report(f"making examples of {corpus.name}", done, len(rows))

    def synthetic(random: sources.Random) -> Iterator[Example]:
        for _ in range(recipe.synthetic_vowels):
            yield speech_example(sources.synthetic_vowel(random), around, random)
        for index in range(recipe.synthetic_vowels // 3):
            voice = around.voices[index % len(around.voices)]
            yield speech_example(sources.high_talk(voice, random), around, random)
        yield from (sound_example(around, random) for _ in range(recipe.sounds))

    makers: list[Callable[[sources.Random], Iterator[Example]]] = [synthetic]
    makers += [partial(of_corpus, corpus, rows) for corpus, rows in corpora if _SPOKEN & {*corpus.roles}]
    examples = []
    for number, make in enumerate(makers):
        if not (part := cache.then("part", number)).path.exists():
            made = make(np.random.default_rng([recipe.seed, number]))
            part.save({str(index): example._asdict() for index, example in enumerate(made)})
        saved = part.require()[0]
        examples += [Example(**saved[str(index)]) for index in range(len(saved))]
    return examples


def _variants(
    corpus: MeasuresCorpus, row: Recording, random: np.random.Generator
) -> Iterator[sources.Source]:
    samples = row.read()
    formants = formant_tracks(samples) if "speech" in corpus.roles else None
    for copy in range(corpus.copies):
        if formants is not None:
            yield sources.talk(samples, _text(corpus, row), formants, random)
        elif "syllables" in corpus.roles:
            yield sources.repeated_syllables(samples, random)
        else:
            yield (sources.chopped_vowel if copy % 4 == 3 else sources.vowel)(samples, random)


def _text(corpus: MeasuresCorpus, row: Recording) -> str | None:
    return row.text if corpus.has_english_text else None


def _train(
    recipe: MeasuresRecipe, examples: list[Example], checkpoint: Checkpoint, report: Report
) -> SpeechNetwork:
    torch.manual_seed(recipe.seed)
    network = SpeechNetwork(recipe.width)
    # Only for training. A count alone says little about where the vowels are, and the phones say much.
    # Restoring the voice's own quality teaches the network to tell a hoarse voice from a bad room.
    aids = nn.ModuleDict(
        {
            "phones": nn.Conv1d(recipe.width, PHONES, 1),
            "quality": nn.Conv1d(recipe.width, FEATURES - BANDS, 1),
        }
    )
    by_length = defaultdict(list)
    for example in examples:
        by_length[example.labels.shape[1]].append(example)

    def loss_of_one_length() -> Tensor:
        length = examples[int(torch.randint(len(examples), ()))].labels.shape[1]
        alike, size = by_length[length], max(recipe.batch_frames // 2 // length, 1)
        return _loss(network, aids, [alike[row] for row in torch.randint(len(alike), (size,)).tolist()])

    descend(
        # Two lengths in each step, since a length stands for a corpus.
        lambda: loss_of_one_length() + loss_of_one_length(),
        torch.optim.AdamW(
            [*network.parameters(), *aids.parameters()], recipe.learning_rate, weight_decay=0.05
        ),
        recipe.steps,
        title="the network",
        schedule=one_cycle,
        max_gradient=2,
        saving=Saving(checkpoint, {"network": network, "aids": aids}),
        after_step=lambda done: report("training the network", done, recipe.steps),
    )
    return network.eval()


def _loss(network: SpeechNetwork, aids: nn.ModuleDict, batch: list[Example]) -> Tensor:
    features, plain, labels, conditions, syllables = map(torch.stack, list(zip(*batch, strict=True))[:5])
    heard = network(features.float())
    loss = _frame_loss(heard, labels.float())
    is_speech = labels[:, sources.SPEECH].float()
    loss = loss + functional.binary_cross_entropy_with_logits(heard.presence_logit, is_speech.amax(dim=1)) / 2
    restored = functional.smooth_l1_loss(
        aids["quality"](heard.hidden), plain[:, BANDS:].float(), reduction="none", beta=0.2
    )
    loss = loss + _QUALITY_WEIGHT * (restored * is_speech[:, None]).mean()
    loss = loss + _AGREEMENT_WEIGHT * _disagreement(network, heard, plain, labels)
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
        scores = aids["phones"](heard.hidden[rows]).log_softmax(dim=1).permute(2, 0, 1)
        lengths = [len(scores)] * len(rows), [len(phones) for phones in spoken]
        spelling = functional.ctc_loss(scores, torch.cat(spoken), *lengths, zero_infinity=True)  # type: ignore[arg-type]
        loss = loss + _PHONE_WEIGHT * spelling * len(rows) / len(batch)
    return loss


def _disagreement(network: SpeechNetwork, heard: Heard, plain: Tensor, labels: Tensor) -> Tensor:
    """Return how far the syllables of talk, a few frames at a time, are from those of its clean recording."""
    rows = (labels[:, sources.UTTERANCE] == UTTERANCES.index("talk")).any(dim=1)
    if not rows.any():
        return torch.zeros(())
    with torch.no_grad():
        clean = network(plain[rows].float()).syllables
    steps = functional.avg_pool1d(heard.syllables[rows] - clean, 15, 5)
    return steps.abs().mean() * rows.float().mean()


def _frame_loss(heard: Heard, labels: Tensor) -> Tensor:
    """Each frame weighs the same, so a label that few frames have gets a weight of its own."""
    logits = torch.stack([heard.speech_logit, heard.unpitched_logit, heard.onset_logit], dim=1)
    known, labels = labels.isfinite(), labels.nan_to_num()
    errors = [
        functional.binary_cross_entropy_with_logits(logits, labels[:, : sources.UTTERANCE], reduction="none"),
        functional.cross_entropy(
            heard.utterance_logits, labels[:, sources.UTTERANCE].long(), reduction="none"
        )[:, None],
        functional.smooth_l1_loss(
            heard.formants, labels[:, sources.FIRST_FORMANT :], reduction="none", beta=0.1
        ),
    ]
    return (torch.cat(errors, dim=1) * known).mean(dim=(0, 2)) @ torch.tensor([2, 1, 4, 0.5, 1, 1])
