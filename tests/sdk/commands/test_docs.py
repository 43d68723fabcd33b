import re

import pytest

from ..sounds import HELLO_FILE, REPOSITORY


@pytest.mark.parametrize("page", ["extract.md", "formats.md", "change.md", "../../README.md"])
def test_the_python_examples_run(privsdk, tmp_path, capfd, page):
    (tmp_path / "examples").symlink_to(HELLO_FILE.parent)
    assert privsdk("extract", "examples/hello.wav").status == 0
    for example in re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/reference" / page).read_text("utf-8"), re.S
    ):
        exec(example, {})
    assert re.search(r", 896\)|\(896,\)", capfd.readouterr().out)


def test_the_examples_of_tables_run(monkeypatch, capfd):
    monkeypatch.chdir(REPOSITORY)
    page = (REPOSITORY / "docs/reference/tables.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[0], {})
    assert re.search(r"hello.wav \d+ -?\d", capfd.readouterr().out)
