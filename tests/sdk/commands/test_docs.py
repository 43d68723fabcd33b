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
