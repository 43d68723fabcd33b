"""The lab's commands write files of fixed names into a folder that the user chooses."""

from pathlib import Path

import numpy as np
import pytest

from privsdk import PrivsdkError
from privsdk._commands.main import main
from privsdk_export.dacs import embeddings_file

SMALL = Path(__file__).parents[3] / "export/recipes/small.toml"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("compare", "report.html"),
        ("compare", "results.csv"),
        ("compare", "split.csv"),
        ("tune", "recipe.toml"),
        ("tune", "trials.csv"),
    ],
)
def test_someone_elses_file_stops_a_command_before_any_work(tmp_path, capsys, command, name):
    (own := tmp_path / name).write_text("<title>Privacy audit of my notes</title>")
    with pytest.raises(SystemExit, match="1"):
        main([command, str(SMALL), "-o", str(tmp_path)])
    assert f"{name}: exists and is not what" in capsys.readouterr().err
    assert (list(tmp_path.iterdir()), "my notes" in own.read_text()) == ([own], True)


def test_other_embeddings_are_replaced_only_by_force(tmp_path):
    meta = embeddings_file.Meta(model_id="a", model_hash="b", p=None, int8=False, sampled=False)

    def write(value, **options):
        embeddings_file.write(tmp_path / "a.npz", meta, 4, [np.full((3, 4), value)], **options)

    def stored():
        return next(embeddings_file.read_blocks(tmp_path / "a.npz", 4)).max()

    write(1)
    write(1)
    with pytest.raises(PrivsdkError, match="--force"):
        write(2)
    assert stored() == 1
    write(2, force=True)
    assert stored() == 2
