"""Trains a TDNN with the LF-MMI loss on a Kaldi chain folder.

    python examples/train.py data/sample exp/sample
    torchrun --nproc-per-node=4 examples/train.py exp/chain/tdnn exp/torch

Run it again after an interruption, and it goes on from its last checkpoint.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from chainlat.torch import ChainLoss, EgsDataset
from tdnn import Tdnn


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("chain", type=Path, help="holds den.fst, and egs/cegs.*.ark or egs.ark")
    parser.add_argument("out", type=Path, help="gets checkpoint.pt and objective.png")
    parser.add_argument("--egs", nargs="+", help="archives or specifiers to use instead")
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--batch-size", type=int, default=64, help="for each rank")
    parser.add_argument("--learning-rate", type=float, default=0.004, help="at its peak")
    parser.add_argument("--leaky-hmm-coefficient", type=float, default=0.5)
    parser.add_argument("--hidden-dim", type=int, default=256)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=0, help="processes that load examples")
    parser.add_argument("--checkpoint-every", type=int, default=1000, metavar="STEPS")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    found = sorted(args.chain.glob("egs/cegs.*.ark")) or list(args.chain.glob("egs.ark"))
    args.egs = args.egs or found
    if not args.egs:
        parser.error(f"{args.chain} holds neither egs/cegs.*.ark nor egs.ark; use --egs")
    return args


def join_ranks(device: torch.device) -> torch.device:
    """Under torchrun, joins the other processes and picks this one's GPU."""
    if "LOCAL_RANK" in os.environ:
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def describe_network(args: argparse.Namespace) -> dict[str, int]:
    """The arguments of a Tdnn that fits the examples."""
    batch = next(iter(EgsDataset(args.egs, 1, shuffle_buffer=0)))
    ivector_dim = 0 if batch.ivectors is None else batch.ivectors.size(1)
    return {
        "input_dim": batch.features.size(2) + ivector_dim,
        "num_pdfs": batch.supervision.num_pdfs,
        "frame_step": batch.frame_step,
        "hidden_dim": args.hidden_dim,
        "num_layers": args.layers,
    }


def perturb(features: Tensor) -> Tensor:
    """Imitates other speakers and channels by an affine map near identity, and hides frames."""
    batch, frames, dim = features.shape
    mean, spread = features.mean((0, 1)), features.std((0, 1)) + 1e-5
    standard = (features - mean) / spread
    mixing = standard.new_empty(batch, dim, dim).normal_(std=0.5 / dim**0.5)
    offset = standard.new_empty(batch, 1, dim).normal_(std=0.3)
    kept = torch.rand(batch, frames // 5 + 1, 1, device=features.device) > 0.1
    standard += torch.baddbmm(offset, standard, mixing)
    return mean + spread * standard * kept.repeat_interleave(5, 1)[:, :frames]


def save(state: dict[str, Any], folder: Path) -> None:
    """Renames a finished file into place, so that an interruption never spoils the checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(state, folder / "checkpoint.tmp")
    (folder / "checkpoint.tmp").replace(folder / "checkpoint.pt")


def plot(objectives: list[float], steps_per_epoch: int, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(torch.arange(1, len(objectives) + 1) / steps_per_epoch, objectives, linewidth=0.7)
    axes.set(xlabel="Epoch", ylabel="Chain objective per frame")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=120)


def main() -> None:
    args = parse_arguments()
    device = join_ranks(torch.device(args.device))
    rank = dist.get_rank() if dist.is_initialized() else 0
    torch.manual_seed(args.seed)

    network = describe_network(args)
    model = Tdnn(**network).to(device)
    criterion = ChainLoss(
        args.chain / "den.fst",
        network["num_pdfs"],
        leaky_hmm_coefficient=args.leaky_hmm_coefficient,
        l2_regularize=5e-5,
        xent_regularize=0.25,
    ).to(device)
    dataset = EgsDataset(args.egs, args.batch_size, context=model.context, seed=args.seed)
    on_gpu = device.type == "cuda"
    loader = DataLoader(dataset, batch_size=None, num_workers=args.workers, pin_memory=on_gpu)
    steps_per_epoch = sum(1 for _ in loader)
    total_steps = args.epochs * steps_per_epoch
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, args.learning_rate, total_steps, pct_start=0.15
    )

    parts: dict[str, Any] = {"model": model, "optimizer": optimizer, "schedule": schedule}
    objectives: list[float] = []  # One for each step done.
    if (args.out / "checkpoint.pt").exists():
        state = torch.load(args.out / "checkpoint.pt", map_location=device, weights_only=True)
        if (state["network"], state["total_steps"]) != (network, total_steps):
            raise SystemExit(f"{args.out} holds a run with other settings; name another folder")
        objectives = state["objectives"]
        for name, part in parts.items():
            part.load_state_dict(state[name])

    trained = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model
    quiet = True if rank > 0 else None  # None: quiet unless on a terminal.
    progress = tqdm(total=total_steps, initial=len(objectives), unit="step", disable=quiet)
    while len(objectives) < total_steps:
        epoch, first_step = divmod(len(objectives), steps_per_epoch)
        dataset.set_epoch(epoch, first_step)
        for loaded in loader:
            # Seeding each step lets a resumed run draw what an unbroken one would.
            torch.manual_seed(hash((args.seed, rank, len(objectives))))
            batch = loaded.to(device, non_blocking=True)
            with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
                outputs, xent = trained(perturb(batch.features), batch.ivectors)
            loss, details = criterion(outputs, batch.supervision, None, xent, return_details=True)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()

            objectives.append(float(details.objective.sum() / details.weight.sum()))
            progress.set_postfix(epoch=epoch + 1, objective=objectives[-1], refresh=False)
            progress.update()
            epoch_is_over = batch.step + 1 == steps_per_epoch
            if rank == 0 and (epoch_is_over or len(objectives) % args.checkpoint_every == 0):
                run = {"network": network, "total_steps": total_steps, "objectives": objectives}
                save(run | {name: part.state_dict() for name, part in parts.items()}, args.out)
        if rank == 0:
            mean = sum(objectives[-steps_per_epoch:]) / steps_per_epoch
            progress.write(f"epoch {epoch + 1}: objective {mean:.4f} per frame")
    progress.close()

    if rank == 0:
        plot(objectives, steps_per_epoch, args.out / "objective.png")
        count = sum(parameter.numel() for parameter in model.parameters())
        print(f"{count:,} parameters; wrote checkpoint.pt and objective.png in {args.out}")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
