"""End to end, through PortAudio and ALSA, from the null sink of a PulseAudio server of the test's own."""

import ctypes.util
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from privsdk import PrivsdkError, read_features
from privsdk._device.listening.microphone import Input, choose_input

from ...sounds import HELLO, HELLO_FILE
from .signals import wait_for


@pytest.fixture
def alsa(require, tmp_path_factory):
    """Return an environment in which ALSA knows only the given devices."""
    require(ctypes.util.find_library("asound") and ctypes.util.find_library("portaudio"), "PortAudio on ALSA")
    require(not list(Path("/dev/snd").glob("pcm*")), "a machine without sound cards")

    def configure(devices):
        path = tmp_path_factory.mktemp("alsa") / "alsa.conf"
        path.write_text(devices)
        return os.environ | {"ALSA_CONFIG_PATH": str(path), "PULSE_SERVER": f"unix:{path}.absent"}

    return configure


@pytest.fixture
def room(require, alsa):
    require("pulseaudio")
    require("paplay")
    require(list(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so")), "ALSA's pulse plugin")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as home:
        environment = alsa("pcm.default { type pulse device room.monitor }") | {
            "PULSE_SERVER": f"unix:{home}/socket",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            **dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"], home),
        }
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--disable-shm",
            "--realtime=no",
            "--high-priority=no",
        ]
        command += ["-L", "module-null-sink sink_name=room norewinds=1"]
        command += ["-L", f"module-native-protocol-unix socket={home}/socket auth-anonymous=1"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:

            def run(*command):
                return subprocess.run(command, env=environment, capture_output=True, check=True).stdout

            try:
                wait_for(Path(home, "socket").exists)
                yield SimpleNamespace(
                    environment=environment,
                    server=server,
                    play=lambda: run("paplay", HELLO_FILE),
                    is_heard=lambda: run("pactl", "list", "short", "source-outputs"),
                )
            finally:
                server.kill()


def match_with_hello(window):
    """The tiny model's vectors are raw audio. Return how well one matches its best place in the example."""
    energy = np.convolve(HELLO**2, np.ones(len(window)), "valid") + 1e-6
    return (np.correlate(HELLO, window) / np.sqrt(energy * (window @ window))).max()


def test_speech_in_the_room_is_kept_and_ctrl_c_loses_nothing(room, start, tiny, extractor, tmp_path):
    process = start("-o", "a.npz", "--model", tiny, env=room.environment)
    assert any(b"Listening to default" in line for line in process.stderr)
    wait_for(room.is_heard)
    room.play()
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 0
    found = read_features(tmp_path / "a.npz")
    # A busy machine may drop a little audio on its way through the sound server.
    assert found.meta.windows >= 0.7 * extractor.extract(HELLO_FILE).meta.windows
    assert np.nanmedian([match_with_hello(window) for window in found.vectors[::3]]) > 0.9
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_the_microphone_is_closed_between_stretches(room, start, tmp_path):
    process = start("--listen", 1, "--every", 600, "--device", "DEF", env=room.environment)
    assert b"no signal, 1.0 s heard" in process.stdout.readline()
    wait_for(lambda: not room.is_heard())
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 0
    assert len(list(tmp_path.iterdir())) == 1


def test_a_microphone_that_goes_away_leaves_what_it_heard(room, start, tiny, tmp_path):
    impatient = "import privsdk._device.listening.microphone as m; m._STALL_SECONDS = 4"
    process = start("-o", "a.npz", "--model", tiny, prepare=impatient, env=room.environment)
    assert any(b"Listening to default" in line for line in process.stderr)
    wait_for(room.is_heard)
    room.play()
    room.server.kill()
    assert process.wait(120) == 1
    assert process.stderr.read().splitlines()[-1].startswith(b"error: default: ")
    assert read_features(tmp_path / "a.npz").meta.windows > 10


def test_devices_are_listed(room, start):
    out, _ = start("--list-devices", env=room.environment).communicate(timeout=120)
    assert out.startswith(b"  0  default (") and out.endswith(b" Hz, the default)\n")


def test_no_microphone_is_one_line(alsa, start, tmp_path):
    process = start(env=alsa("pcm.default { type hw card 0 }"))
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1 and b"no microphone was found; connect one" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("prepare", "advice"),
    [
        ("import ctypes.util; ctypes.util.find_library = lambda name: None", b"apt install libportaudio2"),
        ("sys.modules['sounddevice'] = None", b'pip install ".[mic]"'),
    ],
    ids=["PortAudio", "sounddevice"],
)
def test_a_missing_library_is_one_line(start, require, prepare, advice):
    require(
        os.name == "posix" and os.uname().sysname == "Linux", "Linux, where PortAudio is not in the wheel"
    )
    process = start(prepare=prepare)
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1 and advice in line


def test_a_portaudio_that_fails_to_start_is_one_line(privsdk, tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text(
        "class PortAudioError(Exception): ...\nraise PortAudioError('Unanticipated host error', -9999)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    assert privsdk("listen", "--list-devices").refused("PortAudio cannot start (Unanticipated host error)")


def test_a_device_is_chosen_by_number_or_name():
    inputs = [Input(n, name, 1, 48_000, n == 5) for n, name in [(2, "USB"), (3, "USB 2"), (5, "Built-in")]]
    assert [choose_input(inputs, wanted).number for wanted in (None, "3", "usb", "built")] == [5, 3, 2, 5]
    for wanted, cause in [("4", "no microphones match 4"), ("b", "3 microphones match b")]:
        with pytest.raises(PrivsdkError, match=cause):
            choose_input(inputs, wanted)
    with pytest.raises(PrivsdkError, match="no default"):
        choose_input(inputs[:2], None)
