from dataclasses import dataclass

import pytest

from privsdk import Extractor
from privsdk._audio.file import AudioFile, read_audio
from privsdk._commands.main import main

from .tiny_model import write_model


@dataclass
class Result:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether the command gave exit status 1 and one line that holds all `words`."""
        return self.status == 1 and self.err.count("\n") == 1 and all(word in self.err for word in words)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def extractor(tiny):
    return Extractor(tiny)


@pytest.fixture
def privsdk(capfd, tmp_path, monkeypatch):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def extract(privsdk, tiny):
    return lambda *arguments: privsdk("extract", "--model", tiny, *arguments)


@pytest.fixture
def hear(tmp_path):
    """Return the samples of a file with this content, and its warnings."""

    def run(content, **choice):
        (path := tmp_path / "a, b:c.bin").write_bytes(content)
        with AudioFile(path, **choice) as audio:
            for _ in audio.blocks():
                pass
            return read_audio(path, **choice), audio.warnings

    return run
