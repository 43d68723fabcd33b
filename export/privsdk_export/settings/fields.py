"""What the sections of a recipe are made of."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
)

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

    later_keys: ClassVar[tuple[str, ...]] = ()
    """Keys added since the first release. A dump seeds training, so at their defaults it leaves them out."""

    @model_serializer(mode="wrap")
    def _without_later_defaults(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        unused = {key for key in self.later_keys if getattr(self, key) == fields[key].default}
        return {key: value for key, value in dump(self).items() if key not in unused}


class Corpus(Section):
    """A manifest in a recipe or a plan. Each experiment adds what the corpus is for."""

    manifest: Path
    credit: str = ""


_Corpus = TypeVar("_Corpus", bound=Corpus)


def found_from(folder: Path, corpora: list[_Corpus]) -> list[_Corpus]:
    return [corpus.model_copy(update={"manifest": folder / corpus.manifest}) for corpus in corpora]
