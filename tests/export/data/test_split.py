from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from privsdk._core.errors import PrivsdkError
from privsdk._core.model import BUNDLED, load_model
from privsdk._tables import Recording
from privsdk_export.data.split import FOLD_SHARES, FOLDS, make_split, read_split, write_split
from privsdk_export.data.training_speakers import OF_NAMED_MODELS, read_training_speakers


def people(seed):
    random = np.random.default_rng(seed)
    return [
        Recording(
            path=Path(f"{number}.wav"),
            speaker=f"speaker {number}",
            label=random.choice(["healthy", "pathological"], p=[0.7, 0.3]),
            sex=random.choice(["f", "m"]),
            age=random.uniform(18, 80),
        )
        for number in range(random.integers(150, 300))
    ]


@pytest.mark.parametrize("seed", range(10))
def test_folds_are_balanced_by_label_sex_and_age(seed):
    recordings = people(seed)
    split = make_split(recordings, FOLD_SHARES, seed)
    counts = Counter((split[one.speaker], one.label, one.sex) for one in recordings)
    for label, sex in {key[1:] for key in counts}:
        assert np.ptp([counts[fold, label, sex] for fold in FOLDS]) <= 2
    assert (
        np.ptp([np.mean([one.age for one in recordings if split[one.speaker] == fold]) for fold in FOLDS]) < 6
    )


def test_only_the_seed_changes_a_split():
    recordings = people(0)
    split = make_split(recordings, FOLD_SHARES, 1)
    assert make_split(recordings[::-1] * 2, FOLD_SHARES, 1) == split
    assert make_split(recordings, FOLD_SHARES, 2) != split


def test_a_written_split_reads_back(tmp_path):
    split = {"Müller, A.": "train", "007": "fold2"}
    write_split(split, tmp_path / "split.csv")
    assert read_split(tmp_path / "split.csv") == split


@pytest.mark.parametrize(("rows", "cause"), [("a,train\na,test", "in train too"), ("a,dev", "a part out of")])
def test_a_faulty_split_is_refused(tmp_path, rows, cause):
    (tmp_path / "split.csv").write_text(f"group,part\n{rows}\n")
    with pytest.raises(PrivsdkError, match=cause):
        read_split(tmp_path / "split.csv")


@pytest.mark.parametrize("card", sorted(BUNDLED.glob("*/model.json")), ids=lambda card: card.parent.name)
def test_no_bundled_model_trained_on_a_held_out_speaker(recipes, card):
    split = read_split(recipes / "split.csv")
    folders = (home / card.parent.name for home in (recipes.parent / "folds", OF_NAMED_MODELS))
    speakers = read_training_speakers(load_model(card.parent).card, *folders)
    assert {split[speaker] for speaker in speakers} == {"train", *FOLDS}
