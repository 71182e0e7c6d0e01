"""Made these files, under release 0.1.0 and from the root of its checkout. Never run it again."""

import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

import chainlat
import chainlat.torch as ct

out = Path(sys.argv[1])
DISCRIMINATIVE = "tests/data/discriminative/egs.ark"
_, example = next(chainlat.read_table("ark:data/sample/egs.ark", chainlat.EXAMPLE))
_, disc = next(chainlat.read_table(f"ark:{DISCRIMINATIVE}", chainlat.EXAMPLE))
_, lattice = next(chainlat.read_table("ark:data/sample/lat.ark", chainlat.LATTICE))
outputs = next(chainlat.read_table("ark:data/sample/output.ark", chainlat.MATRIX))[1][None]
model = chainlat.TransitionModel("data/sample/0.trans_mdl")
boundaries = chainlat.WordBoundaries("data/sample/word_boundary.int")
denominator = chainlat.Denominator("data/sample/den.fst")
criterion = ct.ChainLoss("data/sample/den.fst", leaky_hmm_coefficient=0.2, reduction="sum")
dataset = ct.EgsDataset("data/sample/egs.ark", 2, context=(1, 1), seed=3, rank=1, world_size=2)
dataset.set_epoch(2, 3)
disc_dataset = ct.DiscriminativeEgsDataset(DISCRIMINATIVE, 1, context=(0, 0))
disc_batch = next(iter(disc_dataset))
disc_loss = ct.DiscriminativeLoss("data/sample/0.trans_mdl", "smbr")
disc_outputs = torch.zeros(1, disc_batch.supervision.num_frames, 72)
small = chainlat.Graph([0, 1], [1, 1], [3, 4], [0.5, 0.25], final_costs={1: 2})
result = chainlat.chain_objective(outputs, example, denominator)
three = [
    small,
    *(eg for _, eg in chainlat.read_table("ark:data/sample/egs.ark", chainlat.EXAMPLE)),
][:3]
lengths = [3, *(eg.outputs["output"].supervision.num_frames for eg in three[1:])]

objects = {
    "Graph": small,
    "Lattice": lattice,
    "LatticePath": lattice.nbest(1)[0],
    "FramePosteriors": lattice.frame_posteriors(model),
    "TimedWord": lattice.timed_words(model, boundaries)[0],
    "Drawing": lattice.draw(),
    "Example": example,
    "ExampleInput": chainlat.ExampleInput(np.ones((1, 2), np.float32), np.zeros((1, 3), np.int32)),
    "ExampleOutput": example.outputs["output"],
    "Supervision": example.outputs["output"].supervision,
    "DiscriminativeSupervision": disc.outputs["output"].supervision,
    "Denominator": denominator,
    "ChainResult": result._replace(derivative=result.derivative[:, :1].copy()),
    "SequenceStatus": chainlat.SequenceStatus.NOT_FINITE,
    "PackedSupervision": chainlat.pack_supervision(small, lengths=[3], num_pdfs=72),
    "PackedSupervision of three": chainlat.pack_supervision(three, lengths=lengths),
    "torch.PackedSupervision of three": ct.pack_supervision(three, lengths=lengths),
    "record types": [chainlat.MATRIX, chainlat.LATTICE],
    "errors": [kind("text") for kind in (chainlat.Error, *chainlat.Error.__subclasses__())],
    "torch.ChainLoss": criterion,
    "torch.ChainDetails": criterion(torch.from_numpy(outputs), example, return_details=True)[1],
    "torch.PackedSupervision": ct.pack_supervision(small, lengths=[3], num_pdfs=72),
    "torch.EgsDataset": dataset,
    "torch.DiscriminativeEgsDataset": disc_dataset,
    "torch.Minibatch": disc_batch,
    "torch.DiscriminativeLoss": disc_loss,
    "torch.DiscriminativeDetails": disc_loss(
        disc_outputs, disc_batch.supervision, return_details=True
    )[1],
    "keys": [batch.keys for batch in dataset],
}
pickles = {name: pickle.dumps(value) for name, value in objects.items()}
(out / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))

# Stops two steps into the second epoch, and then runs to the end.
STOP = """
import sys; sys.path.insert(0, "examples")
import train
save = train.save
train.save = lambda state, folder: save(state, folder) or len(state["objectives"]) < 8 or sys.exit()
train.main()
"""
options = ["--device=cpu", "--epochs=2", "--hidden-dim=4", "--layers=1", "--batch-size=8"]
options += ["--checkpoint-every=4", "data/sample", str(out)]
subprocess.run([sys.executable, "-c", STOP, *options], check=True)
stopped = (out / "checkpoint.pt").read_bytes()
subprocess.run([sys.executable, "examples/train.py", *options], check=True)
np.savetxt(out / "objectives.txt", torch.load(out / "checkpoint.pt")["objectives"], "%.6f")
(out / "checkpoint.pt").write_bytes(stopped)
(out / "objective.png").unlink()
