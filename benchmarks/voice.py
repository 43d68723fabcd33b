"""Whose windows the voice check keeps, what it costs, and whether enrolment notices a second person."""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from _common import describe_machine
from _speech import read_rows
from _turns import Case, acted_states, by_speaker, partners, read_speech, repeat_visits, set_aside

from privsdk import Extractor, Voice
from privsdk._core import BUNDLED, HOP_SAMPLES, SAMPLE_RATE, Detector
from privsdk._voice.check import RULE, Rule, Turns, likeness
from privsdk._voice.embedding import NEWEST_SPEAKER_MODEL, Embedder
from privsdk._voice.enrolment import MIN_SECONDS, ONE_PERSON, hear, unity, unpack

Counts = dict[str, dict[str, np.ndarray]]
"""By kind and speaker: the participant's windows kept and heard, and then the other person's."""

_MOST_OTHERS = 0.09
_DRAWS = 40
_FEWEST_WINDOWS = MIN_SECONDS * SAMPLE_RATE // HOP_SAMPLES + 1
_UNCHANGED = ("librispeech", "speechocean")


def embeddings(recordings: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([hear(samples, SAMPLE_RATE) for samples in recordings])


def with_voices(cases: Sequence[Case]) -> Iterator[tuple[Case, Voice]]:
    """Some corpora hold less of a person than `Voice.enrol` asks for."""
    voices = {}
    for case in cases:
        if case.speaker not in voices:
            voices[case.speaker] = Voice._unchecked(embeddings(case.enrolment))
        yield case, voices[case.speaker]


def new_counts() -> Counts:
    return defaultdict(lambda: defaultdict(lambda: np.zeros(4)))


def tally(counts: Counts, case: Case, heard: np.ndarray, kept: np.ndarray) -> None:
    is_own = case.conversation.is_own
    counts[case.kind][case.speaker] += [
        own.sum() for who in (is_own, ~is_own) for own in (who[kept], who[heard])
    ]


def shares(speakers: dict[str, np.ndarray]) -> np.ndarray:
    """Return `[speakers, 2]`: how much of their own speech is kept, and of the other person's."""
    counts = np.array(list(speakers.values()))
    return counts[:, ::2] / np.maximum(counts[:, 1::2], 1)


def print_table(counts: Counts) -> None:
    print("| conversations | speakers | participant kept | worst speaker | other person kept |")
    print("|---" * 5 + "|")
    for kind, speakers in counts.items():
        each = shares(speakers)
        draws = each[np.random.default_rng(0).integers(len(each), size=(2000, len(each)))].mean(axis=1)
        own, other = (
            f"{100 * mean:.0f}% ({100 * low:.0f} to {100 * high:.0f})"
            for mean, low, high in zip(
                each.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0), strict=True
            )
        )
        print(f"| {kind} | {len(each)} | {own} | {each[:, 0].min():.0%} | {other} |", flush=True)


def report(cases: Sequence[Case]) -> None:
    extractor, counts, seconds = Extractor(), new_counts(), np.zeros(2)
    for case, voice in with_voices(cases):
        numbers = []
        for index, each in enumerate((None, voice)):
            began = time.process_time()
            starts = extractor.extract(case.conversation.samples, SAMPLE_RATE, voice=each).starts
            seconds[index] += time.process_time() - began
            numbers.append(np.round(starts * SAMPLE_RATE / HOP_SAMPLES).astype(int))
        tally(counts, case, *numbers)
    print_table(counts)
    print(
        f"In these conversations the check adds {seconds[1] / seconds[0] - 1:.0%} to the CPU time of extract."
    )


def cost(cases: Sequence[Case]) -> None:
    """One person alone is the dearest case, as the check then saves the extractor nothing."""
    extractor, seconds, heard = Extractor(), np.zeros(2), 0.0
    for case, voice in with_voices(cases):
        samples = np.concatenate(case.enrolment)
        heard += len(samples) / SAMPLE_RATE
        for index, each in enumerate((None, voice)):
            began = time.process_time()
            extractor.extract(samples, SAMPLE_RATE, voice=each)
            seconds[index] += time.process_time() - began
    size = (BUNDLED / NEWEST_SPEAKER_MODEL / "voice.onnx").stat().st_size
    without, checked = 1000 * seconds / heard
    print(f"One person alone: {without:.2f} ms of CPU a second, and {checked:.2f} with the check.")
    print(f"The model has {size / 1000:.0f} kB. {describe_machine()}")


