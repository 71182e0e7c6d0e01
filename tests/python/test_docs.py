"""The Python examples in the manual, each page's in order."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["python.md", "migrating.md"])
def test_the_examples_run(page, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {})
