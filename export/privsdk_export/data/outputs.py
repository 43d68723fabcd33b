"""What each command writes into its output folder, so that it replaces no one else's file of that name."""

from pathlib import Path

from privsdk._core import FileKind

_PLOT = rb'<\?xml.*<g id="figure_1">'
_TABLE = rb"\| "
_SPLIT = {"split.csv": rb"group,part\n"}
_WRITTEN = {
    "train": _SPLIT,
    "audit": {
        "report.html": rb".*<title>Privacy audit of ",
        "audit.json": rb'\{\s*"format_version".*"feature_sets"',
        "table.md": _TABLE,
        **dict.fromkeys(["plot.svg", "ratings.svg"], _PLOT),
    },
    "compare": {
        "report.html": rb".*<title>Protecting speech for a study of ",
        "results.csv": rb"method,setting,measure,",
        **dict.fromkeys(["trade-off.svg", "pruning.svg", "layers.svg"], _PLOT),
        **_SPLIT,
    },
    "dacs": {
        "report.html": rb".*<title>What [^<]* hides</title>",
        "results.json": rb'\{\s*"format_version".*"encoder"',
        "table.md": _TABLE,
        **_SPLIT,
    },
    "tune": {"recipe.toml": rb".*-tuned[\"']", "trials.csv": rb"trial,error,epochs", **_SPLIT},
}


def check_folder(folder: Path, command: str) -> None:
    """Raise now, and not after a long run, if `command` would destroy a file that it did not write."""
    for name, pattern in _WRITTEN[command].items():
        FileKind(f"what `privsdk {command}` writes there", pattern).protect_others(folder / name)
