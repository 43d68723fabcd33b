"""The audit that every method goes through: its plan, its budget and its recordings."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from statistics import median

from privsdk._core import PrivsdkError
from privsdk._tables import read_manifest
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.split import Split, write_split
from privsdk_export.evaluation.budget import FULL, QUICK, AttackBudget
from privsdk_export.evaluation.dataset import Data
from privsdk_export.evaluation.plan import Corpus, Plan, Role, read_plan
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.catalogue import Entry

# The audit's own quick budget would drop half of a small clinical corpus, and has no recogniser.
_QUICK = replace(
    QUICK,
    speakers=40,
    recordings=FULL.recordings,
    background_seconds=60,
    recogniser_steps=FULL.recogniser_steps,
    decoder_steps=FULL.decoder_steps,
)
_BUDGETS = {"full": FULL, "quick": _QUICK, "rehearsal": replace(_QUICK, recogniser_steps=0)}
_SENTENCES_TO_ENROL = 10
_HEALTH_ROLES = {"clinical", "second_clinical", "rated"}


@dataclass(frozen=True)
class AttackSetup:
    key: Checkpoint
    plan: Plan = field(compare=False)
    budget: AttackBudget = field(compare=False)

    @property
    def data(self) -> Data:
        """Each worker keeps one, and with it the decoded audio."""
        return _data(self)


def prepare_attacks(
    recipe: Recipe,
    entries: list[Entry],
    split: Split,
    effort: str,
    data: Path | None,
    cache: Path,
    module: str,
) -> AttackSetup:
    """Read the recipe's audit plan, or make one from its corpora. Either way, the split is the recipe's."""
    role: Role = "rated" if recipe.health.rating else "clinical"
    if (file := recipe.comparison.plan) is None:
        plan = Plan(corpora=_roles_from_tasks(recipe, entries, role))
    else:
        plan = read_plan(file, data)
        if not any(role in corpus.roles for corpus in plan.corpora.values()):
            raise PrivsdkError(f"{file}: no corpus has the role {role}; give it to the first health corpus")
    corpora = _for_one_condition(plan, recipe, role)
    rows = [row for corpus in corpora.values() for row in read_manifest(plan.data / corpus.manifest, ())]
    # Speakers whom the recipe does not know have trained nothing.
    split = {row.group: "test" for row in rows} | split
    split_file = open_cache(cache, module).then("split", split).path.with_suffix(".csv")
    write_split(split, split_file)
    plan = plan.model_copy(update={"corpora": corpora, "split": split_file})
    budget = _BUDGETS[effort]
    key = open_cache(cache, module).then("audit", Data(plan, "test", budget).fingerprint())
    return AttackSetup(key, plan, budget)


def health_role(data: Data) -> Role:
    """Return the role of the one corpus whose condition a comparison scores."""
    return "rated" if data.having("rated") else "clinical"


def _for_one_condition(plan: Plan, recipe: Recipe, role: Role) -> dict[str, Corpus]:
    """Drop the other health corpora. The recipe says which rating is the condition."""
    rating, corpora = recipe.health.rating, {}
    changes = {"rating": rating.column, "positive_from": rating.positive_from} if rating else {}
    unused = _HEALTH_ROLES - {role} | (set() if rating else {"phones"})
    for name, corpus in plan.corpora.items():
        if roles := [one for one in corpus.roles if one not in unused]:
            corpora[name] = corpus.model_copy(update={"roles": roles, **changes})
    return corpora


def _roles_from_tasks(recipe: Recipe, entries: list[Entry], role: Role) -> dict[str, Corpus]:
    first = next(corpus for corpus in recipe.corpora if "health" in corpus.tasks)
    corpora = {
        first.name: Corpus(
            manifest=first.manifest,
            roles=[role],
            healthy_label=recipe.health.negative,
            scored_task=first.scored_task,
        )
    }
    for corpus in recipe.corpora:
        if "health" not in corpus.tasks and (tasks := [task for task in corpus.tasks if task != "ordinary"]):
            sentences = Counter(entry.recording.group for entry in entries if entry.corpus == corpus.name)
            voices: Role = "speakers" if median(sentences.values()) > _SENTENCES_TO_ENROL else "voices"
            roles: dict[str, Role] = {"speaker": voices, "words": "transcripts", "noise": "noise"}
            corpora[corpus.name] = Corpus(manifest=corpus.manifest, roles=[roles[task] for task in tasks])
    return corpora


@lru_cache(maxsize=1)
def _data(setup: AttackSetup) -> Data:
    return Data(setup.plan, "test", setup.budget)
