import json
import os
import traceback
from pathlib import Path

import numpy as np
import pytest

from privsdk import PrivsdkError, Voice, measure
from privsdk._voice.enrolment import ONE_PERSON, unity

from ..people import DINNER, ENROLMENT, MINE, TWO_PEOPLE, my_voice
from ..sounds import RATE, encode, hello_at, noise

FIXTURE = Path(__file__).parent / "fixtures" / "voice-1.json"


def voiceprint(voice):
    return np.array(json.loads(voice._to_json())["voiceprint"])


def test_files_and_arrays_give_the_same_voice(tmp_path):
    halves = np.array_split(ENROLMENT, 2)
    files = [encode(tmp_path / f"{n}.wav", half, codec="pcm_f32le") for n, half in enumerate(halves)]
    from_files = Voice.enrol([files[0], str(files[1])])
    assert from_files._to_json() == Voice.enrol(halves, sample_rate=RATE)._to_json()
    assert 20 < from_files.seconds < len(ENROLMENT) / RATE
    assert voiceprint(Voice.enrol([hello_at(48_000)] * 7, 48_000)) @ voiceprint(from_files) > 0.9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([MINE], RATE), "too little speech"),
        ((noise(25, 0.01), RATE), r"too little speech to learn a voice \(0 s of 20\)"),
        ((TWO_PEOPLE, RATE), "two people"),
        (([],), "no recordings"),
        (([MINE],), "give sample_rate"),
        ((["absent.wav"],), "absent.wav: cannot read"),
        (("absent.wav", RATE), "leave sample_rate out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_enrolment_says_why_it_cannot(arguments, cause):
    with pytest.raises(PrivsdkError, match=cause):
        Voice.enrol(*arguments)


def test_breath_or_a_few_odd_seconds_are_no_second_person_and_half_of_the_speech_is():
    def rows(odd_pieces, cosine, length=1):
        pieces = np.zeros((14, 2), np.float32)
        pieces[:] = 1, 0
        pieces[:odd_pieces] = length * np.array([cosine, np.sqrt(1 - cosine**2)])
        return np.random.default_rng(0).permutation(pieces).repeat(8, axis=0)

    assert unity(rows(3, 0.45)) > ONE_PERSON > unity(rows(7, 0.45))
    assert unity(rows(5, 0, length=0.1)) > ONE_PERSON > unity(rows(5, 0))


def test_a_long_recording_is_heard_only_in_part(monkeypatch):
    monkeypatch.setattr("privsdk._voice.enrolment.MAX_SECONDS", 21)
    assert 21 <= Voice.enrol(np.concatenate([ENROLMENT, TWO_PEOPLE]), RATE).seconds < 23


def test_only_its_owner_can_read_a_saved_voice(tmp_path):
    my_voice().save(path := tmp_path / "me.json")
    assert Voice.load(path)._to_json() == my_voice()._to_json()
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_a_saved_voice_replaces_only_a_voice(tmp_path):
    for _ in range(2):
        my_voice().save(tmp_path / "me.json")
    before = (recording := encode(tmp_path / "me.wav", MINE)).read_bytes()
    with pytest.raises(PrivsdkError, match=r"me\.wav"):
        my_voice().save(recording)
    assert recording.read_bytes() == before


def test_version_1_opens_whole():
    voice = Voice.load(FIXTURE)
    assert json.loads(voice._to_json()) == json.loads(FIXTURE.read_text())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "upgrade privsdk"),
        ({"model_id": "voice-99"}, "upgrade privsdk"),
        ({"model_hash": "0" * 64}, "enrol it again"),
        ({"voiceprint": [0.123456] * 3}, "is not a voice"),
        ({"voiceprint": [0.123456, float("nan")]}, "is not a voice"),
    ],
)
def test_a_voice_that_does_not_fit_is_refused_and_not_shown(tmp_path, change, cause):
    (path := tmp_path / "me.json").write_text(json.dumps(json.loads(my_voice()._to_json()) | change))
    with pytest.raises(PrivsdkError, match=cause) as refusal:
        measure(DINNER, RATE, voice=Voice.load(path))
    assert "0.123456" not in "".join(traceback.format_exception(refusal.value))


def test_what_is_no_voice_is_named(tmp_path):
    with pytest.raises(PrivsdkError, match="not JSON"):
        Voice.load(encode(tmp_path / "me.wav", MINE))
    with pytest.raises(PrivsdkError, match=r"Voice\.load"):
        measure(MINE, RATE, voice="me.json")
