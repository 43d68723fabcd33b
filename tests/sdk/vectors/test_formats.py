import csv
import json
from pathlib import Path

import numpy as np
import pytest

from privsdk import Extractor, PrivsdkError, read_features
from privsdk._vectors.formats import read_meta

from ..sounds import HELLO, HELLO_FILE, encode, noise

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1"
each_format = pytest.mark.parametrize("suffix", ["npz", "csv", "jsonl"])


@each_format
def test_a_file_reads_back_exactly(extract, extractor, tmp_path, suffix):
    path = encode(tmp_path / "a.wav", HELLO + noise(len(HELLO) / 16_000, 1e-4), codec="pcm_f32le")
    extract(path, "--format", suffix)
    stored, expected = read_features(f"a.{suffix}"), extractor.extract(path)
    np.testing.assert_array_equal(stored.vectors, expected.vectors, strict=True)
    np.testing.assert_array_equal(stored.starts, expected.starts, strict=True)
    assert stored.meta.model_copy(update={"input_sha256": None}) == expected.meta


@each_format
def test_a_file_without_windows_keeps_its_reason(extract, tmp_path, suffix):
    extract(encode(tmp_path / "a.wav", np.zeros(16_000)), "--format", suffix)
    stored = read_features(f"a.{suffix}")
    assert (stored.vectors.shape, stored.meta.reason) == ((0, 896), "no signal")


def test_the_text_formats_open_with_plain_readers(extract):
    extract(HELLO_FILE, "-o", "a.csv")
    extract(HELLO_FILE, "-o", "a.jsonl")
    table = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    header, *records = map(json.loads, Path("a.jsonl").read_text().splitlines())
    assert json.loads(table[0]["meta"]) == header["meta"]
    assert len(table) == len(records) == 24
    assert float(table[1]["start"]) == records[1]["start"] == 0.19
    assert [float(table[1][f"v{index}"]) for index in range(896)] == records[1]["vector"]


@each_format
def test_version_1_files_and_model_still_open(suffix):
    stored = read_features(VERSION_1 / f"features.{suffix}")
    extractor = Extractor(VERSION_1 / "model")
    np.testing.assert_array_equal(stored.vectors, extractor.extract(HELLO[:6240], 16_000).vectors)
    assert stored.starts.tolist() == [0, 0.19]
    assert extractor.assess(stored).reason == "too little speech"


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_a_text_file_is_whole_however_an_editor_ends_it_and_not_if_it_is_cut(tmp_path, suffix):
    stored, path = VERSION_1 / f"features.{suffix}", tmp_path / f"saved.{suffix}"
    content = stored.read_bytes().rstrip()
    for end in (b"", b"\n\n", b"\r\n\r\n", b"\n \n"):
        path.write_bytes(content + end)
        np.testing.assert_array_equal(read_features(path).vectors, read_features(stored).vectors)
    for lost in range(1, 30):
        path.write_bytes(content[:-lost])
        with pytest.raises(PrivsdkError, match="damaged"):
            read_meta(path)


def rewrite(source, target, old, new):
    if source.suffix == ".npz":
        with np.load(source) as archive:
            np.savez(target, **{**archive, "meta": str(archive["meta"]).replace(old, new)})
    else:
        old, new = (text.replace('"', '""') if source.suffix == ".csv" else text for text in (old, new))
        target.write_text(source.read_text().replace(old, new))
    return target


@each_format
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version":1', '"format_version":2', r"format version 2.*upgrade privsdk"),
        ('"windows":2', '"windows":1', "damaged"),
        ('"model_hash"', '"other"', "damaged"),
    ],
)
def test_a_newer_or_inconsistent_file_is_refused(tmp_path, suffix, old, new, message):
    path = rewrite(VERSION_1 / f"features.{suffix}", tmp_path / f"a.{suffix}", old, new)
    with pytest.raises(PrivsdkError, match=message):
        read_features(path)


@each_format
def test_a_file_cut_anywhere_is_refused(tmp_path, suffix):
    content, path = (VERSION_1 / f"features.{suffix}").read_bytes(), tmp_path / f"a.{suffix}"
    for size in [*range(0, len(content), 499), content.rfind(b"\n", 0, -1) + 1]:
        path.write_bytes(content[:size])
        with pytest.raises(PrivsdkError, match="damaged"):
            read_features(path)


def test_a_pickle_is_never_loaded(tmp_path):
    with np.load(VERSION_1 / "features.npz") as archive:
        np.savez(tmp_path / "a.npz", **{**archive, "starts": archive["starts"].astype(object)})
    with pytest.raises(PrivsdkError, match="damaged"):
        read_features(tmp_path / "a.npz")
