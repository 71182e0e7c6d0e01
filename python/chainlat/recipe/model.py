"""A small network: two convolutions over time and frequency, then dilated ones over time."""

import torch
from torch import Tensor, nn

from .features import BINS

SUBSAMPLING = 3
CHANNELS, WIDTH, BOTTLENECK, DROPOUT = 16, 192, 128, 0.15
DILATIONS = (1, 1, 2, 2, 3)
CONTEXT = SUBSAMPLING * (2 + sum(DILATIONS))
"""At least the frames of features on each side that an output depends on."""


def output_length(frames: int) -> int:
    return -(-frames // SUBSAMPLING)


class Network(nn.Module):
    def __init__(self, num_outputs: int) -> None:
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv2d(1, CHANNELS, 5, stride=(SUBSAMPLING, 2), padding=2),
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3, stride=(1, 2), padding=1),
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
        )
        self.project = nn.Sequential(
            nn.Dropout(DROPOUT), nn.Conv1d(CHANNELS * BINS // 4, WIDTH, 1), nn.BatchNorm1d(WIDTH)
        )
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation),
                nn.ReLU(),
                nn.BatchNorm1d(WIDTH),
                nn.Dropout(DROPOUT),
            )
            for dilation in DILATIONS
        )
        self.head = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Dropout(DROPOUT), nn.Linear(WIDTH, BOTTLENECK)
        )
        self.output = nn.Linear(BOTTLENECK, num_outputs)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """From [batch, frames, BINS] to [batch, fewer frames, outputs]; `lengths` counts those."""
        images = features[:, None].contiguous(memory_format=torch.channels_last)
        x = self.project(self.front(images).transpose(2, 3).flatten(1, 2))
        inside = torch.arange(x.shape[2], device=x.device) < lengths[:, None, None]
        for layer in self.layers:
            x = x + layer(x * inside)
        outputs: Tensor = self.output(self.head(x.transpose(1, 2)))
        return outputs
