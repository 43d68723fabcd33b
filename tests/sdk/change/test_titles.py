"""A manifest's column with the name of one that privsdk adds."""

import numpy as np
import pytest

from privsdk import measure, tabulate
from privsdk._change.measure_table import Measuring
from privsdk._tables.titles import added_column, added_titles

from ..sounds import HELLO_FILE
from .test_table_commands import read, write


@pytest.mark.parametrize("seed", range(20))
def test_added_titles_are_new_and_can_be_found_again(seed):
    random, names = np.random.default_rng(seed), ["a", "b", "c"]
    taken = {"PRIVSDK_" * random.integers(3) + name.upper() for name in random.choice(names, 3)}
    titles, lowered = added_titles(names, taken), {title.lower() for title in taken}
    assert not lowered & {*titles}
    assert [added_column(name, {*lowered, *titles}) for name in names] == titles


def test_a_respelled_prefix_still_counts():
    assert added_column("speech_rate", ["speech_rate", "privsdk speech rate"]) == "privsdk speech rate"


def test_every_column_of_a_manifest_is_kept_beside_the_measures(privsdk):
    names = Measuring(None, "speech", None, textgrids=True).columns
    write("list.csv", [["path", *map(str.title, names)], [HELLO_FILE, *(f"my {name}" for name in names)]])
    write("plain.csv", [["path"], [HELLO_FILE]])
    privsdk("measure", "plain.csv", "-o", "plain-out.csv", "--textgrids", "grids")
    for _ in range(2):
        result = privsdk("measure", "list.csv", "-o", "out.csv", "--textgrids", "grids")
        assert result.status == 0 and "privsdk's own is privsdk_" in result.out
    (row,), (plain,) = read("out.csv"), read("plain-out.csv")
    assert [row[name.title()] for name in names] == [f"my {name}" for name in names]
    assert [row[f"privsdk_{name}"] for name in names] == [plain[name] for name in names]


def test_scores_vectors_and_rows_in_python_follow_the_same_rule(privsdk):
    write("list.csv", [["path", "hoarseness", "model_hash", "v1"], [HELLO_FILE, 3, "a", "b"]])
    (row,) = tabulate("list.csv")
    assert (row["hoarseness"], row["privsdk_hoarseness"]) == (3, measure(HELLO_FILE).values["hoarseness"])
    for command in (["assess", "-o", "scores.csv"], ["extract", "--pooled", "-o", "vectors.csv"]) * 2:
        assert privsdk(*command, "list.csv").status == 0
        (row,) = read(command[-1])
        assert row["model_hash"] == "a" and len(row["privsdk_model_hash"]) == 64


def days(privsdk, own, *options):
    """Write twenty days on which the measures vary a little, with the `own` cells of a manifest."""
    write("list.csv", [["path", "speaker", "date", *own(0)], [HELLO_FILE, "P1", 0, *own(0).values()]])
    privsdk("measure", "list.csv", "-o", "measures.csv", *options)
    (first,), random = read("measures.csv"), np.random.default_rng(0)
    varied = [title for title in first if title.removeprefix("privsdk_") in ("pitch", "hoarseness")]
    noise = random.normal(0, 0.5, 20)
    rows = [
        first
        | {"date": day}
        | {name: float(first[name]) + noise[day] for name in {*varied} - {*own(0)}}
        | own(day)
        for day in range(20)
    ]
    write("measures.csv", [first, *(row.values() for row in rows)])


@pytest.mark.parametrize("measures_id", ["measures-1", "measures-2"])
def test_change_follows_a_users_column_only_when_told_to(privsdk, measures_id):
    def own(day):
        return {"Hoarseness": 10 + day % 3 + 60 * (day > 11), "background": "rural", "lasting_words": "mine"}

    days(privsdk, lambda day: {}, "--measures", measures_id)
    privsdk("change", "measures.csv", "-o", "plain.csv")
    days(privsdk, own, "--measures", measures_id)
    for _ in range(2):
        assert privsdk("change", "measures.csv", "-o", "out.csv", "--report", "out.html").status == 0
    row, plain = read("out.csv")[-1], read("plain.csv")[-1]
    assert (row["Hoarseness"], row["background"], row["lasting_words"]) == ("71", "rural", "mine")
    assert (row["distance"], row["lasting"]) == (
        plain["distance"],
        "false",
    ) and "Hoarseness_change" not in row
    assert row.get("privsdk_hoarseness_change") == plain.get("hoarseness_change")

    privsdk("change", "measures.csv", "-o", "out.csv", "--measures", "hoarseness")
    row = read("out.csv")[-1]
    assert (row["lasting_in"], row["privsdk_lasting_words"]) == ("Hoarseness up", "higher Hoarseness")
    assert float(row["Hoarseness_difference"]) == pytest.approx(60, abs=1)
