"""The real commands on both sides, a real server between them, and one clock that the test moves."""

import io
import time
from email.utils import parsedate_to_datetime
from functools import partial

import pytest

from privsdk._commands.main import main
from privsdk._device.device import Device

from ..server.world import DAY, Result, Site, read_csv, wait_until


class World:
    def __init__(self, site, folder, capfd, monkeypatch):
        self.site, self._folder, self._capfd, self._monkeypatch = site, folder, capfd, monkeypatch
        real_time = time.time
        # Noon, so that no period ends unasked.
        self._offset = DAY / 2 - real_time() % DAY
        monkeypatch.setattr(time, "time", lambda: real_time() + self._offset)
        for module in ("listen", "study", "upload"):
            monkeypatch.setattr(f"privsdk._commands.{module}.Device", partial(Device, clock=time.time))

    def next_day(self):
        self._offset += DAY

    def wait_for_the_servers_clock(self):
        """It renews its `Date` header only now and then."""

        def check():
            said = parsedate_to_datetime(self.site.http.get("/v1/study").headers["Date"]).timestamp()
            assert abs(said - time.time()) < 300

        wait_until(check, AssertionError)

    def run(self, *arguments, ok=True):
        self._monkeypatch.setattr("sys.stdin", io.StringIO())
        self._capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        result = Result(stop.value.code, *self._capfd.readouterr())
        assert (result.status == 0) == ok, result
        return result

    def admin(self, *arguments):
        return self.run("admin", *arguments, "--database", self.site.location).out.strip()

    def add_study(self, *options):
        return self.admin("add-study", "Voice diary", "--researcher", "alice", "--consent", "1", *options)

    def link(self, study, command="enrol"):
        return self.admin(command, study, "P1", "--url", self.site.url)

    def device(self, name="phone"):
        """Return a function that runs a command on that device."""
        return lambda *arguments, **options: self.run(*arguments, "--folder", self._folder / name, **options)

    def export(self, study):
        path = self._folder / "export.csv"
        path.unlink(missing_ok=True)
        self.admin("export", study, "-o", path)
        return read_csv(path.read_bytes())


@pytest.fixture
def world(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Site(str(tmp_path / "study.db"), tmp_path / "withdrawals") as site:
        yield World(site, tmp_path, capfd, monkeypatch)
