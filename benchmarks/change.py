"""What a baseline notices and lets pass: acted states, planted changes, other rooms and phones."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from _speech import read_rows, resynthesise
from scipy import signal
from sklearn.metrics import roc_auc_score

from privsdk import Baseline, Change, Extractor, measure
from privsdk._audio import read_audio
from privsdk._core import SAMPLE_RATE
from privsdk_export.data.acoustics import convolve, limit_band, room_response
from privsdk_export.data.augment import microphone_response
from privsdk_export.data.degrade import add_noise, through_codec

SESSIONS = 7
TUNING_ACTORS = {"emo-03", "emo-08", "emo-11", "emo-13", "emo-12"}

Alteration = Callable[[np.ndarray], np.ndarray]


def compare(usual: Sequence[Any], session: Any) -> Change | None:
    baseline = Baseline(len(usual))
    if not all(map(baseline.add, usual)) or getattr(session, "reason", None):
        return None
    return baseline.compare(session)


def acted_states(rows: list[dict[str, str]], hear: Callable[[str], Any]) -> dict[str, float]:
    """Hold out each neutral sentence in turn. It and the actor's other states meet the same baseline."""
    actors: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        actors[row["speaker"]][row["state"]].append(hear(row["path"]))
    distances: dict[str, list[float]] = defaultdict(list)
    for states in actors.values():
        for index, held_out in enumerate(states["neutral"]):
            usual = (states["neutral"][index + 1 :] + states["neutral"][:index])[:SESSIONS]
            for state, sessions in (states | {"neutral": [held_out]}).items():
                changes = (compare(usual, session) for session in sessions)
                distances[state] += [change.distance if change else 0 for change in changes]
    neutral = distances.pop("neutral")
    return {
        state: roc_auc_score([0] * len(neutral) + [1] * len(others), neutral + others)
        for state, others in sorted(distances.items())
    }


def alterations(noises: list[np.ndarray], random: np.random.Generator) -> dict[str, Alteration]:
    def noisy(samples: np.ndarray) -> np.ndarray:
        return add_noise(samples, random.normal(size=len(samples)), 10)

    def planted(samples: np.ndarray) -> np.ndarray:
        return resynthesise(samples, 1.4, 0.4)

    return {
        "as it is": lambda samples: samples,
        "20 dB quieter, in 16 bits": lambda samples: np.round(samples * 3276.8) / 32768,
        "as Opus at 16 kbit/s": lambda samples: through_codec(samples, "opus", 16_000),
        "in white noise at 10 dB": noisy,
        "in everyday noise at 10 dB": lambda samples: add_noise(
            samples, noises[random.integers(len(noises))], 10
        ),
        "through a telephone band": lambda samples: limit_band(samples, 300, 3400, 4),
        "in a room, RT60 0.6 s, half direct": lambda samples: convolve(
            samples, room_response(0.6, 0, random)
        ),
        "in a room, RT60 0.3 s, close": lambda samples: convolve(samples, room_response(0.3, 6, random)),
        "through another microphone": lambda samples: signal.fftconvolve(
            samples, microphone_response(random), "same"
        ),
        "**40% longer, 0.4 of the pitch range**": planted,
    }


def altered_sessions(
    rows: list[dict[str, str]], joined: int, altered: dict[str, Alteration], most: int
) -> dict[str, str]:
    """Return how often a session is unusual in unchanged conditions, and how often conditions changed."""
    speakers, outcomes = defaultdict(list), defaultdict(list)
    for row in rows:
        speakers[row["speaker"]].append(Path(row["path"]))
    for paths in speakers.values():
        starts = range(0, len(paths) - joined + 1, joined)[: SESSIONS + most]
        audio = [np.concatenate([read_audio(path) for path in paths[at : at + joined]]) for at in starts]
        usual = [measure(samples, SAMPLE_RATE) for samples in audio[:SESSIONS]]
        for samples in audio[SESSIONS:]:
            for name, alter in altered.items():
                change = compare(usual, measure(alter(samples), SAMPLE_RATE))
                moved = bool(change and change.conditions_changed)
                outcomes[name].append((bool(change and change.unusual) and not moved, moved))
    cells = {name: "{:.1%} ({:.0%})".format(*np.mean(values, axis=0)) for name, values in outcomes.items()}
    return cells | {"sessions": str(len(outcomes["as it is"]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    parser.add_argument("--tuning", action="store_true", help="use the speakers on whom settings are chosen")
    arguments = parser.parse_args()
    data, part = arguments.data, "validation" if arguments.tuning else "test"

    emodb = read_rows(data, "emodb")
    chosen = [row for row in emodb if (row["speaker"] in TUNING_ACTORS) == arguments.tuning]
    sources: dict[str, Any] = {"measures": (chosen, measure)}
    if not arguments.tuning:
        sources["measures, with the five actors who chose settings"] = (emodb, measure)
        sources |= {
            f"`{model}`, pooled": (chosen, Extractor(model).extract) for model in ("paper-1", "sealed-2")
        }
    for title, source in sources.items():
        areas = acted_states(*source)
        each = ", ".join(f"{state} {area:.3f}" for state, area in areas.items())
        print(f"{title}: mean AUC {np.mean(list(areas.values())):.3f} ({each})", flush=True)

    noises = [read_audio(Path(row["path"])) for row in read_rows(data, "noise")]
    altered = alterations(noises, np.random.default_rng(0))
    columns = {
        "librispeech, 12 s": altered_sessions(read_rows(data, "librispeech", part), 1, altered, 10),
        "speechocean, two sentences": altered_sessions(read_rows(data, "speechocean", part), 2, altered, 3),
        "speechocean, one sentence": altered_sessions(read_rows(data, "speechocean", part), 1, altered, 3),
        "emodb, one sentence": altered_sessions(
            [row for row in emodb if row["state"] == "neutral"], 1, altered, 4
        ),
    }
    print(f"\n| unusual, and not put down to conditions (conditions changed) | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for name in [*altered, "sessions"]:
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main()