def tune(cases: Sequence[Case]) -> None:
    """Keep the most of the participant, over all kinds, while little of the other person passes."""
    scored = []
    for case, voice in with_voices(cases):
        model, voiceprint, coherence = unpack(voice)
        blocks = Embedder(model, Detector()).push(case.conversation.samples, last=True)
        likenesses = [[likeness(window, voiceprint) for window in block] for block in blocks]
        heard = np.flatnonzero([each is not None for block in likenesses for each in block])
        scored.append((case, coherence, likenesses, heard))

    def count(rule: Rule) -> Counts:
        counts = new_counts()
        for case, coherence, likenesses, heard in scored:
            turns = Turns(coherence, rule)
            is_kept = np.array(
                [*(each for block in likenesses for each in turns.push(block)), *turns.push([], last=True)]
            )
            tally(counts, case, heard, heard[is_kept[heard]])
        return counts

    def merit(rule: Rule) -> tuple[bool, float]:
        kept = {kind: shares(speakers) for kind, speakers in count(rule).items()}
        others = np.concatenate([kept[kind][:, 1] for kind in _UNCHANGED]).mean()
        return bool(others <= _MOST_OTHERS), float(np.mean([each[:, 0].mean() for each in kept.values()]))

    grid = product((0.1, 0.2), (step / 50 for step in range(12, 27)), (0.15, 0.3), (0.02, 0.1))
    best = max((Rule(*values) for values in grid), key=merit)
    print(f"The best is {best}, and the runtime has {RULE}.")
    print_table(count(best))


def second_person(data: Path, tuning: bool) -> None:
    alone: list[float] = []
    halves: list[float] = []
    quarters: list[float] = []
    draws: list[float] = []
    random = np.random.default_rng(0)
    for corpus in _UNCHANGED:
        speakers = by_speaker(read_rows(data, corpus, "validation" if tuning else "test"))
        rows = {name: embeddings(set_aside(own)[0]) for name, own in speakers.items()}
        for pair in partners(speakers):
            own, other = (rows[each[0]["speaker"]] for each in pair)
            alone.append(unity(own))
            for outcomes, taken in ((halves, len(own) // 2), (quarters, len(own) // 4)):
                outcomes.append(unity(np.concatenate([own[:-taken], other[:taken]])))
        for own_rows in speakers.values():
            sentences = [hear(row["path"]) for row in own_rows[:20]]
            for _ in range(_DRAWS):
                drawn = np.concatenate([sentences[at] for at in random.permutation(len(sentences))[:14]])
                draws += [unity(drawn), unity(drawn[:_FEWEST_WINDOWS])] * (len(drawn) >= _FEWEST_WINDOWS)
    if tuning:
        lowest = min(alone + draws)
        print(f"One person's parts have a cosine of {lowest:.2f} at least; the runtime asks {ONE_PERSON}.")
    wrongly = np.sum(np.array(draws) < ONE_PERSON)
    print(f"Of {len(draws)} draws of 14 sentences, or of their first 20 s, refused as two people: {wrongly}")
    refused = ", ".join(str(np.sum(np.array(each) < ONE_PERSON)) for each in (alone, halves, quarters))
    print(f"Of {len(alone)} enrolments, refused as two people (alone, half another's, a quarter): {refused}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    parser.add_argument("--tuning", action="store_true", help="choose the settings, on other speakers")
    arguments = parser.parse_args()
    cases = [*read_speech(arguments.data, arguments.tuning), *acted_states(arguments.data, arguments.tuning)]
    if arguments.tuning:
        tune(cases)
    else:
        report([*cases, *repeat_visits(arguments.data)])
        cost([case for case in cases if case.kind in _UNCHANGED])
    second_person(arguments.data, arguments.tuning)


if __name__ == "__main__":
    main()
