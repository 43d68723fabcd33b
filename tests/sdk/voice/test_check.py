import csv
import re
import tracemalloc
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import soxr

from privsdk import Extractor, Features, MeasureStream, measure, read_features
from privsdk._core import Detector
from privsdk._voice.check import Likeness, Rule, Turns, VoiceCheck

from ..people import DINNER, ENDS, ENROLMENT, MINE, THEIRS, my_voice, talk
from ..sounds import RATE, REPOSITORY, encode, vowel


def theirs(features):
    return (features.starts > ENDS[1]) & (features.starts < ENDS[3])


@pytest.mark.parametrize("vad", ["auto", "off"])
def test_another_person_gives_no_vectors_and_the_rest_are_unchanged(tiny, vad):
    extractor = Extractor(tiny, vad=vad)
    everyone, mine = (extractor.extract(DINNER, RATE, voice=voice) for voice in (None, my_voice()))
    assert theirs(everyone).sum() > 20 and not theirs(mine).any() and len(mine.starts) > 35
    assert np.array_equal(everyone.vectors[np.isin(everyone.starts, mine.starts)], mine.vectors)
    assert "left out as another person's" in mine.meta.warnings[0] and not everyone.meta.warnings
    assert mine.meta.settings.model_dump() == {"vad": vad, "voice": "voice-1"}


def test_another_persons_turn_is_no_pause():
    alone = measure(talk(MINE, MINE)[0], RATE)
    checked, unchecked = (measure(DINNER, RATE, voice=voice) for voice in (my_voice(), None))
    for name, tolerance in (("pitch", 0.02), ("pause_length", 0.3), ("speech_rate", 0.1)):
        assert checked.values[name] == pytest.approx(alone.values[name], rel=tolerance)
    assert unchecked.values["pause_length"] > 1.5 * alone.values["pause_length"]
    assert 0.3 < checked.others_share < 0.5 and checked.seconds_heard == unchecked.seconds_heard


def test_someone_alone_is_measured_as_without_the_check():
    samples, _ = talk(1, MINE, 2, MINE, 7, MINE, 0.5)
    assert measure(samples, RATE, voice=my_voice()) == replace(measure(samples, RATE), others_share=0)


def test_only_others_no_sound_and_a_vowel():
    session = measure(talk(1, THEIRS, THEIRS, 1)[0], RATE, voice=my_voice())
    assert (session.reason, session.others_share) == ("too little speech", 1)
    assert measure(np.zeros(RATE), RATE, voice=my_voice()).reason == "no signal"
    assert measure(np.zeros(0), RATE, voice=my_voice()).reason == "too short"
    assert measure(vowel(2), RATE, task="vowel", voice=my_voice()) == measure(vowel(2), RATE, task="vowel")


@pytest.mark.parametrize(("rate", "longest"), [(RATE, 900), (44_100, 90_000)])
def test_the_chunk_size_never_changes_the_result(extractor, rate, longest):
    samples, voice = soxr.resample(DINNER, RATE, rate), my_voice()
    ends = np.cumsum(np.random.default_rng(0).integers(0, longest, 2000))
    stream, measuring, parts = extractor.stream(rate, voice=voice), MeasureStream(rate, voice=voice), []
    for chunk in np.split(samples, ends[ends < len(samples)]):
        buffer = chunk.copy()
        parts.append(stream.push(buffer))
        measuring.push(buffer)
        buffer[:] = 0
    streamed, whole = Features.join([*parts, stream.flush()]), extractor.extract(samples, rate, voice=voice)
    assert np.array_equal(streamed.vectors, whole.vectors) and np.array_equal(streamed.starts, whole.starts)
    assert streamed.meta == whole.meta and not len(stream.flush().starts)
    assert measuring.flush() == measure(samples, rate, voice=voice)


def test_it_decides_within_five_seconds_and_holds_little_through_any_silence():
    check, second = VoiceCheck(my_voice(), Detector()), talk(1)[0]
    kept = [window for chunk in (MINE, *[second] * 5) for window in check.push(chunk)]
    assert kept[-1].number * 0.19 > len(MINE) / RATE - 0.5
    tracemalloc.start()
    for _ in range(90):
        check.push(second)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 30 * second.nbytes


@pytest.mark.parametrize("seed", range(20))
def test_the_turns_are_the_best_of_all_paths(seed):
    random, rule = np.random.default_rng(seed), Rule(0.2, 0.2, 0.5, 0.1)
    windows = [
        None if random.random() < 0.2 else Likeness(random.uniform(-0.3, 0.9), random.random())
        for _ in range(8)
    ]

    def worth(path):
        evidence = sum(
            own * each.weight * (each.cosine - 0.3) for own, each in zip(path, windows, strict=True) if each
        )
        costs = (0.1 if each is None else 0.5 for each in windows[1:])
        return evidence - sum(cost * (a != b) for cost, (a, b) in zip(costs, pairwise(path), strict=True))

    best = max(product([False, True], repeat=8), key=worth)
    decided = Turns(0.5, rule).push(windows, last=True)
    assert all(a == b for a, b, each in zip(decided, best, windows, strict=True) if each is not None)


def test_the_commands_take_a_voice(privsdk, extract, tmp_path):
    encode(tmp_path / "mine" / "monday.wav", ENROLMENT)
    encode(tmp_path / "theirs.wav", talk(*[THEIRS, 0.33] * 10)[0])
    encode(tmp_path / "evenings" / "dinner.wav", DINNER)
    assert privsdk("voice", "evenings", "-o", "me.json").refused("too little speech")
    assert privsdk("voice", "theirs.wav", "-o", "theirs.wav").refused("also an input")
    assert privsdk("voice", "mine", "-o", "me.json").status == 0
    assert privsdk("voice", "theirs.wav", "-o", "them.json").status == 0
    for voice, share in (("them.json", 1), ("me.json", 0)):
        assert "1 written" in extract("evenings", "-o", "out", "--voice", voice, "--force").out
        assert theirs(read_features(tmp_path / "out" / "dinner.npz")).mean() == pytest.approx(share, abs=0.1)
    assert extract("evenings", "-o", "out").refused("--vad auto --voice, but")
    assert extract("evenings", "--voice", "theirs.wav").refused("is not a voice")
    assert privsdk("measure", "evenings", "-o", "me.json", "--voice", "me.json").refused("also an input")
    assert privsdk("measure", "evenings", "-o", "table.csv", "--voice", "me.json").status == 0
    (row,) = csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())
    assert 0.3 < float(row["others_share"]) < 0.5


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, samples in zip(
        ("monday", "tuesday", "dinner"), (*np.array_split(ENROLMENT, 2), DINNER), strict=True
    ):
        encode(tmp_path / f"{name}.wav", samples)
    (example,) = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/reference" / "voice.md").read_text("utf-8"), re.S
    )
    exec(example, {})
    assert 0.3 < float(capsys.readouterr().out) < 0.5
