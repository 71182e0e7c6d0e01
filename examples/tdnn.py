"""A small time-delay network: convolutions over time, at a third of the frame rate."""

import torch
from torch import Tensor, nn


def _layer(inputs: int, outputs: int, width: int, stride: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, width, stride),
        nn.ReLU(),
        nn.BatchNorm1d(outputs, affine=False),
        nn.Dropout(dropout),
    )


class Tdnn(nn.Module):
    """Maps [batch, input frames, input_dim] to two outputs of [batch, frames, num_pdfs].

    The first layer sees one frame more than it steps over, and each later one sees its neighbours.
    """

    def __init__(
        self,
        input_dim: int,
        num_pdfs: int,
        frame_step: int = 3,
        hidden_dim: int = 192,
        num_layers: int = 4,
        dropout: float = 0.15,
    ) -> None:
        super().__init__()
        self.frame_step = frame_step
        reach = num_layers * frame_step
        self.context = (reach + (frame_step + 1) // 2, reach + frame_step // 2)
        self.first = _layer(input_dim, hidden_dim, frame_step + 1, frame_step, dropout)
        self.layers = nn.ModuleList(
            _layer(hidden_dim, hidden_dim, 3, 1, dropout) for _ in range(num_layers)
        )
        self.chain = nn.Linear(hidden_dim, num_pdfs)
        self.xent = nn.Linear(hidden_dim, num_pdfs)

    def forward(self, features: Tensor, ivectors: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if ivectors is not None:
            features = torch.cat([features, ivectors[:, None].expand(-1, features.size(1), -1)], 2)
        hidden = self.first(features.transpose(1, 2))
        for layer in self.layers:
            hidden = layer(hidden) + 0.66 * hidden[:, :, 1:-1]
        hidden = hidden.transpose(1, 2)
        return self.chain(hidden), self.xent(hidden).log_softmax(2)
