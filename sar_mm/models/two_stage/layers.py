"""What the detector's networks are built from."""

from __future__ import annotations

from torch import Tensor, nn

# Of log(1 + amplitude / mean), over plain clutter.
LOG_MEAN, LOG_SPREAD = 0.65, 0.5


def log_scaled(images: Tensor) -> Tensor:
    """A network's input, from amplitude divided by the scene's mean."""
    return ((images + 1).log() - LOG_MEAN) / LOG_SPREAD


class ConvUnit(nn.Module):
    norms_follow_convs = True

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return self.bn1(self.conv1(maps)).relu_()
