import pytest

from privsdk._core.errors import PrivsdkError
from privsdk_export.dacs import recipe as dacs_recipe
from privsdk_export.evaluation.plan import read_plan
from privsdk_export.settings.recipe import read_recipe
from privsdk_export.training.catalogue import ROLES, plan_runs, read_catalogue

RATING = "[health.rating]\ncolumn = '{}'\nlowest = 0\nhighest = {}\npositive_from = 25\n"


@pytest.fixture
def changed(recipes, small_data, tmp_path):
    def read(old, new, encoding="utf-8"):
        text = (recipes / "small.toml").read_text()
        assert old in text
        (tmp_path / "recipe.toml").write_text(text.replace(old, new, 1), encoding=encoding)
        return read_recipe(tmp_path / "recipe.toml", small_data)

    return read


@pytest.mark.parametrize("name", ["paper", "sealed"])
def test_the_shipped_recipes_are_valid(recipes, name):
    is_sealed = name.startswith("sealed")
    recipe = read_recipe(recipes / f"{name}.toml")
    assert recipe.split.is_file()
    assert (recipe.sealing is not None) == is_sealed
    assert all(corpus.credit for corpus in recipe.corpora)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("condition", ["Ödem", "帕金森病", "болезнь"])
def test_a_recipe_is_read_as_utf8(changed, condition, encoding):
    assert changed("synthetic breathiness", condition, encoding).health.condition == condition


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("read", [read_recipe, read_plan, dacs_recipe.read_recipe])
def test_toml_in_another_encoding_is_refused_and_never_misread(tmp_path, read, encoding):
    (tmp_path / "settings.toml").write_text('id = "Ödem"', encoding=encoding)
    with pytest.raises(PrivsdkError, match="line 1: is not UTF-8"):
        read(tmp_path / "settings.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("max_epochs", "max_epoks", "pretraining.max_epoks is not a setting"),
        ("condition", "conditon", "health.conditon is not a setting"),
        ("max_epochs = 4", "max_epochs = 0", "pretraining.max_epochs"),
        ("[pruning]", "[pruning", "not TOML"),
        ("[pruning]", "[pruning]\nshare = 0.9", "add up to more than 1"),
        ('"speaker", "words"', '"speaker"', "no corpus has the task words"),
        ('["speaker", "words"]', '["speaker", "words", "ordinary"]', "needs .health.rating"),
        ("[health]", "min_snr_db = 15\n[health]", "needs a speech check"),
        ("[pruning]", "[sealing]\nrank = 2\n[sealing.through_levels]\n[pruning]", "lower sealing.rank"),
        ("[[corpora]]", RATING.format("breath", 50) + "[[corpora]]", "is not between 0 and 50"),
        ("[[corpora]]", RATING.format("strain", 100) + "[[corpora]]", "no column named strain"),
        ("[0.24, 0.20]", "[0.24]", "one dropout for each width"),
        ("clinic/manifest.csv", "clinic/gone.csv", "gone.csv: cannot read .No such file"),
        ('["health"]', '["health", "words"]', "no column named text"),
        ("[health]", '[health]\npositive = "ill"', "'pathological' is neither 'ill' nor 'healthy'"),
    ],
)
def test_a_fault_is_named_before_training(changed, old, new, cause):
    with pytest.raises(PrivsdkError, match=cause):
        read_catalogue(changed(old, new))


def test_a_split_that_leaves_a_head_nothing_to_validate_on_is_refused(changed, tmp_path):
    _, split = read_catalogue(changed("", ""))
    rows = "".join(f"{speaker},train\n" for speaker in split)
    (tmp_path / "split.csv").write_text(f"group,part\n{rows}")
    with pytest.raises(PrivsdkError, match="validation speakers of the final run lack"):
        read_catalogue(changed("[health]", 'split = "split.csv"\n[health]'))


def test_each_patient_is_tested_once_for_each_seed_and_never_has_two_roles(changed):
    recipe = changed("[health]", "fold_seeds = [0, 1]\n[health]")
    entries, _ = read_catalogue(recipe)
    runs = plan_runs(recipe)
    for run in runs:
        by_role = [
            {entry.recording.speaker for entry in entries if run.role(entry) == role} for role in ROLES
        ]
        assert sum(map(len, by_role)) == len(set.union(*by_role))
    patients = [entry for entry in entries if entry.corpus == "clinic"]
    assert {sum(run.role(entry) == "test" for run in runs) for entry in patients} == {2}
