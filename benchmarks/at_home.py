"""Whether the named measures stay right, or are absent with a reason, on ill voices and at home."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from _speech import read_rows

from privsdk import Baseline, Session, measure
from privsdk._audio import read_audio
from privsdk._core import SAMPLE_RATE, load_measures
from privsdk_export.data import disturbances, voices
from privsdk_export.data.augment import coloured_noise
from privsdk_export.data.degrade import add_noise

Measure = Callable[..., Session]
Disturbed = tuple[str, np.ndarray, int]

_UNTUNED, _TUNING = ("fold4", "fold5", "test"), ("fold1", "fold2", "fold3", "validation")
_KINDS = ("reading", "speech", "vowel", "syllables")
_BASELINE_SESSIONS = 7
# Against seven sessions that are all alike, a person's own spread is half of everyone's.
_ONE_USUAL_SPREAD = 2
_WAIT_SECONDS = 2


def read(row: dict[str, str]) -> np.ndarray:
    samples = read_audio(Path(row["path"]))
    if row.get("end"):
        samples = samples[round(float(row["start"]) * SAMPLE_RATE) : round(float(row["end"]) * SAMPLE_RATE)]
    return samples


def show(title: str, hits: list[bool], note: object = "") -> None:
    print(f"| {title} | {np.mean(hits):.1%} | {sum(hits)} of {len(hits)} | {note} |", flush=True)


def usable(run: Measure, data: Path, parts: tuple[str, ...]) -> None:
    for corpus in ("pvqd", "italian", "voiced"):
        rows = read_rows(data, corpus)
        reasons = [run(read(row), task=row.get("task", "vowel")).reason for row in rows]
        chosen = {row["speaker"] for row in read_rows(data, corpus, *parts)}
        held = [reason is None for reason, row in zip(reasons, rows, strict=True) if row["speaker"] in chosen]
        show(f"usable in {corpus}", held)
        show(
            "the same, with everyone",
            [not reason for reason in reasons],
            dict(Counter(filter(None, reasons))),
        )
    taken = [
        run(samples, task=kind).reason is None
        for corpus in ("pvqd", "italian")
        for row in read_rows(data, corpus, *parts)
        for samples in [read(row)]
        for kind in _KINDS[1:]
        if kind != row["task"].replace("reading", "speech")
    ]
    show("usable as another task", taken)


def sounds(run: Measure, title: str, paths: list[Path]) -> None:
    taken = {path: [kind for kind in _KINDS if not run(path, None, task=kind).reason] for path in paths}
    by_kind = Counter(kind for kinds in taken.values() for kind in kinds)
    show(f"{title} usable as any task", [bool(kinds) for kinds in taken.values()], dict(by_kind))


def syllable_trains(run: Measure, data: Path, parts: tuple[str, ...]) -> None:
    random, errors, uneven = np.random.default_rng(1), defaultdict(list), []
    for row in (row for row in read_rows(data, "italian", *parts) if row["task"] == "syllables"):
        samples = read(row)
        cut = [samples[place] for place in voices.find_syllables(samples)]
        for rate in range(1, 9):
            intervals = (1 + random.uniform(0, 0.15) * random.normal(size=6 * rate).clip(-2, 2)) / rate
            train, onsets = voices.syllable_train(cut, intervals, random.uniform(0.6, 1), random)
            values = run(add_noise(train, coloured_noise(len(train), random), 35), task="syllables").values
            steps = np.diff(onsets)
            errors[rate].append(abs((values["syllable_rate"] or 0) * steps.mean() - 1))
            uneven.append(abs((values["syllable_irregularity"] or 1) - steps.std(ddof=1) / steps.mean()))
    missed = {rate: int(sum(error > 0.05 for error in each)) for rate, each in errors.items()}
    show("syllable_rate within 5%", [error <= 0.05 for each in errors.values() for error in each], missed)
    show("syllable_irregularity within 0.02", [error <= 0.02 for error in uneven])


def planted_vowels(run: Measure, seed: int) -> None:
    random, ratios, tremors = np.random.default_rng(seed), defaultdict(list), []

    def vowel(periods: np.ndarray) -> dict[str, float | None]:
        formants = np.array([750, 1150, 2500]) * random.lognormal(0, 0.07, 3)
        samples = voices.pulsed_vowel(periods, np.ones(len(periods)), formants, (80, 100, 130))
        return run(0.05 * add_noise(samples, random.normal(size=len(samples)), 40), task="vowel").values

    for hertz in (80, 100, 130, 170, 220, 260, 300):
        for percent in (0.3, 0.5, 1, 2, 4, 6) * 3:
            periods = (1 + percent / 113 * random.normal(size=4 * hertz)) / hertz
            planted = 100 * abs(np.diff(periods)).mean() / periods.mean()
            ratios[hertz].append((vowel(periods)["jitter"] or 0) / planted)
        for rate, depth in zip(random.uniform(3, 12, 6), random.uniform(1.5, 6, 6), strict=True):
            shake = depth / 100 * np.sin(2 * np.pi * rate * np.arange(4 * hertz) / hertz)
            values = vowel((1 + shake + 0.005 * random.normal(size=4 * hertz)) / hertz)
            tremors.append(
                (abs((values["tremor_rate"] or 0) - rate), abs((values["tremor_depth"] or 0) / depth - 1))
            )
    for share in (0.2, 0.1):
        hits = {hertz: [abs(ratio - 1) <= share for ratio in each] for hertz, each in ratios.items()}
        missed = {hertz: each.count(False) for hertz, each in hits.items()}
        show(f"jitter within {share:.0%}", [hit for each in hits.values() for hit in each], missed)
    show(
        "tremor's rate within 0.3 Hz and depth within 20%",
        [rate < 0.3 and depth < 0.2 for rate, depth in tremors],
    )


def disturb(
    clean: np.ndarray, knocks: list[np.ndarray], television: np.ndarray, random: np.random.Generator
) -> Iterator[Disturbed]:
    """`clean` begins and ends with a wait, and its speech has a root mean square of 0.04."""
    length, seconds = len(clean), np.arange(len(clean)) / SAMPLE_RATE
    made = np.zeros((4, SAMPLE_RATE))
    made[0, :200] = random.normal(size=200) * np.exp(-np.arange(200) / 30)
    made[1] = np.sin(2 * np.pi * random.uniform(50, 150) * seconds[:SAMPLE_RATE]) * np.exp(
        -30 * seconds[:SAMPLE_RATE]
    )
    made[2, :6000] = np.sin(2 * np.pi * random.uniform(400, 1500) * seconds[:6000])
    made[3] = knocks[random.integers(len(knocks))]
    for name, sound in zip(("a click", "a thump", "a beep", "a sneeze"), made, strict=True):
        samples = clean.copy()
        samples[random.choice([800, length - SAMPLE_RATE]) :][:SAMPLE_RATE] += 0.3 * sound / abs(sound).max()
        yield name, samples, SAMPLE_RATE
    for name, sound, decibels in (
        ("hum", disturbances.hum(length, random), 20),
        ("a television", television, 15),
    ):
        sound = np.resize(sound, length)
        yield name, clean + 0.04 * 10 ** (-decibels / 20) * sound / sound.std(), SAMPLE_RATE
    yield "a settling offset", clean + 0.05 * np.exp(-seconds / 0.15), SAMPLE_RATE
    fine = soxr.resample(clean, SAMPLE_RATE, 48_000)
    yield "clipping at 48 kHz", (fine / np.quantile(abs(fine), 0.98)).clip(-1, 1), 48_000
    yield "two microphones", np.column_stack([fine, np.roll(fine, 7)]), 48_000
    yield "noise suppression", disturbances.phone_suppression(clean, random), SAMPLE_RATE
    yield "an 8 kHz headset", soxr.resample(clean, SAMPLE_RATE, 8000), 8000


def disturbed(run: Measure, data: Path, parts: tuple[str, ...], knocks: list[np.ndarray]) -> None:
    random, missed = np.random.default_rng(2), defaultdict(list)
    culprits: dict[str, Counter[str]] = defaultdict(Counter)
    talk = read_rows(data, "librispeech-voices", *parts)
    steady = {each.name for each in load_measures().card.measures if not each.sensitive}
    for row in read_rows(data, "pvqd", *parts)[::3]:
        samples, run_task = read(row), partial(run, task=row["task"])
        clean = np.pad(0.04 * samples / samples.std(), _WAIT_SECONDS * SAMPLE_RATE)
        noise = coloured_noise(len(clean), random)
        clean = (clean + 0.04 * 10 ** (-35 / 20) * noise / noise.std()).astype(np.float32)
        baseline, usual = Baseline(_BASELINE_SESSIONS), run_task(clean)
        if not all(baseline.add(usual) for _ in range(_BASELINE_SESSIONS)):
            continue
        for name, changed, rate in disturb(clean, knocks, read(talk[random.integers(len(talk))]), random):
            session, moved = run_task(changed, rate), []
            if not session.reason and not session.warnings:
                change = baseline.compare(session)
                moved = [key for key, value in change.values.items() if abs(value or 0) > _ONE_USUAL_SPREAD]
                moved = [key for key in moved if key in steady or not change.conditions_changed]
            missed[name].append(bool(moved))
            culprits[name].update(f"{key} in {row['task']}" for key in moved)
    for name, each in missed.items():
        show(f"moved, unreported, by {name}", each, dict(culprits[name].most_common(3)))
    show("moved, unreported, by any", [one for each in missed.values() for one in each])


def retest(run: Measure, data: Path, parts: tuple[str, ...]) -> None:
    """Print ICC(2,1) between a sitting's two readings of one passage."""
    sittings = defaultdict(list)
    for row in (row for row in read_rows(data, "italian") if row["task"] == "reading"):
        sittings[row["speaker"], row["day"]].append(run(read(row), task="reading").values)
    chosen = {row["speaker"] for row in read_rows(data, "italian", *parts)}
    for name in load_measures().card.task("reading").measures:
        figures = []
        for speakers in (chosen, {speaker for speaker, _ in sittings}):
            pairs = [
                [one[name] for one in two]
                for key, two in sittings.items()
                if key[0] in speakers and len(two) == 2
            ]
            values = np.array([pair for pair in pairs if None not in pair], float).reshape(-1, 2)
            people, error = 2 * values.mean(axis=1).var(ddof=1), np.diff(values).var(ddof=1) / 2
            order = np.diff(values).mean() ** 2 - 2 * error / len(values)
            figures.append(f"{(people - error) / (people + error + order):.2f} of {len(values)}")
        print(f"| test-retest ICC of {name} | {figures[0]} | with everyone, {figures[1]} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    parser.add_argument("--measures", help="an id or a folder, in place of the newest")
    parser.add_argument("--tuning", action="store_true", help="use the speakers who may choose settings")
    parser.add_argument("--sounds", type=Path, nargs="*", default=[], help="further files without speech")
    parser.add_argument("--only", nargs="*", help="usable, sounds, syllables, vowels, disturbed or retest")
    options = parser.parse_args()
    data, parts = options.data, _TUNING if options.tuning else _UNTUNED

    def run(audio: Path | np.ndarray, rate: int | None = SAMPLE_RATE, *, task: str) -> Session:
        return measure(audio, rate, task=task, measures=options.measures or load_measures().id)

    def all_sounds() -> None:
        sounds(
            run, "sounds of unheard kinds", [Path(row["path"]) for row in read_rows(data, "noise", *parts)]
        )
        sounds(run, "all sounds", [Path(row["path"]) for row in read_rows(data, "noise")])
        if options.sounds:
            sounds(run, "further sounds", options.sounds)

    kind = "dog bark" if options.tuning else "person sneeze"
    clips = [read(row) for row in read_rows(data, "noise") if row["label"] == kind]
    knocks = [np.resize(np.roll(clip, SAMPLE_RATE // 3 - abs(clip).argmax()), SAMPLE_RATE) for clip in clips]
    steps: dict[str, Callable[[], None]] = {
        "usable": partial(usable, run, data, parts),
        "sounds": all_sounds,
        "syllables": partial(syllable_trains, run, data, parts),
        "vowels": partial(planted_vowels, run, int(options.tuning)),
        "disturbed": partial(disturbed, run, data, parts, knocks),
        "retest": partial(retest, run, data, parts),
    }
    print("| | share | count | of those that miss |\n|---|---|---|---|")
    for name in options.only or steps:
        steps[name]()


if __name__ == "__main__":
    main()
