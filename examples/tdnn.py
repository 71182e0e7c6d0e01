"""A small time-delay network: convolutions over time, at a third of the frame rate."""

import torch
from torch import Tensor, nn


def _layer(inputs: int, outputs: int, width: int, stride: int, dropout: float) -> nn.Module:
    """Treats a sequence as an image one pixel high, since torch's kernels for those are faster."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, width), (1, stride)),
        nn.ReLU(),
        nn.BatchNorm2d(outputs, affine=False),
        nn.Dropout2d(dropout),  # Whole channels, as in Kaldi's recipes.
    )


class Tdnn(nn.Module):
    """Maps [batch, input frames, input_dim] to two outputs of [batch, frames, num_pdfs].

    The first layer sees one frame more than it steps over, and each later one sees its neighbours.
    """

    def __init__(
        self,
        input_dim: int,
        num_pdfs: int,
        frame_step: int,
        hidden_dim: int,
        num_layers: int,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        reach = num_layers * frame_step
        self.context = (reach + (frame_step + 1) // 2, reach + frame_step // 2)
        self.standardize = nn.BatchNorm2d(input_dim, affine=False)
        self.first = _layer(input_dim, hidden_dim, frame_step + 1, frame_step, dropout)
        self.layers = nn.ModuleList(
            _layer(hidden_dim, hidden_dim, 3, 1, dropout) for _ in range(num_layers)
        )
        self.chain = nn.Linear(hidden_dim, num_pdfs)
        self.xent = nn.Linear(hidden_dim, num_pdfs)

    def forward(self, features: Tensor, ivectors: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if ivectors is not None:
            features = torch.cat([features, ivectors[:, None].expand(-1, features.size(1), -1)], 2)
        hidden = self.first(self.standardize(features[:, None].permute(0, 3, 1, 2)))
        for layer in self.layers:
            hidden = layer(hidden).add(hidden[..., 1:-1], alpha=0.66)
        hidden = hidden.squeeze(2).transpose(1, 2)
        return self.chain(hidden), self.xent(hidden).log_softmax(2)
