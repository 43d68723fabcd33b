import pytest
import torch

from privsdk._core.graph import Graph
from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.training.onnx_export import to_onnx


@pytest.mark.parametrize("size", [320, 400, 640, 800])
def test_the_factorised_transform_is_the_fourier_transform_in_torch_and_in_onnx(size):
    spectra = type("Spectra", (FrontEnd,), {"frame_samples": size, "forward": FrontEnd._power_spectra})()
    noise = torch.randn(3, 3200, generator=torch.Generator().manual_seed(size))
    windows = torch.cat([0.1 * noise, 0.001 * noise + 0.2, torch.sin(0.3 * torch.arange(3200.0))[None]])
    centred = windows.double() - windows.double().mean(dim=1, keepdim=True)
    frames = (centred / centred.std(dim=1, keepdim=True, correction=0)).unfold(1, size, size // 2)
    transform = torch.fft.rfft(frames * torch.hann_window(size))[..., : size // 2]
    expected = (transform.abs() ** 2 / (3 * size / 8) + 1e-4).float()

    graph = Graph(to_onnx(spectra, windows[:2], "samples", {"power": True}), "spectra")
    (exported,) = graph.run(["power"], samples=windows.numpy())
    for power in (spectra(windows), torch.from_numpy(exported)):
        torch.testing.assert_close(power, expected, rtol=1e-3, atol=0)
