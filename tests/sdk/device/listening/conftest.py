import subprocess
import sys
from contextlib import ExitStack

import pytest


@pytest.fixture
def listen(privsdk, monkeypatch, tmp_path_factory):
    """Run `privsdk listen --stdin` in this process, on the given bytes."""
    with ExitStack() as files:

        def run(pcm, *arguments, rate=16_000):
            path = tmp_path_factory.mktemp("pcm") / "input"
            path.write_bytes(pcm)
            monkeypatch.setattr(
                "privsdk._commands.listen._STDIN", files.enter_context(path.open("rb")).fileno()
            )
            return privsdk("listen", "--stdin", "--rate", rate, *arguments)

        yield run


@pytest.fixture
def start(tmp_path):
    """Start `privsdk listen` as a process of its own, after the Python statements in `prepare`."""
    processes = []

    def run(*arguments, prepare="", **options):
        program = f"import sys\n{prepare}\nfrom privsdk._commands.main import main\nmain()"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-c", program, "listen", *map(str, arguments)]
        processes.append(subprocess.Popen(command, cwd=tmp_path, **pipes | options))
        return processes[-1]

    yield run
    for process in processes:
        with process:
            process.kill()
