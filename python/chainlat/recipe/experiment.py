"""The files of the folder EXP, which docs/recipe.md lists."""

from pathlib import Path
from typing import Any

import torch

from .audio import DataError

VERSION = 1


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
