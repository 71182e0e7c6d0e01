"""The files of the folder EXP, which docs/recipe.md lists, and the device that runs it."""

from pathlib import Path
from typing import Any

import torch

from .audio import DataError

VERSION = 1


def choose_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise DataError(f"--device={name}: {error}") from None
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise DataError(f"--device={name}, but torch finds {count} GPUs")
    return device


def save(path: Path, **contents: Any) -> None:
    """A kill leaves the old file or the new one, never a part."""
    partial = path.with_suffix(".partial")
    torch.save({"version": VERSION, **contents}, partial)
    partial.replace(path)


def load(path: Path) -> dict[str, Any]:
    try:
        contents: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except RuntimeError as error:
        raise DataError(f"{path} is damaged: {error}") from None
    if contents.get("version") != VERSION:
        raise DataError(
            f"{path} has version {contents.get('version')}; this recipe reads {VERSION}"
        )
    return contents
