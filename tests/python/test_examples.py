"""The recipe in examples/, on the sample."""

import re

import pytest

import chainlat

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")
pytest.importorskip("tqdm")

# Stops the recipe, as Ctrl-C would, just after its third checkpoint.
INTERRUPTED = """
import sys; sys.path.insert(0, "examples")
import train
save, saves = train.save, iter(range(2))
def save_and_stop(*args):
    save(*args)
    if next(saves, None) is None: sys.exit()
train.save = save_and_stop
train.main()
"""


def test_two_ranks_train_on_a_kaldi_folder_with_ivectors(torchrun, scored, sample, tmp_path):
    ivector = chainlat.ExampleInput([[1, 2, 3]], [[0, 0, 0]])
    (tmp_path / "egs").mkdir()
    (tmp_path / "den.fst").symlink_to(sample / "den.fst")
    for archive in (1, 2):
        records = {
            f"{archive}-{i}": chainlat.Example({**eg.inputs, "ivector": ivector}, eg.outputs)
            for i, eg in enumerate(scored.examples)
        }
        chainlat.write_table(f"ark:{tmp_path}/egs/cegs.{archive}.ark", chainlat.EXAMPLE, records)
    options = ("--device=cpu", "--epochs=3", "--hidden-dim=32", "--layers=2", "--batch-size=5")
    printed = torchrun("examples/train.py", tmp_path, tmp_path / "out", *options)
    first, _, last = map(float, re.findall(r"objective (\S+) per frame", printed))
    assert last > first
    state = torch.load(tmp_path / "out" / "checkpoint.pt", weights_only=True)
    assert (state["network"]["input_dim"], state["total_steps"]) == (43, 3 * 8)


@pytest.mark.slow
def test_the_recipe_learns_and_resumes_exactly(python, sample, tmp_path):
    options = ("--device=cpu", "--epochs=8", "--hidden-dim=32", "--layers=2", "--batch-size=8")
    printed = python("examples/train.py", sample, tmp_path / "whole", *options)
    first, *_, last = map(float, re.findall(r"objective (\S+) per frame", printed))
    assert last > first + 0.2
    assert (tmp_path / "whole" / "objective.png").read_bytes().startswith(b"\x89PNG")

    def load(name):
        return torch.load(tmp_path / name / "checkpoint.pt", weights_only=True)

    python("-c", INTERRUPTED, sample, tmp_path / "broken", *options, "--checkpoint-every=4")
    assert len(load("broken")["objectives"]) == 8  # Two steps into the second epoch.
    python("examples/train.py", sample, tmp_path / "broken", *options)
    torch.testing.assert_close(load("broken")["model"], load("whole")["model"], rtol=0, atol=0)

    features = {str(frames): torch.randn(frames, 40).numpy() for frames in (1, 9, 10, 11)}
    chainlat.write_table(f"ark:{tmp_path}/feats", chainlat.MATRIX, features)
    tables = (f"ark:{tmp_path}/feats", f"ark:{tmp_path}/outputs")
    python("examples/forward.py", tmp_path / "whole" / "checkpoint.pt", *tables)
    shapes = [matrix.shape for _, matrix in chainlat.read_table(tables[1], chainlat.MATRIX)]
    assert shapes == [(1, 72), (3, 72), (4, 72), (4, 72)]
