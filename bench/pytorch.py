"""Times chainlat.torch: what Python adds to the C call, the loss's share of a step, the loader.

It uses the GPU if there is one. In a checkout, run it with PYTHONPATH=python.
"""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from chainlat._abi import loss as loss_abi
from chainlat.torch import ChainLoss, EgsDataset, Minibatch, PackedSupervision, _operator
from measure import ROOT, print_table, processor_name

Work = Callable[[], object]


def milliseconds(work: Work, device: torch.device, seconds: float, queued: int = 1) -> float:
    """The median time of one call, waiting for the device after every `queued` of them.

    On the CPU it is processor time, which other programs disturb less.
    """
    clock = time.perf_counter if device.type == "cuda" else time.process_time

    def once() -> float:
        begin = clock()
        for _ in range(queued):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return 1000 * (clock() - begin) / queued

    for _ in range(3 if device.type == "cuda" else 1):
        once()
    deadline = time.perf_counter() + seconds
    times = [once()]
    while time.perf_counter() < deadline:
        times.append(once())
    return statistics.median(times)


def bare_c_call(criterion: ChainLoss, outputs: Tensor, packed: PackedSupervision) -> Work:
    """chl_loss_compute alone, with its arguments and memory made beforehand."""
    backend = _operator.backend_for(criterion.denominator, outputs.device)
    options = loss_abi.LossOptions(
        leaky_hmm_coefficient=criterion.leaky_hmm_coefficient,
        out_of_range_regularize=criterion.out_of_range_regularize,
    )
    shape = loss_abi.BatchShape(*outputs.shape[:2], packed.num_cells)
    workspace = outputs.new_empty(backend.workspace_size(options, shape), dtype=torch.uint8)
    results, derivative, _ = _operator._allocate(outputs, None, with_derivative=True)
    call = loss_abi.LossCall(
        shape=shape,
        packed=packed.data.data_ptr(),
        outputs=_operator._view(outputs),
        derivative=_operator._view(derivative),
        results=results.data_ptr(),
        workspace=workspace.data_ptr(),
        workspace_size=len(workspace),
        stream=torch.cuda.current_stream(outputs.device).cuda_stream if outputs.is_cuda else None,
    )
    call.tensors = (workspace, results, derivative)  # Keeps them alive.
    return lambda: backend.compute(options, call)


def time_overhead(criterion: ChainLoss, packed: PackedSupervision, seconds: float) -> None:
    device = packed.data.device
    shape = (packed.num_sequences, packed.num_frames, packed.num_pdfs)
    outputs = torch.randn(shape, device=device, requires_grad=True)

    def from_python() -> None:
        outputs.grad = None
        criterion(outputs, packed).backward()

    modes = {"Waiting after each call": 1, "Calls queued, as in training": 20}
    rows = []
    for name, queued in modes.items() if device.type == "cuda" else [("On the CPU", 1)]:
        bare = milliseconds(bare_c_call(criterion, outputs, packed), device, seconds, queued)
        whole = milliseconds(from_python, device, seconds, queued)
        rows.append([name, f"{bare:.3f}", f"{whole:.3f}", f"{whole - bare:.3f}"])
    print_table(["Forward and backward", "C call, ms", "From Python, ms", "Added, ms"], rows)


class FactorisedTdnn(nn.Module):
    """Shaped like the TDNN-F of Kaldi's recipes. Its context is 28 frames on each side."""

    context = (28, 28)

    def __init__(self, input_dim: int, num_pdfs: int, width: int = 1536) -> None:
        super().__init__()

        def layer() -> nn.Module:
            return nn.Sequential(
                nn.Conv1d(width, 160, 2, bias=False),
                nn.Conv1d(160, width, 2),
                nn.ReLU(),
                nn.BatchNorm1d(width),
            )

        def head() -> nn.Module:
            return nn.Sequential(
                nn.Linear(256, width), nn.ReLU(), nn.Linear(width, 256), nn.Linear(256, num_pdfs)
            )

        self.first = nn.Sequential(nn.Conv1d(input_dim, width, 3), nn.ReLU(), nn.BatchNorm1d(width))
        self.full_rate = nn.ModuleList(layer() for _ in range(3))
        self.third_rate = nn.ModuleList(layer() for _ in range(8))
        self.bottleneck = nn.Linear(width, 256)
        self.chain, self.xent = head(), head()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.first(features.transpose(1, 2))
        for layers, stride in ((self.full_rate, 1), (self.third_rate, 3)):
            hidden = hidden[:, :, ::stride]
            for layer in layers:
                hidden = layer(hidden) + 0.66 * hidden[:, :, 1:-1]
        hidden = self.bottleneck(hidden.transpose(1, 2))
        return self.chain(hidden), self.xent(hidden).log_softmax(2)


