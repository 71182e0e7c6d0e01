"""A decoder's copies on GPUs. Only a CUDA tensor leads here, so only then is torch imported."""

import threading
from typing import TYPE_CHECKING, Any

from ._library import Handle

if TYPE_CHECKING:
    from .torch._decoding import CudaDecoder, CudaOutputs


class Devices:
    def __init__(self, decoder: Handle) -> None:
        self._decoder = decoder
        self._copies: dict[Any, CudaDecoder] = {}
        self._lock = threading.Lock()

    def locate(self, outputs: Any, lengths: Any) -> tuple["CudaDecoder", "CudaOutputs"]:
        """The first outputs on a GPU make the decoder's copy there."""
        from .torch import _decoding

        located = _decoding.CudaOutputs(outputs, lengths)
        device = located.values.device
        with self._lock:
            if device not in self._copies:
                self._copies[device] = _decoding.CudaDecoder(self._decoder, device)
            return self._copies[device], located
