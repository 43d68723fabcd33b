"""A comparison whose condition is a rating."""

from functools import partial

import pytest

from privsdk._core.errors import PrivsdkError
from privsdk_export.compare.attack_setup import prepare_attacks
from privsdk_export.compare.attacks import attack
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions.scoring import is_ill
from privsdk_export.evaluation.sources import LogMelSource
from privsdk_export.settings.recipe import read_recipe
from privsdk_export.training.catalogue import read_catalogue

RATED = """
fold_seeds = [0]
[health.rating]
column = "breath"
lowest = 0
highest = 100
positive_from = 55
"""
PLAN = """
[corpora.clinic]
manifest = "clinic/manifest.csv"
roles = {}
[corpora.readers]
manifest = "readers/manifest.csv"
roles = ["phones"]
"""


@pytest.fixture
def prepare(recipes, small_data, tmp_path):
    def run(roles=None):
        (tmp_path / "plan.toml").write_text(PLAN.format(roles))
        plan = "[comparison]\nplan = 'plan.toml'" if roles else ""
        (tmp_path / "recipe.toml").write_text(f"extends = '{recipes / 'small.toml'}'{RATED}{plan}")
        recipe = read_recipe(tmp_path / "recipe.toml", small_data)
        entries, split = read_catalogue(recipe)
        return prepare_attacks(recipe, entries, split, "rehearsal", small_data, tmp_path, attack.__module__)

    return run


@pytest.mark.parametrize("roles", [None, ["clinical", "rated"]])
def test_the_recipes_rating_is_the_condition_whatever_the_labels_say(prepare, roles):
    data = prepare(roles).data
    clips = data.scored("rated")
    ill = is_ill(data, clips).tolist()
    assert ill == [clip.recording.ratings[0] >= 55 for clip in clips]
    assert ill != [clip.recording.label != "healthy" for clip in clips]


def test_health_is_measured_against_the_ratings_and_on_ordinary_speakers(prepare):
    answers = attack(prepare(["rated"]), partial(Features, LogMelSource()))
    assert answers["fresh_auc"]["estimate"]["value"] > 0.85
    assert answers["severity"]["estimate"]["value"] > 0.7
    assert answers["flagged_phones"]["estimate"]["value"] < 0.5
    assert len(answers["fresh_balanced_accuracy"]) == 5


def test_a_plan_without_ratings_is_refused(prepare):
    with pytest.raises(PrivsdkError, match="no corpus has the role rated"):
        prepare(["clinical"])
