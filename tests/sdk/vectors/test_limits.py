"""Files and folders that are too large or too deep get one line, and are not read."""

import io
import os
import shutil
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from privsdk import Extractor, PrivsdkError, read_features
from privsdk._core.documents import read_toml
from privsdk._core.graph import Graph
from privsdk._vectors.formats import npz, read_blocks

from ..sounds import HELLO_FILE

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1"
each_reader = pytest.mark.parametrize("read", [read_features, lambda path: list(read_blocks(path))])


def repacked(path, method=ZIP_DEFLATED, **members):
    with ZipFile(VERSION_1 / "features.npz") as source, ZipFile(path, "w", method) as archive:
        for name in source.namelist():
            archive.writestr(name, members.get(name.removesuffix(".npy")) or source.read(name))
    return path


def header(descr, shape):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


@each_reader
@pytest.mark.parametrize(
    "members",
    [
        {"vectors": header("<f4", (10**12, 896))},
        {"starts": header("<f8", (10**12,))},
        {"meta": header("<U500000000", ())},
        {"method": ZIP_BZIP2},
    ],
)
def test_an_archive_that_could_fill_memory_is_refused(tmp_path, read, members):
    with pytest.raises(PrivsdkError, match="damaged"):
        read(repacked(tmp_path / "a.npz", **members))


@each_reader
def test_the_limit_on_unpacking_holds_for_compressed_files_alone(tmp_path, monkeypatch, read):
    read(packed := repacked(tmp_path / "a.npz"))
    monkeypatch.setattr(npz, "MAX_UNPACKED_BYTES", 1000)
    read(VERSION_1 / "features.npz")
    with pytest.raises(PrivsdkError, match="vectors unpacks to more than the limit"):
        read(packed)


@each_reader
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("kept", [20, -20])
def test_an_endless_line_is_refused(tmp_path, read, suffix, kept):
    (path := tmp_path / f"a.{suffix}").write_bytes((VERSION_1 / f"features.{suffix}").read_bytes()[:kept])
    os.truncate(path, 5 * 10**9)
    with pytest.raises(PrivsdkError, match="line over the limit of 1 MiB"):
        read(path)


def piped(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("extractor.onnx", lambda path: os.truncate(path, 5 * 10**9), "limit of 256 MiB"),
        ("model.json", lambda path: os.truncate(path, 5 * 10**9), "limit of 16 MiB"),
        ("model.json", lambda path: path.write_text("[" * 100_000), "nested over 32"),
        ("model.json", lambda path: path.write_text("[" * 33 + "]" * 33), "nested over 32"),
        ("head.onnx", piped, "not a plain file"),
        ("model.json", piped, "not a plain file"),
    ],
)
def test_a_model_folder_has_limits(tiny, tmp_path, name, spoil, message):
    spoil(shutil.copytree(tiny, tmp_path / "model") / name)
    with pytest.raises(PrivsdkError, match=f"{name}: .*{message}"):
        Extractor(tmp_path / "model")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a = " + b"[" * 100_000, "nested over 32"),
        (b"a = " + b"{a = " * 40 + b"1" + b"}" * 40, "nested over 32"),
        (b"a." * 100_000 + b"a = 1", "line 1: has over 500 dots"),
        (b"#\n" * 200_000, "limit of 256 KiB"),
        (b"a = " + b"1" * 5000, "is not TOML"),
        (b"\n# Zo\xeb", "line 2: is not UTF-8"),
    ],
    ids=range(6),
)
def test_toml_has_limits(tmp_path, content, message):
    (path := tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(PrivsdkError, match=message):
        read_toml(path)


@pytest.mark.parametrize("command", [["extract", "-o", "out"], ["measure", "-o", "out.csv"]])
def test_a_folder_that_is_too_deep_stops_no_other(privsdk, command):
    for depth in (64, 70):
        (folder := Path("in", *"d" * depth)).mkdir(parents=True)
        shutil.copy(HELLO_FILE, folder)
    result = privsdk(*command, "in")
    assert result.refused("over 64 folders deep")
    assert "1 written" in result.out or "1 measured" in result.out


def test_onnx_runtime_is_told_not_to_retry_a_graph_that_failed(tiny):
    # Versions before 1.23 take the argument and ignore it.
    assert Graph((tiny / "head.onnx").read_bytes(), "head")._session._enable_fallback is False
