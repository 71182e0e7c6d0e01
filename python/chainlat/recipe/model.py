"""A small convolutional network."""

import torch
from torch import Tensor, nn

from .features import BINS

SUBSAMPLING = 3
CONTEXT = 45
"""At least the frames of features on each side that an output depends on."""


def output_length(frames: int) -> int:
    return -(-frames // SUBSAMPLING)


class Network(nn.Module):
    def __init__(self, num_outputs: int, width: int = 256, dropout: float = 0.15) -> None:
        super().__init__()
        channels = 32
        self.front = nn.Sequential(
            nn.Conv2d(1, channels, (3, 5), (1, 2), (1, 2)),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, channels, (5, 3), (SUBSAMPLING, 2), (2, 1)),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
        )
        self.project = nn.Sequential(
            nn.Dropout(dropout), nn.Conv1d(channels * BINS // 4, width, 1), nn.BatchNorm1d(width)
        )
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 3, padding=step, dilation=step),
                nn.ReLU(),
                nn.BatchNorm1d(width),
                nn.Dropout(dropout),
            )
            for step in (1, 1, 2, 2, 3, 3)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout), nn.Linear(width, 128))
        self.output = nn.Linear(128, num_outputs)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """From [batch, frames, BINS] to [batch, outputs' frames, outputs], which `lengths` counts."""
        images = features[:, None].contiguous(memory_format=torch.channels_last)
        x = self.project(self.front(images).transpose(2, 3).flatten(1, 2))
        inside = torch.arange(x.shape[2], device=x.device) < lengths[:, None, None]
        for layer in self.layers:
            x = x + layer(x * inside)
        outputs: Tensor = self.output(self.head(x.transpose(1, 2)))
        return outputs
