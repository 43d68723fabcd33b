"""What the sections of a recipe are made of."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Lower = Annotated[str, AfterValidator(str.lower)]
Count = Annotated[int, Field(ge=1)]
Width = Annotated[int, Field(ge=2, le=4096)]
Rate = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]

CriterionName = Literal["integrated_gradients", "shap", "random"]
CRITERION_TITLES: dict[CriterionName, str] = {
    "integrated_gradients": "Integrated Gradients",
    "shap": "SHAP",
    "random": "random choice",
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class Corpus(Section):
    """A manifest in a recipe or a plan. Each experiment adds what the corpus is for."""

    manifest: Path
    credit: str = ""
    scored_task: Lower | None = None
    """Rows with another `task` are not scored."""

    def scores(self, task: str | None) -> bool:
        return None in (task, self.scored_task) or task == self.scored_task


_Corpus = TypeVar("_Corpus", bound=Corpus)


def found_from(folder: Path, corpora: list[_Corpus]) -> list[_Corpus]:
    return [corpus.model_copy(update={"manifest": folder / corpus.manifest}) for corpus in corpora]
