import pytest

from privsdk import PrivsdkError
from privsdk_export.data.corpora import Corpora
from privsdk_export.data.split import HOLD_OUT_SHARES


@pytest.fixture
def read(tmp_path):
    """Return the split of manifests that hold these speakers."""
    (tmp_path / "a.wav").touch()

    def read(*manifests, split=None):
        if split:
            (tmp_path / "split.csv").write_text(f"group,part\n{split}", encoding="utf-8")
        corpora = Corpora(split and tmp_path / "split.csv", seed=0)
        for speakers in manifests:
            rows = "".join(f"a.wav,{speaker}\n" for speaker in speakers)
            (tmp_path / "manifest.csv").write_text(f"path,speaker\n{rows}", encoding="utf-8")
            corpora.place(corpora.read(tmp_path / "manifest.csv", ["speaker"]), HOLD_OUT_SHARES)
        return corpora.split

    return read


@pytest.mark.parametrize("spelling", ["{}\u200b", "\ufeff{}", "\u00ad{}", "{}\u00a0", "\u202a{}\u202c"])
def test_invisible_characters_make_no_second_speaker(read, spelling):
    names = [f"P{number:02}" for number in range(20)]
    unseen = list(map(spelling.format, names))
    assert read(names + unseen) == read(names, unseen) == read(names)
    assert read(["P01"], split=f"{unseen[1]},test") == {"P01": "test"}


@pytest.mark.parametrize(
    ("manifests", "split", "where"),
    [
        ([["P01", "p01"]], None, "manifest.csv, row 3"),
        ([["P01"], ["p01"]], None, "manifest.csv, row 2"),
        ([["p01"]], "P01,train", "manifest.csv, row 2"),
        ([], "P01,train\np01,test", "split.csv, row 3"),
    ],
)
def test_names_that_differ_only_in_case_are_refused(read, manifests, split, where):
    with pytest.raises(PrivsdkError, match=f"{where}: 'p01' and 'P01' differ only in letter case"):
        read(*manifests, split=split)


def test_a_name_with_nothing_to_see_is_empty(read):
    with pytest.raises(PrivsdkError, match="speaker is empty"):
        read(["\u200b"])


def test_a_split_from_a_file_must_name_everyone(read):
    with pytest.raises(PrivsdkError, match="'P02' has no part"):
        read(["P01", "P02"], split="P01,train")
