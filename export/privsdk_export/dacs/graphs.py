"""Write the device's and the server's graphs, and refuse any that differs from torch."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import SAMPLE_RATE, PrivsdkError, atomic_write
from privsdk_export.dacs.card import DECODER_FILE, ENCODER_FILE, GATE_FILE, INT8_ENCODER_FILE, open_graph
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.nets import Shield
from privsdk_export.training.onnx_export import trace, with_halves

_MAX_BYTES = 2**31
_COMPUTE_IN_INT8 = 4
_TOLERANCE = 1e-3
"""Of the largest value."""
_TIES = 0.02
"""The share of frames in which rounding may put a node on the other side of a threshold."""


class _Waveform(nn.Module):
    """The feature extractor of wav2vec 2.0, which HuBERT, data2vec, WavLM and their kin share."""

    def __init__(self, features: Any) -> None:
        super().__init__()
        self._normalises = features.do_normalize

    def forward(self, samples: Tensor) -> Tensor:
        if not self._normalises:
            return samples
        centred = samples - samples.mean()
        return centred / (centred.square().mean() + 1e-7).sqrt()


class _Filterbank(nn.Module):
    """The feature extractor of w2v-BERT: Kaldi's log-mel frames, standardised and stacked in pairs."""

    def __init__(self, features: Any) -> None:
        super().__init__()
        # Removing the mean, pre-emphasis, the window and the transform are linear, so one filter does all.
        impulses = 2**15 * (np.eye(400) - 1 / 400)
        emphasised = impulses - 0.97 * np.hstack([impulses[:, :1], impulses[:, :-1]])
        spectra = np.fft.rfft(emphasised * features.window, 512).T
        self.filters = nn.Buffer(torch.tensor(np.vstack([spectra.real, spectra.imag])).float()[:, None])
        self.bands = nn.Buffer(torch.tensor(np.tile(features.mel_filters, (2, 1))).float())
        self._padding = features.padding_value

    def forward(self, samples: Tensor) -> Tensor:
        power = functional.conv1d(samples[None, None], self.filters, stride=160)[0].T.square()
        frames = (power @ self.bands).clamp(min=2**-23).log()
        frames = (frames - frames.mean(dim=0)) / (frames.var(dim=0) + 1e-7).sqrt()
        padded = functional.pad(frames, (0, 0, 0, 1), value=self._padding)
        return padded[: padded.shape[0] // 2 * 2].reshape(-1, 2 * self.bands.shape[1])


_FRONT_ENDS = {"Wav2Vec2FeatureExtractor": _Waveform, "SeamlessM4TFeatureExtractor": _Filterbank}


def require_exportable(encoder: Encoder) -> None:
    name, kind = encoder.settings.model, type(encoder.features).__name__
    if kind not in _FRONT_ENDS:
        raise PrivsdkError(f"{name}: its {kind} has no ONNX form here; `privsdk dacs compare` can measure it")
    if 4 * sum(weight.numel() for weight in encoder.parameters()) >= _MAX_BYTES:
        raise PrivsdkError(
            f"{name}: exceeds the 2 GiB of an ONNX file; `privsdk dacs compare` can measure it"
        )


@torch.no_grad()
def write_graphs(encoder: Encoder, shield: Shield, speech: np.ndarray, folder: Path) -> int:
    """Write the four graphs, and return the samples from one frame to the next.

    Each graph is traced on one length and checked on another, that of `speech`.
    """
    encoder, shield = encoder.cpu(), shield.cpu()
    whole = nn.Sequential(_FRONT_ENDS[type(encoder.features).__name__](encoder.features), encoder)
    samples = torch.from_numpy(np.resize(speech, max(len(speech), 2 * SAMPLE_RATE) + 123))
    embeddings = encoder(encoder.prepare(samples.numpy()))
    _export(whole, {"samples": samples[:SAMPLE_RATE]}, "embeddings", folder / ENCODER_FILE)
    _require_parity(folder / ENCODER_FILE, {"samples": samples}, "embeddings", embeddings)
    _quantise(folder / ENCODER_FILE, folder / INT8_ENCODER_FILE, encoder.settings.weight_bits)

    def gate_inputs(frames: Tensor, p: int) -> dict[str, Tensor]:
        extra = {"p": torch.tensor(p), "noise": torch.randn_like(frames) / 10}
        return {"embeddings": frames} | ({} if shield.gate is None else extra)

    _export(shield, gate_inputs(embeddings[:3], 20), "protected", folder / GATE_FILE)
    for p in (-60, 0, 60):
        inputs = gate_inputs(embeddings, p)
        _require_parity(folder / GATE_FILE, inputs, "protected", shield(**inputs), _TIES)
    sent = shield(embeddings)
    _export(shield.server, {"protected": sent[:3]}, "scores", folder / DECODER_FILE)
    _require_parity(folder / DECODER_FILE, {"protected": sent}, "scores", shield.server(sent))

    short, long = (len(whole(torch.randn(seconds * SAMPLE_RATE))) for seconds in (1, 9))
    return round(8 * SAMPLE_RATE / (long - short))


def _export(network: nn.Module, inputs: dict[str, Tensor], output: str, path: Path) -> None:
    lengths = {name: {0: f"{name}_length"} for name, value in inputs.items() if value.ndim}
    with atomic_write(path) as temporary:
        # The quantiser skips a weight that is behind a transpose.
        trace(
            network, inputs, [output], lengths | {output: {0: "frames"}}, str(temporary), fold_constants=True
        )


def _quantise(source: Path, path: Path, bits: int) -> None:
    from onnxruntime.quantization import matmul_nbits_quantizer, quantize_dynamic

    logging.disable(logging.WARNING)
    try:
        with atomic_write(path) as temporary:
            if bits == 4:
                quantiser = matmul_nbits_quantizer.MatMulNBitsQuantizer(
                    onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=_COMPUTE_IN_INT8
                )
                quantiser.process()
                model = quantiser.model.model
            else:
                # Without VNNI, weights of 8 full bits overflow.
                quantize_dynamic(source, temporary, ["MatMul"], per_channel=True, reduce_range=True)
                model = onnx.load(temporary, "protobuf")
            temporary.write_bytes(_with_half_convolutions(model))
    finally:
        logging.disable(logging.NOTSET)


def _with_half_convolutions(model: onnx.ModelProto) -> bytes:
    """Integer convolutions are slower than float ones, so their weights are only stored in 16 bits."""
    kernels = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    for weight in model.graph.initializer:
        if weight.name in kernels:
            rounded = onnx.numpy_helper.to_array(weight).astype(np.float16).astype(np.float32)
            weight.CopyFrom(onnx.numpy_helper.from_array(rounded, weight.name))
    return with_halves(model.SerializeToString())


def _require_parity(
    path: Path, inputs: dict[str, Tensor], output: str, expected: Tensor, spared: float = 0
) -> None:
    (found,) = open_graph(path).run([output], **{name: value.numpy() for name, value in inputs.items()})
    if found.shape != expected.shape or not (
        np.quantile(np.abs(found - expected.numpy()).max(axis=1), 1 - spared, method="lower")
        <= _TOLERANCE * float(expected.abs().max())
    ):
        raise PrivsdkError(f"{path}: the exported graph and torch differ; no model was written")
