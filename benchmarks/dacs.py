"""Run a DACS model's float and int8 encoders as a device does: size, speed, word error rate and memory."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import jiwer
import numpy as np
import soundfile
from _common import EXAMPLE, describe_machine
from memory import peak_megabytes

from privsdk_export.dacs.card import ENCODER_FILE, INT8_ENCODER_FILE
from privsdk_export.dacs.dataset import read_dataset
from privsdk_export.dacs.device import Device
from privsdk_export.dacs.recipe import read_recipe
from privsdk_export.dacs.server import Server
from privsdk_export.data.transcripts import normalise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("recipe", type=Path, help="the model's, which says who the test speakers are")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--corpus", default="librispeech")
    parser.add_argument("--every", type=int, default=1, help="take one in so many test recordings")
    parser.add_argument("--minutes", type=int, nargs="*", default=[1, 60], help="lengths, for memory")
    arguments = parser.parse_args()

    catalogue, _ = read_dataset(read_recipe(arguments.recipe, arguments.data), "test")
    chosen = [each for each in catalogue if (each.corpus, each.part) == (arguments.corpus, "test")]
    chosen = chosen[:: arguments.every]
    truth, server = [normalise(each.text or "") for each in chosen], Server(arguments.model)
    print(f"{describe_machine()}; {len(chosen)} recordings, {len(' '.join(truth).split())} words\n")
    print("| encoder | size | CPU seconds a second | word error rate |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        audio, sent = Path(folder, "audio.wav"), Path(folder, "sent.npz")
        for file in (ENCODER_FILE, INT8_ENCODER_FILE):
            device = Device(arguments.model, int8=file == INT8_ENCODER_FILE)
            texts, seconds, began = [], 0.0, time.process_time()
            for utterance in chosen:
                soundfile.write(audio, utterance.recording.read(), 16_000, "FLOAT")
                seconds += device.encode_file(audio, sent, force=True)[1]
                texts.append(normalise(server.transcribe(sent)))
            cost, size = (time.process_time() - began) / seconds, (arguments.model / file).stat().st_size
            print(
                f"| {file} | {size / 1e6:.0f} MB | {cost:.2f} | {jiwer.wer(truth, texts):.2%} |", flush=True
            )
        example, rate = soundfile.read(EXAMPLE, dtype="int16")
        encode = [sys.executable, "-m", "privsdk", "dacs", "encode", "--int8", "--force", "-o", str(sent)]
        encode += ["--model", str(arguments.model)]
        for minutes in arguments.minutes:
            soundfile.write(audio, np.resize(example, minutes * 60 * rate), rate)
            print(f"{minutes} min in int8: {peak_megabytes([*encode, str(audio)]):.0f} MB")


if __name__ == "__main__":
    main()
