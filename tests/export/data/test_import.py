import csv
import runpy
import shutil
import struct
import sys
from collections import Counter

import numpy as np
import openpyxl
import pytest
import soundfile

from privsdk._commands.main import main
from privsdk._tables import read_manifest
from privsdk_export.data.importers.confounds import matched_speakers, predictive_facts
from privsdk_export.data.importers.layouts.chat import spoken_words
from privsdk_export.data.importers.layouts.found import Row

HEADER = """@UTF8
@Begin
@Participants:\tPAR Participant, INV Investigator
@ID:\teng|test|PAR|57;06.|male|||Participant|||
@ID:\teng|test|INV|30;|female|||Investigator|||
"""
OVERVIEW = "AufnahmeID,AufnahmeTyp,AufnahmeDatum,Diagnose,SprecherID,Geburtsdatum,Geschlecht,Pathologien\n"


def tone(seconds=1.0, rate=16_000):
    return 0.5 * np.sin(2 * np.pi * 200 * np.arange(int(seconds * rate)) / rate)


def put(path, content=None, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        soundfile.write(path, tone(content or 1, rate), rate)


@pytest.fixture
def corpus(tmp_path):
    return tmp_path / "corpus"


@pytest.fixture
def run(tmp_path, corpus, capsys):
    """Import, and return the manifest's rows, the skipped reasons and standard error."""

    def call(layout, *options, folder=corpus, status=0, name="manifest"):
        manifest = tmp_path / "out" / f"{name}.csv"
        with pytest.raises(SystemExit) as stop:
            main(["import", layout, str(folder), "-o", str(manifest), *map(str, options)])
        errors = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Checking")]
        assert stop.value.code == status, errors
        if status:
            (line,) = errors
            return line
        listing = manifest.with_name(f"{name}-skipped.csv")
        lines = listing.read_text("utf-8").splitlines() if listing.exists() else []
        return read_manifest(manifest), Counter(row["reason"] for row in csv.DictReader(lines)), errors

    return call


@pytest.fixture
def invented(recipes, corpus, monkeypatch):
    def make(layout):
        monkeypatch.syspath_prepend(recipes)
        monkeypatch.setattr(sys, "argv", ["make", layout, str(corpus), "12"])
        runpy.run_path(str(recipes / "make_small_talkbank.py"), run_name="__main__")

    return make


@pytest.mark.parametrize(
    ("tier", "words"),
    [
        ("&-uh <the boy> [//] the girl's (.) goin(g) . [+ exc]", "UH THE BOY THE GIRL'S GOING"),
        ("ice_cream &=laughs xxx &+fr cup+board +...", "ICE CREAM FR CUP BOARD"),
        ("gonna [: going to] 0is dog@o [* s:r] we:ll (1.5) ?", "GONNA DOG WELL"),
        ("no [x 3] <I see> [x 2] cafe\u0301 don\u2019t !", "NO NO NO I SEE I SEE CAFÉ DON'T"),
        ("0 .", ""),
        ("मुझे हिन्दी पसंद है । தமிழ் น้ำ", "मुझे हिन्दी पसंद है தமிழ் น้ำ"),
        ("كَتَبَ می\u200cروم שָׁלוֹם צה״ל 帕金森病 。", "كَتَبَ می\u200cروم שָׁלוֹם צה״ל 帕金森病"),
        ("≠cat ye↑s o⌈kay⌉ col·lega ẹ̀kọ́ 'so'", "CAT YES OKAY COL·LEGA Ẹ̀KỌ́ SO"),
    ],
)
def test_chat_codes_are_removed_and_spoken_words_stay(tier, words):
    assert spoken_words(tier) == words


@pytest.mark.parametrize(("codec", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_only_the_participants_timed_turns_are_kept(run, corpus, codec, newline):
    transcript = HEADER + (
        "@G:\tStory\n"
        "*INV:\ttell me . \x150_1000\x15\n"
        "*PAR:\tone . \x15900_2000\x15\n"
        "%mor:\tn|too n|many n|words .\n"
        "*PAR:\tuntimed .\n"
        "@G:\tTalk\n"
        "*PAR:\ttwo \x152000_3000\x15 three\n\tfour \x154000_5000\x15 .\n"
        "*INV:\tbetween . \x153000_4000\x15\n"
        "*PAR:\tinterrupted . \x155000_6500\x15\n"
        "*INV:\tsorry . \x155500_6500\x15\n"
        "*PAR:\tso &*INV:mhm then . \x156500_7000\x15\n"
        "*PAR:\txxx . \x157000_8000\x15\n"
        "*PAR:\tbackwards . \x158500_8000\x15\n"
        '*PAR:\tcut . \x15%snd:"tb01"_9000_11000\x15\n'
        "*PAR:\tlate . \x1512000_13000\x15\n"
    )
    put(corpus / "transcript/TB/TB01a.cha", transcript.replace("\n", newline).encode(codec))
    put(corpus / "TB/tb01a.MP3", 10)
    put(corpus / "N/n01.wav")
    put(corpus / "transcript/N/n02.cha", HEADER)
    put(corpus / "transcript/N/._n02.cha", b"\0\5")
    rows, skipped, _ = run("coelho")
    assert [(row.text, row.start, row.end) for row in rows] == [
        ("ONE", 0.9, 2),
        ("TWO", 2, 3),
        ("THREE FOUR", 4, 5),
        ("CUT", 9, 10),
    ]
    assert {(row.speaker, row.label, row.sex, row.age) for row in rows} == {
        ("coelho-tb01", "pathological", "m", 57)
    }
    assert skipped == {
        "turns without a time bullet": 1,
        "turns in which someone else speaks": 2,
        "turns without intelligible words": 1,
        "recordings or turns shorter than 0.1 s": 1,
        "turns after the end of their recording": 1,
        "recordings without a transcript": 1,
        "transcripts without audio": 1,
    }


def test_the_invented_coelho_corpus_imports_without_a_warning(run, invented):
    invented("coelho")
    rows, skipped, warnings = run("coelho")
    assert Counter(row.label for row in rows) == {"healthy": 24, "pathological": 24}
    assert (skipped, warnings) == ({"turns without a time bullet": 12}, [])


def test_adress_labels_come_from_folders_or_from_the_test_table(run, invented, corpus):
    invented("adress")
    put(corpus / "train/Normalised_audio-chunks/cc/S001.wav", 0.2)
    rows, _, _ = run("adress")
    assert len(rows) == 48
    assert {row.speaker: row.label for row in rows} == {
        f"adress-S{number:03}": "healthy" if number % 2 else "pathological" for number in range(1, 13)
    }
    shutil.move(corpus / "test/meta_data_test.txt", corpus)
    rows, _, _ = run("adress", folder=corpus / "test", name="test")
    assert [(row.speaker, row.sex, row.age) for row in rows[::8]] == [
        ("adress-S009", "f", 57),
        ("adress-S011", "m", 57),
    ]
    (corpus / "meta_data_test.txt").unlink()
    assert "meta_data_test.txt" in run("adress", folder=corpus / "test", name="none", status=1)


def test_librispeech_with_a_split_and_a_limit(run, corpus, tmp_path):
    put(corpus / "SPEAKERS.TXT", ";ID |SEX| SUBSET\n19   | F | train | 25.1 | A |B| C\n20 | M | train\n")
    for speaker in (19, 20):
        chapter = corpus / f"train/{speaker}/7"
        put(
            chapter / f"{speaker}-7.trans.txt", "".join(f"{speaker}-7-{n} SAY  {n}\r\n\r\n" for n in range(4))
        )
        for number in range(3):
            put(chapter / f"{speaker}-7-{number}.flac")
    put(corpus / "train/19/7/19-7-0.flac", b"not audio")
    put(tmp_path / "split.csv", "group,part\nls-19,train\n")
    options = ("--split", tmp_path / "split.csv", "--per-speaker", 1)
    (row,), skipped, _ = run("LibriSpeech", *options, folder=corpus / "train")
    assert (row.speaker, row.text, row.sex, row.session) == ("ls-19", "SAY 1", "f", "7")
    assert skipped["recordings that cannot be decoded"] == 1
    assert skipped.total() == 7


def test_speechocean_finds_audio_by_name(run, corpus):
    put(corpus / "WAVE/SPEAKER0036/000360013.WAV")
    tables = {"utt2spk": "000360013 0036\n000360014 0036", "text": "000360013\tIT'S SO"}
    for name, text in (tables | {"spk2age": "0036\t21", "spk2gender": "0036\tf"}).items():
        put(corpus / "test" / name, text)
    (row,), skipped, _ = run("speechocean")
    assert (row.speaker, row.text, row.sex, row.age) == ("so-0036", "IT'S SO", "f", 21)
    assert skipped.total() == 1


def test_voiced_signals_are_converted(run, corpus):
    for name, diagnosis in (("voice001", "healthy"), ("voice002", "reflux laryngitis"), ("voice003", "x")):
        put(corpus / f"{name}-info.txt", f"ID\t{name}\n\t\nAge:\t32\nGender:\tM\nDiagnosis:\t{diagnosis}\r\n")
        put(corpus / f"{name}.hea", f"{name} 1 8000 8000\n{name}.dat 32 2.0e9(-70000000)/NU 0 0\n#<age>: 32")
        put(corpus / f"{name}.dat", (tone(rate=8000) * 2e9 - 7e7).astype("<i4").tobytes())
    (corpus / "voice003.hea").unlink()
    rows, skipped, _ = run("voiced")
    assert [(row.speaker, row.label, row.sex, row.age) for row in rows] == [
        ("voiced-001", "healthy", "m", 32),
        ("voiced-002", "pathological", "m", 32),
    ]
    np.testing.assert_allclose(rows[0].read()[500:-500], tone()[500:-500], atol=1e-3)
    assert skipped == {"recordings that cannot be decoded": 1}


def nsp(samples, rate):
    data = (samples * 2**15).astype("<i2").tobytes()
    header = b"Nov 20 10:00:00 1997" + struct.pack("<IIHH", rate, len(samples), 2**14, 0xFFFF)
    chunks = b"".join(
        name + struct.pack("<I", len(body)) + body for name, body in ((b"HEDR", header), (b"SDA_", data))
    )
    return b"FORMDS16" + struct.pack("<I", len(chunks)) + chunks


def test_svd_keeps_each_speakers_first_sentence(run, corpus):
    put(corpus / "healthy/overview.csv", OVERVIEW + "9,n,1997-11-20,,5,1977-11-21,w,\n")
    table = OVERVIEW + "10,p,1.2.1999,,5,21.11.1977,w,Ödem\n11,p,1.2.1999,,6,1.2.1976,m,Ödem\n"
    put(corpus / "ill/overview.csv", (table + "13,p,,,7,,m,\n").replace(",", ";").encode("cp1252"))
    for session in (9, 10, 11, 12):
        put(corpus / f"any/{session}/sentences/{session}-phrase.nsp", nsp(tone(rate=50_000), 50_000))
    put(corpus / "any/13/sentences/13-phrase.nsp", b"FORMDS16")
    rows, skipped, _ = run("svd")
    assert [(row.speaker, row.session, row.label, row.sex, row.age) for row in rows] == [
        ("svd-5", "9", "healthy", "f", 19),
        ("svd-6", "11", "pathological", "m", 23),
    ]
    np.testing.assert_allclose(rows[0].read()[500:-500], tone()[500:-500], atol=1e-3)
    assert len(skipped) == skipped.total() == 3


def test_folders_warn_when_the_recorder_or_the_length_gives_the_label_away(run, corpus):
    for number in range(8):
        put(corpus / f"Healthy/{number}.wav", 1 + number / 100)
        put(corpus / f"=Ill/{number}/take.flac", 2 + number / 100, rate=8000)
    put(corpus / "stray.wav")
    rows, skipped, warnings = run("folders")
    assert Counter(row.label for row in rows) == {"healthy": 8, "=ill": 8}
    assert len({row.speaker for row in rows}) == 16
    assert skipped.total() == 1
    assert [line.split(" alone")[0] for line in warnings if "(AUC 1.00)" in line] == [
        "warning: duration",
        "warning: sample rate",
        "warning: codec",
    ]


def test_matching_removes_an_age_confound(run, corpus):
    lines = []
    for number in range(1, 41):
        kind, age = ("n", 20 + number) if number <= 20 else ("p", 10 + number)
        lines.append(f"{number},{kind},2000-06-01,,{number},{2000 - age}-01-01,{'wm'[number % 2]},\n")
        put(corpus / f"{number}-phrase.wav", 0.2)
    put(corpus / "overview.csv", OVERVIEW + "".join(lines))
    rows, _, (warning,) = run("svd", "--match")
    assert "age alone predicts" in warning
    assert "score on matched rows" in warning
    assert Counter(row.label for row in rows if row.matched) == {"healthy": 12, "pathological": 12}


def test_facts_that_are_unrelated_to_the_label_rarely_warn():
    random = np.random.default_rng(0)
    labels = ["a", "b"] * 30

    def warned(effect):
        speakers = [
            {"age": random.normal(effect * ill), "sex": "fm"[random.normal(effect * (ill - 0.5)) > 0]}
            for ill in [0, 1] * 30
        ]
        return [name for name, _ in predictive_facts(labels, speakers)]

    assert sum(len(warned(0)) for _ in range(40)) < 10
    assert warned(2) == ["age", "sex"]


def test_matched_speakers_pair_off_by_sex_and_age():
    random = np.random.default_rng(1)
    rows = [
        Row(None, str(n), random.choice(["a", "b"]), sex=random.choice(["f", "m"]), age=random.integers(90))
        for n in range(120)
    ]
    matched = matched_speakers(rows)
    assert len(matched) > 40
    for sex in "fm":
        ages = [
            sorted(row.age for row in rows if (row.sex, row.label) == (sex, label) and row.speaker in matched)
            for label in "ab"
        ]
        assert np.abs(np.subtract(*ages)).max() <= 3


def test_bad_calls_get_one_line_and_lose_nothing(run, corpus, tmp_path):
    assert "is not a folder" in run("coelho", status=1)
    put(corpus / "a/1.wav")
    assert "coelho needs audio in N/" in run("coelho", status=1)
    assert "leave out --match" in run("folders", "--match", status=1)
    put(tmp_path / "out/manifest.csv", "edited")
    assert "exists" in run("folders", status=1)
    assert (tmp_path / "out/manifest.csv").read_text() == "edited"


def test_one_of_several_participants_must_be_named(run, corpus):
    people = "".join(f"@ID:\teng|t|PAR{n}|{30 + n};||||Participant|||\n" for n in (0, 1))
    turns = "*PAR0:\task . \x150_400\x15\n*PAR1:\t↑café . \x15500_900\x15\n"
    transcript = f"@UTF8\n@Begin\n@Participants:\tPAR0 Participant, PAR1 Participant\n{people}{turns}"
    put(corpus / "transcript/TB/tb01.cha", transcript)
    put(corpus / "TB/tb01.wav")
    assert "--participant must name one" in run("coelho", status=1)
    put(corpus / "transcript/TB/tb02.cha", transcript.replace("↑", "").encode("cp1252"))
    put(corpus / "TB/tb02.wav")
    put(corpus / "TB/tb02.flac")
    (row,), skipped, _ = run("coelho", "--participant", "par1")
    assert (row.text, row.age) == ("CAFÉ", 31)
    assert set(skipped) == {
        "transcripts that cannot be read as UTF-8",
        "recordings with the same name as another",
    }


def test_folders_take_what_extract_reads_and_list_the_rest(run, corpus):
    names = ["9.15\u202fAM.wav", "no\u00a0break.wav", "می\u200cروم.wav", "b.sph", "c.unknown", "d"]
    put(corpus / "a/p/cut.wav", 2)
    for name in names:
        soundfile.write(corpus / "a/p" / name, tone(), 16_000, format="NIST")
    (corpus / "a/p/cut.wav").write_bytes((corpus / "a/p/cut.wav").read_bytes()[:20_000])
    put(corpus / "a/p/notes.txt", "seen twice")
    put(corpus / "a/p/slow.wav", rate=4000)
    rows, skipped, warnings = run("folders")
    assert {row.path.name for row in rows} == {*names, "cut.wav"}
    assert set(skipped) == {
        "files without readable audio",
        "recordings with a sample rate outside 8000 to 192000 Hz",
    }
    assert "cut.wav: truncated" in warnings[0]


def test_a_chosen_channel_is_all_that_the_lab_hears(run, corpus):
    put(corpus / "a/mono.wav")
    soundfile.write(corpus / "a/interview.wav", np.stack([0.1 * tone(), tone()], axis=1), 16_000)
    (row,), skipped, _ = run("folders", "--channel", 2, "--track", 1)
    assert skipped == {"recordings without that track or channel": 1}
    np.testing.assert_allclose(row.read(), tone(), atol=1e-3)
    other = row.model_copy(update={"channel": 1})
    np.testing.assert_allclose(other.read(), 0.1 * tone(), atol=1e-3)


def workbook(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def test_pvqd_joins_each_recording_to_its_ratings(run, corpus, tmp_path):
    for name in ("BL01 ENSS", "PT101ENSS", "la 9 ENSS", "NYU5 ENSS"):
        put(corpus / f"Audio_Files/{name}.wav")
    sheets = corpus / "Ratings Spreadsheets"
    people = [("BL01 ", "M", 46, "nodules"), (), ("PT101", "Female", "75", None)]
    workbook(sheets / "Demographics.xlsx", ("Participant ID ", "Gender", "Age", "Diagnosis"), *people)
    severities = [(" BL01", 10, 14.5), ("PT101", 50, 43), ("LA9", 1, 0), ("NYU5", None, None)]
    workbook(
        sheets / "cape_v_severity_only.xlsx",
        ("CAPE-V",),
        ("File ", "Rater 1", " Average Values"),
        *severities,
    )
    workbook(sheets / "CAPE_V_strain_only.xlsx", ("Average Values", "File"), ("26,7", "PT101"))
    put(sheets / "~$cape_v_severity_only.xlsx", b"a lock")
    _, skipped, _ = run("pvqd")
    rows = read_manifest(tmp_path / "out/manifest.csv", rated=["severity", "strain"])
    assert {row.speaker: (row.site, row.sex, row.age, row.ratings) for row in rows} == {
        "pv-BL01": ("BL", "m", 46, (14.5, None)),
        "pv-PT101": ("PT", "f", 75, (43, 26.7)),
        "pv-LA9": ("LA", None, None, (0, None)),
    }
    assert skipped == {"recordings without a rating of severity": 1}
    put(sheets / "cape_v_severity_only.xlsx", b"not a workbook")
    assert "is not an Excel workbook" in run("pvqd", status=1, name="other")
