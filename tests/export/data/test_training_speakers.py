from pathlib import Path

import pytest

from privsdk._core import BUNDLED, PrivsdkError, load_model
from privsdk_export.data.training_speakers import FILE, describe_training, read_training_speakers
from privsdk_export.evaluation.sources import ModelSource

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1"


@pytest.fixture
def card():
    training = describe_training([], ["P01", "P02"], seed=0)
    return load_model("sealed-2").card.model_copy(update={"hash": "abc", "training": training})


def test_the_first_folder_that_has_the_file_says_who_trained(card, tmp_path):
    assert "P01" not in card.model_dump_json()
    assert read_training_speakers(card, tmp_path, VERSION_1) == {"P01", "P02"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (None, None, "does not say who"),
        ("abc", "abd", "another model"),
        ("[", "", "not JSON"),
        (": 1", ": 2", "upgrade"),
    ],
)
def test_a_missing_or_wrong_file_is_never_taken_for_nobody(card, tmp_path, old, new, cause):
    if old:
        (tmp_path / FILE).write_text((VERSION_1 / FILE).read_text().replace(old, new))
    with pytest.raises(PrivsdkError, match=cause):
        read_training_speakers(card, tmp_path)


def test_a_card_of_the_first_release_needs_no_file():
    model = load_model("sealed-1")
    assert len(read_training_speakers(model.card, model.folder)) == model.card.training.speaker_count > 0


def test_bundled_models_hold_none_of_the_labs_files():
    assert not {path.name for path in BUNDLED.rglob("*")} & {FILE, "split.csv", "folds"}


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_named_models_can_be_audited_without_a_plan(name):
    source = ModelSource(name)
    assert len(source.trained_on) == source.model.card.training.speaker_count > 0
