"""The library's microphone in Chromium, on devices with two channels."""

import numpy as np
import pytest
import soundfile

from .phone import WEB, Phone, launch

RATE = 48_000
PITCH = 1000
TIME = np.arange(10 * RATE) / RATE
TONE = 0.25 * np.sin(2 * np.pi * PITCH * TIME)
DEVICES = {
    "one microphone": [TONE],
    "inverted": [TONE, -TONE],
    "half a period apart": [TONE, np.roll(TONE, RATE // PITCH // 2)],
    "on the left": [TONE, 0 * TONE],
    "on the right, beside an offset": [0 * TONE + 0.5, TONE],
}
HEAR = """async () => {
  const { Microphone } = await import("/microphone/microphone.js");
  const chunks = [];
  for await (const chunk of await Microphone.open()) if (chunks.push([...chunk]) === 4) break;
  return chunks;
}"""


@pytest.mark.parametrize("channels", DEVICES.values(), ids=DEVICES)
def test_one_channel_is_heard_whole(channels, playwright, serve_folder, tmp_path):
    soundfile.write(tmp_path / "microphone.wav", np.column_stack(channels), RATE)
    with launch(playwright, tmp_path / "microphone.wav") as browser:
        phone = Phone(browser)
        phone.open(serve_folder(WEB / "dist"))
        chunks = phone.page.evaluate(HEAR)
    # The median, since a busy machine can leave a gap.
    assert np.median(np.abs(chunks[1:])) == pytest.approx(np.median(np.abs(TONE)), rel=0.1)
