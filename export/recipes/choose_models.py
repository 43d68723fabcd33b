"""Compare settings of a sealed recipe that starts from a backbone, such as sealed-4.toml.

Usage: python export/recipes/choose_models.py RECIPE DATA_FOLDER CHECKPOINTS_FOLDER [NETWORK...]

Health is scored out of fold on speakers of svd and svd-more without a matched row, with age and sex balanced.
Linking and flags are scored on validation speakers. The linker compares mean scores: the audit is stronger.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from choosing import balanced_auc, ignore, unmatched_clips, varied
from joblib import Parallel, delayed, parallel_config

from privsdk import Extractor
from privsdk._core import load_model
from privsdk_export.data.corpora import Clip, by_speaker
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.verification import plain_equal_error_rate
from privsdk_export.nets.sealed import Sealed
from privsdk_export.settings.recipe import Recipe, read_recipe
from privsdk_export.training.catalogue import Run, read_catalogue
from privsdk_export.training.run import pretrain_and_prune, train_run
from privsdk_export.training.sealing.groups import patient_groups
from privsdk_export.training.sealing.seal import fit_head, seal
from privsdk_export.training.trainer import Trainer
from privsdk_export.training.utterances import (
    features_checkpoint,
    for_task,
    load_utterances,
    through,
    with_labels,
)


def rates(pretraining: float, pruning: float, **more: object) -> dict[str, Any]:
    return {"pretraining": {"learning_rate": pretraining}, "pruning": {"learning_rate": pruning, **more}}


NETWORKS = {
    "unpruned": {"pretraining": {"learning_rate": 1e-9, "steps_per_epoch": 1}, "pruning": {"share": 0}},
    "tasks only": rates(1e-4, 1e-4, share=0),
    "slow": rates(1e-4, 1e-4, adaptation_steps=25),
    "fast": rates(1e-3, 1e-3, adaptation_steps=25),
    "frozen": rates(1e-9, 1e-9, adaptation_steps=25),
    "slowest": rates(1e-5, 1e-5, adaptation_steps=25),
    "longer": rates(1e-4, 1e-3, adaptation_steps=100),
}
PENALTIES = (0.1, 0.3, 1, 3, 10)
SEALINGS = [
    *(
        {"speaker_penalty": one, "weight_penalty": other}
        for one, other in product((0, 3, 10, 30, 100), (0.003, 0.03, 0.3, 2))
    ),
    {"speaker_penalty": 10, "weight_penalty": 0.3, "levels": 2},
    {"speaker_penalty": 10, "weight_penalty": 0.3, "corpus_penalty": 2},
]

Scores = dict[Path, float]


def load(recipe: Recipe, checkpoints: Path, run: Run) -> Trainer:
    entries = read_catalogue(recipe)[0]
    start = features_checkpoint(checkpoints, entries, recipe)
    utterances = load_utterances(entries, recipe, start, ignore)
    return Trainer(run, utterances, recipe, with_labels(start, recipe, train_run.__module__))


def score_fold(recipe: Recipe, checkpoints: Path, fold: str) -> dict[str, Scores]:
    """Return each head's scores of the held-out fold and of the validation speakers."""
    trainer = load(recipe, checkpoints, run := Run(0, fold))
    pretrain_and_prune(trainer, run, recipe, ignore)
    assert recipe.sealing
    net = trainer.net.cpu().eval().requires_grad_(False)
    read, width = Sealed(net.extractor, recipe.sealing).inputs, net.extractor.output.in_features
    unseen = [one for one in trainer.validation + trainer.test if one.entry.part in (fold, "validation")]
    train, scored = (
        through(trainer.train, read),
        through((replace(one, copies=[one.features]) for one in unseen), read),
    )

    def vectors(inputs: torch.Tensor) -> torch.Tensor:
        return net.extractor.spread(net.extractor.output(inputs[:, -width:]))

    def scores(head: Any) -> Scores:
        return {
            one.entry.recording.path.resolve(): float(one.features.mean()) for one in through(scored, head)
        }

    results = {"published head": scores(lambda inputs: net.health(vectors(inputs)))}
    patients = patient_groups(through(for_task(train, "health"), vectors), 1)
    for penalty in PENALTIES:
        linear = fit_head(patients, penalty)
        results[f"linear head {penalty}"] = scores(lambda inputs, linear=linear: linear(vectors(inputs)))
    for changes in SEALINGS:
        sealed = Sealed(net.extractor, settings := varied(recipe.sealing, changes))
        head = seal(sealed, train, settings).from_code
        results[str(changes)] = scores(lambda inputs, s=sealed, head=head: head(s.code_and_margin(inputs)[0]))
    return results