def time_step(
    criterion: ChainLoss, batch: Minibatch[PackedSupervision], mixed: bool, seconds: float
) -> list[str]:
    device = batch.features.device
    model = FactorisedTdnn(batch.features.size(2), batch.supervision.num_pdfs).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=device.type == "cuda")
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=mixed)
    with autocast, torch.no_grad():
        leaves = [tensor.requires_grad_() for tensor in model(batch.features)]

    def step() -> None:
        optimizer.zero_grad()
        with autocast:
            outputs, xent = model(batch.features)
        criterion(outputs, batch.supervision, xent_outputs=xent).backward()
        optimizer.step()

    def loss_alone() -> None:
        torch.autograd.grad(criterion(leaves[0], batch.supervision, None, leaves[1]), leaves)

    queued = 10 if device.type == "cuda" else 1
    whole, loss = (milliseconds(work, device, seconds, queued) for work in (step, loss_alone))
    count = sum(parameter.numel() for parameter in model.parameters())
    plain = "float32 with TF32" if device.type == "cuda" else "float32"
    name = f"{count / 1e6:.1f} M parameters, {'bfloat16' if mixed else plain}"
    return [name, f"{whole:.2f}", f"{loss:.2f}", f"{loss / whole:.1%}"]


def time_loader(egs: Path, batch_size: int, workers: int, copies: int) -> list[str]:
    """Times a whole epoch, with the start of its worker and the filling of its shuffle buffer."""
    dataset = EgsDataset([egs] * copies, batch_size)
    pinned = workers > 0 and torch.cuda.is_available()
    loader = DataLoader(dataset, batch_size=None, num_workers=workers, pin_memory=pinned)
    begin, used = time.perf_counter(), sum(os.times()[:4])
    count = sum(len(batch.keys) for batch in loader)
    seconds = (time.perf_counter() - begin, sum(os.times()[:4]) - used)  # The worker's too.
    name = f"One worker{', pinned' if pinned else ''}" if workers else "In the main process"
    return [name, f"{count:,}", *(f"{count / each:,.0f}" for each in seconds)]


def resources_in_use(device: torch.device) -> list[int]:
    """Resident KiB, the GPU's KiB and open files."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    free, total = torch.cuda.mem_get_info(device) if device.type == "cuda" else (0, 0)
    return [resident // 1024, (total - free) // 1024, len(list(Path("/proc/self/fd").iterdir()))]


def watch_for_leaks(device: torch.device, steps: int, workers: int) -> None:
    """Loads the sample's examples one at a time, and runs the loss forward and backward on each."""
    sample = ROOT / "data" / "sample"
    criterion = ChainLoss(sample / "den.fst").to(device)
    dataset = EgsDataset([sample / "egs.ark"] * (steps // 32 + 1), 1, shuffle_buffer=100)
    loader = DataLoader(dataset, batch_size=None, num_workers=workers)
    begin = time.perf_counter()
    for step, batch in enumerate(itertools.islice(loader, steps), 1):
        packed = batch.supervision
        outputs = torch.zeros(1, packed.num_frames, packed.num_pdfs, device=device)
        criterion(outputs.requires_grad_(), packed).backward()
        if step % max(steps // 10, 1) == 0:
            resident, gpu, files = resources_in_use(device)
            print(
                f"{step:,} minibatches in {time.perf_counter() - begin:.0f} s: {resident:,} KiB "
                f"resident, {gpu:,} KiB on the GPU, {files} open files",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("CHAINLAT_DATA", ROOT.parent / "shared" / "data")
    parser.add_argument("--data", type=Path, default=data, help="the folder with workloads")
    parser.add_argument("--workload", default="russian")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--batch-size", type=int, default=128, help="for the loss and the step")
    parser.add_argument("--seconds", type=float, default=1, help="for each timing")
    parser.add_argument("--copies", type=int, default=300, help="of the archive, for the loader")
    parser.add_argument("--leaks", type=int, metavar="STEPS", help="only watch memory, this long")
    parser.add_argument("--workers", type=int, default=0, help="for --leaks")
    args = parser.parse_args()
    if args.leaks:
        watch_for_leaks(torch.device(args.device), args.leaks, args.workers)
        return

    folder = args.data / "workloads" / args.workload
    dataset = EgsDataset(folder / "cegs.ark", args.batch_size, context=FactorisedTdnn.context)
    batch = next(iter(dataset)).to(args.device)
    device = batch.features.device
    criterion = ChainLoss(folder / "den.fst", batch.supervision.num_pdfs).to(device)
    torch.set_float32_matmul_precision("high")
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "no GPU"
    print(f"{args.workload}; {hardware}; {processor_name()}; torch {torch.__version__}\n")

    time_overhead(criterion, batch.supervision, args.seconds)
    print()
    rows = [time_loader(folder / "cegs.ark", 128, workers, args.copies) for workers in (0, 1)]
    print_table(["Loader", "Examples", "Examples a second", "For a second of CPU time"], rows)
    print()
    precisions = [False, True] if device.type == "cuda" else [False]
    rows = [time_step(criterion, batch, mixed, args.seconds) for mixed in precisions]
    print_table(["Training step", "Whole, ms", "Loss with cross-entropy, ms", "Share"], rows)


if __name__ == "__main__":
    main()
