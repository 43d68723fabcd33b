"""Build the participant's page with npm, and put it in the package. If that fails, install without it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PAGE = "server/privsdk_server/_web/page"
_SOURCES = ("web", "sdk/privsdk/models")
# The tools are wanted even where NODE_ENV is production, and a machine without a network should fail soon.
_NPM_SETTINGS = {
    "npm_config_include": "dev",
    "npm_config_fetch_retry_mintimeout": "1000",
    "npm_config_fetch_retry_maxtimeout": "3000",
}


class PageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        page = root / _PAGE
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        # An sdist carries its page, and a developer rebuilds theirs by hand. Any other may be out of date.
        if not (_is_built(page) and (version == "editable" or (root / "PKG-INFO").exists())):
            try:
                page = _build(root, Path(self._scratch.name))
                if version == "editable":
                    shutil.copytree(page, root / _PAGE, dirs_exist_ok=True)
            except (OSError, ValueError, subprocess.SubprocessError) as error:
                self.app.display_warning(f"The participant's page could not be built: {error}")
        if version != "editable" and _is_built(page):
            inside = _PAGE if self.target_name == "sdist" else _PAGE.removeprefix("server/")
            build_data["force_include"][str(page)] = inside

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _is_built(page: Path) -> bool:
    return (page / "join.html").exists()


def _build(root: Path, scratch: Path) -> Path:
    """Build in a copy, since `npm ci` deletes the node_modules that a developer may be using."""
    seconds = float(os.environ.get("PRIVSDK_PAGE_SECONDS", "180"))
    if not (npm := shutil.which("npm")):
        raise FileNotFoundError("npm is not installed")
    for folder in _SOURCES:
        outputs = shutil.ignore_patterns("node_modules", "dist", "build")
        shutil.copytree(root / folder, scratch / folder, ignore=outputs)
    command = [npm, "run", "build"]
    with subprocess.Popen(
        command,
        cwd=scratch / "web",
        env=_NPM_SETTINGS | os.environ,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
    ) as process:
        try:
            if status := process.wait(seconds):
                raise subprocess.CalledProcessError(status, command)
        finally:
            if process.poll() is None:
                _kill_with_children(process.pid)
    return scratch / _PAGE


def _kill_with_children(pid: int) -> None:
    """The installer would wait for any child of npm that still holds its output open."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], check=False)
    else:
        os.killpg(pid, signal.SIGKILL)
