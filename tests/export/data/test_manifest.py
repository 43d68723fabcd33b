import numpy as np
import pytest
import soundfile

from privsdk._core.errors import PrivsdkError
from privsdk._tables import read_manifest
from privsdk_export.data.corpora import Clip, fingerprint

CLEAN = """path,speaker,label,text,sex,age,matched
audio/a.wav,Jürgen,healthy,"GRÜSS DICH, SCHÖN",m,41.5,1
audio/b.wav,007,pathological,,f,,0
"""
SEMICOLONS = """path;speaker;label;text;sex;age;matched
audio/a.wav;Jürgen;healthy;GRÜSS DICH, SCHÖN;m;41,5;1
audio/b.wav;007;pathological;;f;;0
"""
AS_SAVED = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "semicolons and decimal commas": SEMICOLONS.encode(),
    "Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "separator hint": f"sep=;\n{SEMICOLONS}".encode(),
    "title and empty rows": f"Speaker list,,\n\n{CLEAN},,,,,,\n\n".encode(),
    "capitals": CLEAN.replace("path,speaker", " Path, SPEAKER").replace("healthy", "Healthy").encode(),
    "spelled out": CLEAN.replace(",m,", ",Male,").replace("f,,0", "F,NA,FALSE").encode(),
    "data frame": CLEAN.replace("41.5,1", "41.5,1.0").encode(),
    "other spaces and accents": CLEAN.replace(" ", "\u00a0 ").replace("ü", "u\u0308").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "audio").mkdir()
    for name in "ab":
        soundfile.write(tmp_path / "audio" / f"{name}.wav", np.linspace(-0.5, 0.5, 32_000), 16_000)

    def read(content, required=("speaker",)):
        (tmp_path / "manifest.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(tmp_path / "manifest.csv", required)

    return read


def test_cells_become_typed_values(read):
    first, second = read(CLEAN)
    assert (first.speaker, first.text, first.age, first.matched) == (
        "Jürgen",
        "GRÜSS DICH, SCHÖN",
        41.5,
        True,
    )
    assert (second.speaker, second.text, second.age, second.matched) == ("007", None, None, False)


@pytest.mark.parametrize("saved", AS_SAVED)
def test_a_spreadsheets_file_reads_the_same(read, saved):
    assert read(AS_SAVED[saved]) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column named path"),
        ("path,speaker\n", "no rows"),
        ("path,label\naudio/a.wav,healthy\n", "no column named speaker"),
        ("path,speaker,Speaker\naudio/a.wav,a,b\n", "two columns are named speaker"),
        ("path,speaker\naudio/a.wav,a\naudio/gone.wav,b\n", "row 3: there is no file"),
        ("path,speaker\naudio/a.wav,\n", "row 2: speaker is empty"),
        ("path,speaker,age\naudio/a.wav,a,old\n", "row 2: age is 'old'"),
        ("path,speaker,age\naudio/a.wav,a,41,5\n", "row 2: more cells than columns"),
        ("path,speaker,start,end\naudio/a.wav,a,2,1\n", "end must be after start"),
        ('path,speaker\naudio/a.wav,"a\naudio/b.wav,b\n', "quotation marks"),
    ],
)
def test_a_fault_is_named_in_one_line(read, content, cause):
    with pytest.raises(PrivsdkError, match=cause) as refusal:
        read(content)
    assert "\n" not in str(refusal.value)


def test_start_and_end_cut_a_turn_out_of_a_file(read):
    whole, turn = read("path,speaker,start,end\naudio/a.wav,a,,\naudio/a.wav,a,0.5,1.25\n")
    np.testing.assert_array_equal(turn.read(), whole.read()[8_000:20_000])


def test_a_file_that_is_replaced_is_decoded_again(read):
    (recording,) = read("path,speaker\naudio/a.wav,a\n")
    assert len(recording.read()) == 32_000
    soundfile.write(recording.path, np.zeros(8000), 16_000)
    assert len(recording.read()) == 8000


def test_each_row_hears_its_own_channel_and_is_cached_apart(read, tmp_path):
    sides = np.random.default_rng(0).uniform(-0.5, 0.5, (8000, 2)).astype(np.float32)
    soundfile.write(tmp_path / "audio" / "a.wav", sides, 16_000, "FLOAT")
    rows = read("path,speaker,channel\naudio/a.wav,a,1\naudio/a.wav,a,2.0\n")
    np.testing.assert_allclose(np.column_stack([row.read() for row in rows]), sides, atol=1e-6)
    first, second = fingerprint([Clip("interviews", row, "train") for row in rows])
    assert first != second
