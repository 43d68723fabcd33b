"""Pauses between stretches of speech, and the intervals between repeated syllables."""

import torch
from torch import Tensor, nn

from privsdk_export.nets.measures.pitch import parabola
from privsdk_export.nets.measures.spectrum import HOP_SECONDS, after, before, most_near
from privsdk_export.nets.measures.sums import INTERVAL_STEPS, pack

_MIN_PAUSE_FRAMES = 10
# Without a prompt, a longer silence ends the talk, and is no pause in it.
_MAX_UNPROMPTED_FRAMES = 500
_MIN_ONSET_LOGIT, _SURE_ONSET_LOGIT = -1.0, 0.3
# Of two onsets within this share of the median interval, an unsure one is a waver in the same syllable.
_ECHO_SHARE = 0.6
# A breath is so many times the median interval, and so long.
_BREATH_INTERVALS, _BREATH_SECONDS = 2.6, 0.6


def count_pauses(speech: Tensor, carried: Tensor, prompted: Tensor) -> tuple[Tensor, Tensor]:
    """Return the count of pauses, their frames and the frames of talk between them; and what is carried on.

    That is how many frames ago the last speech was, or 0 before any; its unbroken length; and the longest.
    """
    ago, run, longest = carried.split(1)
    has_begun = (ago > 0).float()
    places = torch.cat([-ago, speech.nonzero()[:, 0].float()])
    gaps = places[1:] - places[:-1] - 1
    follows_speech = (has_begun + torch.ones_like(gaps).cumsum(0) > 1).float()
    is_bridged = follows_speech * (gaps < _MIN_PAUSE_FRAMES).float()
    is_pause = (follows_speech - is_bridged) * torch.maximum(
        prompted, (gaps <= _MAX_UNPROMPTED_FRAMES).float()
    )
    talk = 1 + gaps * is_bridged
    totals = torch.cat([run, talk]).cumsum(0)
    ends = torch.cat([torch.zeros(1), totals[torch.cat([1 - is_bridged, torch.ones(1)]).nonzero()[:, 0]]])
    runs = ends[1:] - ends[:-1]
    ago = (torch.ones_like(speech).sum() - places[-1:]) * (has_begun + speech.sum() > 0).float()
    sums = torch.cat([torch.zeros(3, 1), torch.stack([is_pause, is_pause * gaps, talk])], dim=1).sum(dim=1)
    return sums, torch.cat([ago, runs[-1:], torch.maximum(longest, runs.max())])


def find_onsets(logit: Tensor, speech: Tensor) -> Tensor:
    """Return 1 in each frame in which a repeated syllable begins."""
    is_peak = (logit >= most_near(logit, 2)) & (logit > before(logit)) & (logit > _MIN_ONSET_LOGIT)
    inner = torch.ones_like(logit)
    peaks = is_peak.float() * most_near(speech, 3) * before(before(inner)) * after(after(inner))
    # Two places that are far away come first, so that no tensor is empty.
    found = peaks.nonzero()[:, 0]
    places, heights = (
        torch.cat([torch.tensor([-2e4, -1e4]), found.float()]),
        torch.cat([torch.zeros(2), logit[found]]),
    )
    gaps = places[1:] - places[:-1]
    is_above_half = (gaps[:, None] >= gaps).float().sum(dim=1) >= (torch.ones_like(gaps).sum() - 2) / 2
    median = torch.where(is_above_half, gaps, INTERVAL_STEPS).min()
    is_outdone = ((places[:, None] - places).abs() < _ECHO_SHARE * median) & (
        heights[:, None] < heights.clamp(max=_SURE_ONSET_LOGIT)
    )
    return peaks.scatter_add(0, found, -is_outdone.float().amax(dim=1)[2:])


class OnsetStatistics(nn.Module):
    """`onsets.onnx`. The interval across the end of a block is left out."""

    def forward(self, contours: Tensor, onset_logit: Tensor, statistics: Tensor) -> Tensor:
        odds = onset_logit.sigmoid().clamp(min=1e-6).log()
        frames = torch.ones_like(odds).cumsum(0) + parabola(before(odds), odds, after(odds))[0]
        # An interval that is too long to count comes first, so that no tensor is empty.
        times = torch.cat([torch.tensor([-3.0, -2.0]) * INTERVAL_STEPS, frames[contours[3].nonzero()[:, 0]]])
        intervals = times[1:] - times[:-1]
        in_step = (intervals.floor()[:, None] == torch.arange(INTERVAL_STEPS)).float()
        moments = torch.stack([torch.ones_like(intervals), intervals, intervals * intervals]) @ in_step
        return statistics + pack({"intervals": moments.flatten()})


def summarise_intervals(sums: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return their count, their mean in seconds, and their standard deviation over their mean."""
    moments, frames = sums.reshape(3, INTERVAL_STEPS), torch.arange(INTERVAL_STEPS) + 0.5
    median = (moments[0].cumsum(0) < moments[0].sum() / 2).float().sum() + 0.5
    is_kept = frames < (_BREATH_INTERVALS * median).clamp(min=_BREATH_SECONDS / HOP_SECONDS)
    count, total, squares = (moments * is_kept.float()).sum(dim=1).split(1)
    mean = total / (count + 1e-9)
    variance = (squares - total * mean).relu() / (count - 1).clamp(min=1)
    return count, mean * HOP_SECONDS, variance.sqrt() / (mean + 1e-9)
