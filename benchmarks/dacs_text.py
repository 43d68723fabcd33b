"""Whether a condition still shows in the text of a recogniser that knows the language, such as Whisper."""

import argparse
from collections.abc import Callable
from pathlib import Path

import transformers

from privsdk._core import SAMPLE_RATE
from privsdk_export.dacs.dataset import Utterance, read_dataset
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.evaluation import Evaluation
from privsdk_export.dacs.figures import make_row
from privsdk_export.dacs.recipe import UNPROTECTED, Protection, read_recipe
from privsdk_export.dacs.results import FIGURES
from privsdk_export.dacs.stages import Trainer
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.transcripts import normalise
from privsdk_export.training.dataset import unreported


def whisper(name: str, cache: Checkpoint) -> Callable[[Utterance], str]:
    processor = transformers.AutoProcessor.from_pretrained(name)
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name, dtype="bfloat16")

    def hear(utterance: Utterance) -> str:
        samples = utterance.recording.read()
        # Whisper pads to 30 s. A longer recording is left whole, and heard in turns.
        whole = {"truncation": False, "padding": "longest"} if len(samples) > 30 * SAMPLE_RATE else {}
        features = processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", **whole).input_features
        tokens = model.generate(features.bfloat16(), language="en", return_timestamps=bool(whole))
        return normalise(processor.decode(tokens[0], skip_special_tokens=True))

    return lambda utterance: cache.then(name.replace("/", "-"), utterance.key).remember(
        str, lambda: hear(utterance)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("models", nargs="+", help="of the Whisper family, by name or folder")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="as for `privsdk dacs compare`")
    arguments = parser.parse_args()

    recipe = read_recipe(arguments.recipe, arguments.data)
    utterances, _ = read_dataset(recipe, "test")
    trainer = Trainer(recipe, Encoder(recipe.encoder), utterances, arguments.cache, unreported)
    evaluation = Evaluation(trainer, "test")
    unprotected = evaluation.of_protection(trainer.protect(UNPROTECTED, Protection(method="none")), 0)
    cache = open_cache(arguments.cache, Encoder.__module__, Path(__file__).read_text())
    print("| text by | WER | DPE | AUC | within the largest site |\n|---|---|---|---|---|")
    for name in arguments.models:
        row = make_row(name, None, evaluation.of_recogniser(whisper(name, cache)), unprotected, evaluation)
        rates = ", ".join(f"{errors.rate.value:.1%}" for errors in row.word_errors.values())
        figures = (
            FIGURES[key].state(row.figures[key]) for key in ("dpe", "auc", "site_auc") if key in row.figures
        )
        print(f"| {name} | {rates} | {' | '.join(map(str, figures))} |", flush=True)


if __name__ == "__main__":
    main()
