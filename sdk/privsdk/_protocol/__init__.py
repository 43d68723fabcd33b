"""What a device and its study's server agree on: the link, the record and its levels."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._protocol.change import (
        CHANGE_CLIP,
        MAX_ENDPOINTS,
        ChangeLevel,
        NoisyChangeRecord,
        Progress,
        SessionRecord,
        check_change_record,
        noisy_change_record,
        parse_change_record,
    )
    from privsdk._protocol.coding import check_record, coefficients, restore, score_record
    from privsdk._protocol.description import (
        MODEL_FILES,
        STATE_HEADER,
        Consent,
        DeviceState,
        Move,
        StudyDescription,
        StudyTask,
    )
    from privsdk._protocol.levels import RecordMaker, coarse_count, thin
    from privsdk._protocol.link import Budget, Endpoint, Link, is_loopback
    from privsdk._protocol.noise import noise_deviation
    from privsdk._protocol.noise_preview import Preview, preview, preview_change, records_within
    from privsdk._protocol.record import (
        HOUR_SECONDS,
        MAX_RECORD_BYTES,
        RECORD_VERSIONS,
        Clip,
        Epsilon,
        Level,
        Noise,
        PeriodHours,
        Record,
        RecordError,
        parse_record,
    )
else:
    __getattr__ = offer(__name__)
