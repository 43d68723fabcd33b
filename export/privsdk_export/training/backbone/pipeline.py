"""A backbone's recipe from end to end."""

from dataclasses import dataclass
from pathlib import Path

import torch

from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.corpora import Clip, Corpora, fingerprint
from privsdk_export.data.split import FOLDS, HOLD_OUT_SHARES
from privsdk_export.jobs.progress import Report
from privsdk_export.settings.backbone import BackboneRecipe, Corpus
from privsdk_export.training.backbone.folder import load_backbone, write_backbone
from privsdk_export.training.backbone.learning import distil, learn_speakers
from privsdk_export.training.backbone.segments import Segments, make_segments
from privsdk_export.training.backbone.speaker_model import write_speaker_model


@dataclass(frozen=True)
class Prepared:
    segments: Segments
    speakers: list[str]
    validation: list[Clip]
    checkpoint: Checkpoint


def train_backbone(recipe: BackboneRecipe, folder: Path, checkpoints: Path, report: Report) -> None:
    """Write the backbone, and the speaker model if the recipe has one, each under its id in `folder`."""
    data = prepare(recipe, checkpoints, report)
    checkpoint = data.checkpoint.made_by(__name__).then(
        "distillation", recipe.seed, recipe.extractor, recipe.distillation
    )
    checkpoint.seed_randomness()
    extractor = distil(data.segments, recipe.extractor, recipe.distillation, _device(), checkpoint, report)
    sources = [corpus.model_dump(include={"name", "credit"}) for corpus in recipe.corpora]
    sources.append({"name": "teacher", "credit": recipe.teacher.credit})
    about = {"id": recipe.id, "licence": recipe.licence, "sources": sources, "speakers": data.speakers}
    write_backbone(extractor, None, about, folder / recipe.id)
    if settings := recipe.speaker_model:
        checkpoint = checkpoint.then("speakers", settings)
        checkpoint.seed_randomness()
        network = learn_speakers(
            data.segments, load_backbone(folder / recipe.id), settings, _device(), checkpoint, report
        )
        write_speaker_model(network, recipe, settings, data.speakers, data.validation, folder / settings.id)


def prepare(recipe: BackboneRecipe, checkpoints: Path, report: Report) -> Prepared:
    """Take the `train` speakers, and those of the folds who have no matched row and so are never scored."""
    corpora = Corpora(recipe.split, recipe.seed)
    clips: dict[Clip, Corpus] = {}
    for corpus in recipe.corpora:
        rows = corpora.read(corpus.manifest, () if corpus.noise else ("speaker",))
        corpora.place(rows, HOLD_OUT_SHARES)
        clips |= {Clip(corpus.name, row, corpora.split[row.group]): corpus for row in rows}
    scored = {clip.speaker for clip in clips if clip.recording.matched}
    usable = [clip for clip in clips if clip.part in ("train", *FOLDS) and clip.speaker not in scored]
    speech = [(clip, clips[clip]) for clip in usable if not clips[clip].noise]

    copies = [(one.copies, one.taught) for _, one in speech]
    checkpoint = open_cache(checkpoints, make_segments.__module__, recipe.teacher.name).then(
        "segments",
        fingerprint(usable),
        copies,
        recipe.hearings,
        recipe.teacher.model_dump(exclude={"credit"}),
    )
    if saved := checkpoint.load():
        segments = Segments(**saved[0]["segments"])
    else:
        noises = [clip.recording.read() for clip in usable if clips[clip].noise]
        segments = make_segments(speech, noises, recipe.hearings, recipe.teacher, _device(), report)
        checkpoint.save({"segments": vars(segments)})
    validation = [clip for clip, corpus in clips.items() if clip.part == "validation" and not corpus.noise]
    return Prepared(segments, sorted({clip.speaker for clip, _ in speech}), validation, checkpoint)


def _device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