def score_released(clips: Sequence[Clip]) -> Scores:
    extractor, model = Extractor("sealed-2"), load_model("sealed-2")
    vectors = {
        clip.recording.path.resolve(): extractor.extract(clip.recording.path).vectors for clip in clips
    }
    return {
        path: float((own @ np.array(model.card.sealing.basis[0])).mean())
        for path, own in vectors.items()
        if len(own) and model.card.sealing
    }


def linking(clips: Sequence[Clip], scores: Scores, sentences: int) -> float:
    """Return the EER of ten sentences against `sentences` others, within one corpus and sex."""
    people = [
        (own[0], [scores[path] for clip in own if (path := clip.recording.path.resolve()) in scores])
        for own in by_speaker(clips)
        if len(own) >= 20
    ]
    random, likeness, same = np.random.default_rng(0), [], []
    for _ in range(20):
        drawn = [(clip, random.permutation(values)) for clip, values in people]
        for (first, enrolled), (second, heard) in product(drawn, drawn):
            if (first.corpus, first.recording.sex) == (second.corpus, second.recording.sex):
                likeness.append(-abs(enrolled[:10].mean() - heard[-sentences:].mean()))
                same.append(first is second)
    return plain_equal_error_rate(np.array(likeness), np.array(same)) if people else np.nan


def summarise(folds: Sequence[Scores], clinical: Sequence[Clip], ordinary: Sequence[Clip]) -> str:
    everyone = {path: score for fold in folds for path, score in fold.items()}
    clips = [clip for clip in clinical if clip.recording.path.resolve() in everyone]
    scores = np.array([everyone[clip.recording.path.resolve()] for clip in clips])
    threshold = np.quantile(scores[[clip.recording.label != "healthy" for clip in clips]], 0.3)
    voices = [clip.recording.path.resolve() for clip in ordinary if clip.corpus == "librispeech-voices"]
    flagged = np.mean([fold[path] >= threshold for fold in folds for path in voices if path in fold])
    one, ten = (np.mean([linking(ordinary, fold, count) for fold in folds]) for count in (1, 10))
    return f"AUC {balanced_auc(clips, scores):.3f}, flagged {flagged:.2f}, EER {one:.3f} and {ten:.3f}"


if __name__ == "__main__":
    path, data, checkpoints = map(Path, sys.argv[1:4])
    recipe = read_recipe(path, data)
    load(recipe, checkpoints, Run(0))
    print("read the audio", flush=True)
    ordinary = [
        one for one in read_catalogue(recipe)[0] if one.part == "validation" and one.recording.speaker
    ]
    runs = list(product(sys.argv[4:] or NETWORKS, FOLDS))
    jobs = [delayed(score_fold)(varied(recipe, NETWORKS[name]), checkpoints, fold) for name, fold in runs]
    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(torch.get_num_threads(), return_as="generator")
        results = parallel([delayed(score_released)(ordinary), *jobs])
        released = next(results)
        print(
            "sealed-2: EER", *(f"{linking(ordinary, released, count):.3f}" for count in (1, 10)), flush=True
        )
        clinical = unmatched_clips(data, ("svd", "svd-more"))
        for name, _ in runs[:: len(FOLDS)]:
            folds = [next(results) for _ in FOLDS]
            for head in folds[0]:
                print(
                    f"{name}, {head}:",
                    summarise([fold[head] for fold in folds], clinical, ordinary),
                    flush=True,
                )
