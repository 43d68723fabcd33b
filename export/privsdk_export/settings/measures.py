"""The recipe of the named measures."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from privsdk_export.settings.fields import Corpus, Count, Lower, Rate, Section, Share, Width, found_from
from privsdk_export.settings.files import read_settings

Role = Literal["speech", "vowels", "syllables", "noise", "ratings", "sittings", "visits"]


class MeasuresCorpus(Corpus):
    name: str
    credit: str
    roles: list[Role] = Field(min_length=1)
    """`speech`, `vowels`, `syllables` and `noise` train the network, and `ratings` teach `hoarseness`.
    The others show how much one person varies: `sittings` between the recordings of one day, and `visits`
    between days."""
    task: Lower | None = None
    """Only the rows of this task are used."""
    has_english_text: bool = False
    """Whether the `text` column holds the words, from which syllables are counted."""
    parts: list[str] = ["train"]
    """The parts of the split to use."""
    without: Path | None = None
    """A manifest whose speakers are left out."""
    copies: Count = 1


class Calibration(Section):
    days: Path
    """A table of vowels' measures, taken on many days."""
    speaker_column: str
    day_column: str
    columns: dict[str, tuple[str, float]]
    """For each measure that the table has: its column, and the factor to its unit."""
    day_ratio: float = Field(default=1.6, gt=1)
    """How much more days differ than the recordings of one day."""
    assumed_spreads: dict[str, Rate] = {}
    """Between days, for the measures that no corpus shows on several. A share, if it is a logarithm."""
    shrinkage: Share = 0.4
    """Of the measures' correlations, towards none."""
    table_limit: Rate = 1
    """The distance from which a session is unusual, for measures that were made elsewhere."""
    condition_steps: dict[str, Rate]


class MeasuresRecipe(Section):
    kind: Literal["measures"]
    id: str = Field(pattern=r"^[A-Za-z0-9][\w.-]*$")
    licence: str = "Not stated"
    seed: int = Field(default=0, ge=0)
    split: Path
    corpora: list[MeasuresCorpus]
    calibration: Calibration
    credits: list[str] = []
    """Beside those of the corpora."""
    rating: str = "severity"
    """The column, from 0 to 100, that `hoarseness` estimates."""
    synthetic_vowels: Count = 1500
    """A third as many examples again are talk at a raised pitch."""
    sounds: Count = 3000
    """Examples without speech."""
    width: Width = 64
    steps: Count = 6000
    batch_frames: Count = 4000
    learning_rate: Rate = 0.004


def read_measures_recipe(path: Path, data: Path | None = None) -> MeasuresRecipe:
    recipe, folder = read_settings(path, MeasuresRecipe, "measures"), data or path.parent
    found = {
        "corpora": [
            corpus.model_copy(update={"without": corpus.without and folder / corpus.without})
            for corpus in found_from(folder, recipe.corpora)
        ],
        "split": path.parent / recipe.split,
        "calibration": recipe.calibration.model_copy(update={"days": folder / recipe.calibration.days}),
    }
    return recipe.model_copy(update=found)
