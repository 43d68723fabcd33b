"""A study that listens learns the participant's voice from their tasks, and then hears only them."""

import json
import re
import shutil

import numpy as np
import pytest

from privsdk import Extractor, PrivsdkError, measure, read_features
from privsdk._core import load_model
from privsdk._device.device import Device
from privsdk._protocol import StudyTask
from privsdk._voice.enrolment import hear

from ...people import DINNER, ENDS, ENROLMENT, TWO_PEOPLE, my_voice
from ...sounds import RATE, encode
from ..change_examples import EARLIER, STUDY, change_link, queued, session
from ..examples import FIXTURES, link
from ..examples import queued as queued_vectors

PASSIVE = STUDY.model_copy(update={"listening": True})
FIRST, SECOND = np.array_split(ENROLMENT, 2)


def pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


@pytest.fixture
def join(folder):
    with Device(folder) as device:
        yield lambda study=PASSIVE, **fields: device.enrol(change_link(**fields), study=study) or device


def test_a_study_of_vectors_waits_for_the_voice_too_and_then_leaves_others_out(privsdk, listen, folder):
    card = load_model().card
    assert (
        "learns your voice"
        in privsdk("study", "enrol", link("pooled", model=card.id, hash=card.hash), "--yes").out
    )
    assert listen(pcm(DINNER), "--queue").refused("listening waits", "0 of 20 s")
    assert "given 0 of 20 s" in listen(pcm(ENROLMENT), "--task", "Sustained vowel").out
    assert "knows your voice, and" in listen(pcm(ENROLMENT), "--task", "diary").out
    heard = float(re.search(r"([\d.]+) s of speech", listen(pcm(DINNER), "--queue").out)[1])
    assert 0.4 < heard / Extractor().extract(DINNER, RATE).meta.seconds_speech < 0.75
    with Device(folder) as device:
        assert [record.task for record in queued_vectors(device)] == ["Sustained vowel", "diary", None]


def test_listening_waits_for_the_voice_and_then_leaves_others_out(privsdk, listen, join, tmp_path):
    device = join()
    first, dinner = encode(tmp_path / "first.wav", FIRST), encode(tmp_path / "dinner.wav", DINNER)
    assert listen(pcm(DINNER), "--queue").refused("listening waits", "0 of 20 s")
    assert "Listening waits" in privsdk("study", "queue", first, "--task", "story").out
    assert "Listening waits" in privsdk("study", "queue", first, "--task", "story").out
    assert privsdk("study", "queue", dinner).refused("listening waits")
    assert "knows your voice, and" in listen(pcm(SECOND), "--task", "passage").out
    assert "left out as another person's" in listen(pcm(DINNER), "--queue").err
    assert privsdk("study", "queue", dinner, "--task", "story").status == 0
    assert [(record.task, record.others_percent) for record in queued(device)] == [
        ("Story", None),
        ("passage", None),
        (None, 40),
        ("Story", None),
    ]
    status = json.loads(privsdk("study", "status", "--json").out)
    assert status["voice"].keys() == {"enrolled", "seconds", "needed_seconds"}
    with pytest.raises(PrivsdkError, match="only your speech"):
        device.add(session(0), None)


def test_two_people_in_the_tasks_start_it_again(listen, join):
    device = join()
    assert "sound like two people" in listen(pcm(TWO_PEOPLE), "--task", "story").err
    assert (device.status().voice.enrolled, device.status().voice.seconds) == (False, 0)


@pytest.mark.parametrize("samples", [FIRST, ENROLMENT], ids=["half learned", "learned"])
def test_a_renewal_keeps_the_voice_and_a_withdrawal_leaves_no_trace_of_it(join, folder, samples):
    device, rows = join(), hear(samples, RATE)
    device.voice.learn(rows)
    before = device.status().voice
    trace = my_voice()._to_json()[-60:].encode() if before.enrolled else rows[0, :8].tobytes()
    assert join(token="r" * 43).status().voice == before and trace in (folder / "device.db").read_bytes()
    device.begin_withdrawal()
    assert not any(trace in file.read_bytes() for file in folder.iterdir())


def test_a_study_without_a_spoken_task_cannot_check_and_says_so(privsdk, join):
    device = join(PASSIVE.model_copy(update={"tasks": [StudyTask(name="ah", kind="vowel", prompt="Ah")]}))
    device.add(session(0), None)
    assert queued(device)[0].others_percent is None
    assert "whatever anyone says" in privsdk("study", "status").out


def test_a_study_that_began_without_the_check_carries_on(folder, restart):
    shutil.copytree(FIXTURES.with_name("version-3") / "python", folder)
    device = restart()
    device.enrol(change_link(**EARLIER), study=PASSIVE)
    device.add(session(0, measures=EARLIER["model"]), None)
    assert device.status().voice is None and queued(device)[-1].progress.filled == 1


def test_with_noise_no_share_leaves(restart, clock):
    (device := restart()).enrol(change_link(epsilon=1, budget=9), study=PASSIVE)
    device.voice.learn(hear(ENROLMENT, RATE))
    dinner = measure(DINNER, RATE, voice=device.voice.for_listening())
    for _ in range(4):
        device.add(dinner, None)
    clock.now += device.link.period_seconds
    assert device.flush() == 1 and "others" not in queued(device)[0].to_json()


def test_version_4_of_the_store_opens_whole(folder, restart):
    shutil.copytree(FIXTURES.with_name("version-4") / "python", folder)
    device = restart()
    assert 10 < device.status().voice.seconds < 20
    assert device.voice.learn(hear(SECOND, RATE))
    assert 0.3 < measure(DINNER, RATE, voice=device.voice.for_listening()).others_share < 0.5


def test_listening_into_a_file_takes_a_voice(listen, tiny, tmp_path):
    my_voice().save(tmp_path / "me.json")
    assert listen(pcm(DINNER), "--model", tiny, "-o", "dinner.npz", "--voice", "me.json").status == 0
    starts = read_features(tmp_path / "dinner.npz").starts
    assert len(starts) > 35 and not ((starts > ENDS[1]) & (starts < ENDS[3])).any()
