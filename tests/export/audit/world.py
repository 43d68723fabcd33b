"""Made-up corpora in which speaker, sex, words and illness can all be heard, and models that hear them."""

import csv
from itertools import permutations

import numpy as np
import soundfile

from ...sdk.tiny_model import graph, write_model

RATE = 16_000
FORMANTS = dict(zip(" abcdefghij", np.geomspace(500, 3500, 11), strict=True))
WORDS = ["".join(letters) for letters in permutations("acegj", 3)]
MARKUP = '<script>document.title = "taken"</script>'
ROLES = {
    "readers": ["speakers", "transcripts"],
    "crowd": ["voices"],
    "clinic": ["clinical"],
    "vowels": ["second_clinical"],
    "rated": ["rated"],
    "phones": ["phones"],
    "pins": ["digits"],
    "sounds": ["noise"],
}


def say(text, person, rng, ill=False, letter_seconds=0.1):
    """A buzz at the person's pitch and colour, with a formant for each letter. `ill`, up to 1, adds hiss."""
    own = np.random.default_rng(person)
    pitch = own.uniform(90, 130) * (1 + person % 2)
    count = round(letter_seconds * RATE)
    frequencies = np.fft.rfftfreq(count, 1 / RATE)
    colour = np.exp(np.interp(frequencies, np.linspace(0, 8000, 17), own.normal(0, 0.5, 17)))
    buzz = (np.arange(count) * pitch / RATE + rng.uniform()) % 1 - 0.5
    shapes = [
        colour * (0.3 + 8 * np.exp(-((np.log((frequencies + 1) / FORMANTS[letter]) / 0.08) ** 2)))
        for letter in text
    ]
    samples = np.concatenate([np.fft.irfft(np.fft.rfft(buzz) * shape, count) for shape in shapes])
    samples *= np.repeat([1 + 3 * (ord(letter) % 3) for letter in text], count)
    return 0.1 * samples / samples.std() + rng.normal(0, max(0.05 * ill, 0.002), len(samples))


def write_world(folder):
    """Write the corpora and their split, and return the plan's path."""
    rng, rows, split = np.random.default_rng(0), {name: [] for name in ROLES}, {}

    def add(corpus, person, part, samples, **cells):
        path = folder / corpus / f"{len(rows[corpus])}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, RATE, "FLOAT")
        split[f"p{person}"] = part
        rows[corpus].append({"path": path.name, "speaker": f"p{person}", "sex": "mf"[person % 2]} | cells)

    def sentence():
        return " ".join(rng.choice(WORDS, 3))

    for person, part in enumerate(["train"] * 6 + ["validation"] * 4 + ["test"] * 8):
        for _ in range(11 if part == "train" else 20):
            text = sentence()
            add("readers", person, part, say(text, person, rng), text=text, age=20 + 30 * (person % 2))
    for person in range(100, 124):
        add("crowd", person, "train" if person < 112 else "test", say(sentence(), person, rng))
    for corpus, people in (("clinic", range(200, 280)), ("vowels", range(300, 320))):
        for person in people:
            ill = person % 4 > 1
            cells = {"label": "ill" if ill else "healthy", "session": person, "age": 20 + 30 * (person % 2)}
            cells |= {"matched": int(person < 240)} if corpus == "clinic" else {}
            add(corpus, person, f"fold{1 + person % 5}", say("a" * 12, person, rng, ill), **cells)
    for person in range(400, 406):
        for digit in "abcdefghij" * 3:
            add("pins", person, "test", say(digit, person, rng, letter_seconds=0.4), text=digit)
    for person in range(500, 504):
        add("sounds", person, "test" if person % 2 else "validation", say("a" * 10, person, rng))
    for person in range(600, 650):
        ill = rng.random()
        cells = {"severity": round(100 * ill), "age": round(rng.normal(40 + 20 * ill, 5)), "site": person % 3}
        add("rated", person, f"fold{1 + person % 5}", say("a" * 12, person, rng, ill), **cells)
    for person in range(700, 704):
        add("phones", person, "test", say(sentence(), person, rng))
    for corpus, own in rows.items():
        write_rows(folder / corpus / "manifest.csv", own)
    write_rows(folder / "split.csv", [{"group": group, "part": part} for group, part in split.items()])
    return write_plan(folder / "plan.toml", ROLES)


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_plan(path, corpora, head='split = "split.csv"\n'):
    tables = [
        f"[corpora.{name}]\nmanifest = '{name}/manifest.csv'\nroles = {ROLES[name]}\ncredit = '{MARKUP}'\n"
        "late_sessions_from = 210\n"
        for name in corpora
    ]
    path.write_text(head + "".join(tables))
    return path


def write_spectral_model(folder, speakers=(), deaf=False, **fields):
    """A model whose vectors are a spectrum in 32 bands, spread over the 896. A deaf one's are constant."""
    angles = np.outer(np.arange(128), np.arange(64)) * 2 * np.pi / 128
    bands = np.tile(np.repeat(np.eye(32), 2, axis=0), (2, 1))
    spread = np.random.default_rng(0).uniform(0, 0.01, (32, 896)) * (not deaf)
    nodes = [
        ("Reshape", ["samples", "shape"], "frames", {}),
        ("MatMul", ["frames", "waves"], "parts", {}),
        ("Abs", ["parts"], "sizes", {}),
        ("ReduceMean", ["sizes"], "spectrum", {"axes": [1], "keepdims": 0}),
        ("MatMul", ["spectrum", "bands"], "banded", {}),
        ("Add", ["banded", "floor"], "positive", {}),
        ("Log", ["positive"], "levels", {}),
        ("MatMul", ["levels", "spread"], "vectors", {}),
    ]
    waves = np.hanning(128)[:, None] * np.hstack([np.cos(angles), np.sin(angles)])
    matrices = {"waves": waves, "bands": bands, "spread": spread, "floor": 1e-4}
    constants = {name: np.float32(value) for name, value in matrices.items()}
    extractor = graph(
        nodes, {"samples": ["batch", 3200]}, {"vectors": ["batch", 896]}, shape=[-1, 25, 128], **constants
    )
    training = {"corpora": [], "speakers": list(speakers), "seed": 0}
    return write_model(folder, extractor, training=training, **fields)


def write_fold_models(folder, seed=0, deaf=False):
    for fold in range(5):
        speakers = [f"p{person}" for person in range(200, 320) if person % 5 != fold]
        write_spectral_model(folder / f"seed{seed}-fold{fold + 1}", speakers, deaf)
