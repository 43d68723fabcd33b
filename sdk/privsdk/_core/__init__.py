"""What every part stands on: audio, model folders, records, tables, files and errors.

`__all__` is what the runtime offers the lab and the server, beside its public names. They import it from
here, so all else in the runtime is free to change. A name is loaded when it is first asked for.
"""

# ruff: noqa: F401 - the imports tell type checkers what `__getattr__` returns

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from privsdk._core.audio import AudioFile, read_audio
    from privsdk._core.card import (
        CARD_FILE,
        CARD_VERSION,
        EXTRACTOR_FILE,
        HEAD_FILE,
        NOTICE,
        AuditFigure,
        Card,
        Detector,
        Training,
    )
    from privsdk._core.containers import open_container
    from privsdk._core.documents import read_json, read_toml
    from privsdk._core.episodes import QUIET_DAYS, Episode, Spell, find_episodes
    from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
    from privsdk._core.files import FileKind, atomic_write, check_output, reading, writing
    from privsdk._core.graph import Graph
    from privsdk._core.inputs import is_audio, is_folder, walk
    from privsdk._core.manifest import Recording, read_manifest
    from privsdk._core.measures import (
        FALSE_LASTING_SHARE,
        MEASURES_CARD_FILE,
        Measure,
        Measures,
        MeasuresCard,
        Task,
        graphs_hash,
        load_measures,
    )
    from privsdk._core.model import BUNDLED, Model, content_hash, describe_model, load_model
    from privsdk._core.names import Spellings, clean_name, twin_key
    from privsdk._core.plan import Format, Job, format_of, plan_run
    from privsdk._core.records.change import (
        CHANGE_CLIP,
        ChangeLevel,
        ChangeRecord,
        NoisyChangeRecord,
        Progress,
        SessionRecord,
        check_change_record,
        noisy_change_record,
        parse_change_record,
    )
    from privsdk._core.records.coding import check_record, coefficients, restore, score_record
    from privsdk._core.records.description import (
        MAX_MODEL_FILE_BYTES,
        MODEL_FILES,
        STATE_HEADER,
        DeviceState,
        StudyDescription,
        StudyTask,
        TaskKind,
    )
    from privsdk._core.records.levels import RecordMaker, coarse_count, thin
    from privsdk._core.records.link import Budget, Link, is_loopback
    from privsdk._core.records.noise import noise_deviation
    from privsdk._core.records.preview import Preview, preview, preview_change, records_within
    from privsdk._core.records.record import (
        HOUR_SECONDS,
        MAX_RECORD_BYTES,
        Clip,
        Epsilon,
        Level,
        Noise,
        PeriodHours,
        Record,
        RecordError,
        parse_record,
    )
    from privsdk._core.signal import MAX_RATE, MIN_RATE, Converter
    from privsdk._core.spreadsheet import Copied, csv_chunks, escape, unescape, write_table
    from privsdk._core.student import student_t
    from privsdk._core.tables import is_missing, read_table
    from privsdk._core.terminal import count, say
    from privsdk._core.text import read_text, read_utf8
    from privsdk._core.windows import (
        DIMENSIONS,
        HOP_SAMPLES,
        SAMPLE_RATE,
        WINDOW_SAMPLES,
        cut_windows,
        speech_starts,
    )

_OFFERED = {
    "audio": "AudioFile read_audio",
    "card": "CARD_FILE CARD_VERSION EXTRACTOR_FILE HEAD_FILE NOTICE AuditFigure Card Detector Training",
    "containers": "open_container",
    "episodes": "QUIET_DAYS Episode Spell find_episodes",
    "documents": "read_json read_toml",
    "errors": "PrivsdkError describe_invalid refuse_newer",
    "files": "FileKind atomic_write check_output reading writing",
    "graph": "Graph",
    "inputs": "is_audio is_folder walk",
    "manifest": "Recording read_manifest",
    "measures": (
        "FALSE_LASTING_SHARE MEASURES_CARD_FILE Measure Measures MeasuresCard Task graphs_hash load_measures"
    ),
    "model": "BUNDLED Model content_hash describe_model load_model",
    "names": "Spellings clean_name twin_key",
    "plan": "Format Job format_of plan_run",
    "records.change": (
        "CHANGE_CLIP ChangeLevel ChangeRecord NoisyChangeRecord Progress SessionRecord "
        "check_change_record noisy_change_record parse_change_record"
    ),
    "records.description": (
        "MAX_MODEL_FILE_BYTES MODEL_FILES STATE_HEADER DeviceState StudyDescription StudyTask TaskKind"
    ),
    "records.coding": "check_record coefficients restore score_record",
    "records.levels": "RecordMaker coarse_count thin",
    "records.link": "Budget Link is_loopback",
    "records.noise": "noise_deviation",
    "records.preview": "Preview preview preview_change records_within",
    "records.record": (
        "HOUR_SECONDS MAX_RECORD_BYTES Clip Epsilon Level Noise PeriodHours Record RecordError parse_record"
    ),
    "signal": "MAX_RATE MIN_RATE Converter",
    "spreadsheet": "Copied csv_chunks escape unescape write_table",
    "student": "student_t",
    "tables": "is_missing read_table",
    "terminal": "count say",
    "text": "read_text read_utf8",
    "windows": "DIMENSIONS HOP_SAMPLES SAMPLE_RATE WINDOW_SAMPLES cut_windows speech_starts",
}
_MODULES = {name: module for module, names in _OFFERED.items() for name in names.split()}

__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"{__name__} does not offer {name}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
