"""Run a DACS model's int8 encoder as a device does: size, speed, word error rate and memory."""

import argparse
import tempfile
import time
from pathlib import Path

import jiwer
import numpy as np
import soundfile
from _common import EXAMPLE, describe_machine
from _interfaces import Commands

from privsdk_export.dacs.card import INT8_ENCODER_FILE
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
    parser.add_argument("--minutes", type=int, nargs="*", default=[1, 5], help="lengths, for memory")
    arguments = parser.parse_args()

    catalogue, _ = read_dataset(read_recipe(arguments.recipe, arguments.data), "test")
    chosen = [each for each in catalogue if (each.corpus, each.part) == (arguments.corpus, "test")]
    truth, server = [normalise(each.text or "") for each in chosen], Server(arguments.model)
    print(f"{describe_machine()}; {len(chosen)} recordings, {len(' '.join(truth).split())} words\n")
    with tempfile.TemporaryDirectory() as folder:
        audio, sent = Path(folder, "audio.wav"), Path(folder, "sent.npz")
        device, texts, seconds, began = Device(arguments.model, int8=True), [], 0.0, time.process_time()
        for utterance in chosen:
            soundfile.write(audio, utterance.recording.read(), 16_000, "FLOAT")
            seconds += device.encode_file(audio, sent, force=True)[1]
            texts.append(normalise(server.transcribe(sent)))
        print(f"CPU seconds for a second of speech: {(time.process_time() - began) / seconds:.2f}")
        print(f"On disk: {(arguments.model / INT8_ENCODER_FILE).stat().st_size / 1e6:.0f} MB")
        print(f"Word error rate: {jiwer.wer(truth, texts):.2%}", flush=True)
        example, rate = soundfile.read(EXAMPLE, dtype="int16")
        options = ("--int8", "--force", "-o", sent, "--model", arguments.model.resolve())
        for minutes in arguments.minutes:
            soundfile.write(audio, np.resize(example, minutes * 60 * rate), rate)
            _, megabytes = Commands(Path(folder)).privsdk("dacs", "encode", audio, *options)
            print(f"Peak memory on {minutes} min: {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
