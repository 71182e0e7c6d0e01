"""Measures what one rank reads, and its processor time, for an epoch shared among 1 to 32 ranks."""

import re
import tempfile
import time
from pathlib import Path

from chainlat.torch import EgsDataset
from measure import argument_parser, print_table, processor_name

NUM_ARCHIVES = 128
BATCH_SIZE = 32
RANKS = (1, 2, 4, 8, 16, 32)


def bytes_read() -> int:
    return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])


def epoch(tables: list[Path], ranks: int, index_folder: Path | None) -> tuple[float, float]:
    """The MiB read and the seconds of processor time."""
    dataset = EgsDataset(tables, BATCH_SIZE, rank=0, world_size=ranks, index_folder=index_folder)
    read, began = bytes_read(), time.process_time()
    for _ in dataset:
        pass
    return (bytes_read() - read) / 2**20, time.process_time() - began


def main() -> None:
    args = argument_parser(__doc__, needs_kaldi=False).parse_args()
    data = (args.data / "workloads/biphone/cegs.ark").read_bytes()
    with tempfile.TemporaryDirectory() as name:
        tables, indexes = [Path(name, f"{n}.ark") for n in range(NUM_ARCHIVES)], Path(name, "index")
        for table in tables:
            table.write_bytes(data)
        first = epoch(tables, 1, indexes)
        rows = []
        for ranks in RANKS:
            runs = [[epoch(tables, ranks, f) for f in (None, indexes)] for _ in range(3)]
            least = [min(column) for column in zip(*runs, strict=True)]
            rows.append(
                [ranks, *(f"{x:.{n}f}" for run in least for x, n in zip(run, (1, 3), strict=True))]
            )
    count = NUM_ARCHIVES * data.count(b"<NumInputs>")
    print(f"{count:,} examples in {NUM_ARCHIVES} archives, on {processor_name()}\n")
    print_table(["Ranks", "MiB read", "Seconds", "With indexes: MiB read", "Seconds"], rows)
    print(f"\nOne rank that first makes all the indexes: {first[0]:.1f} MiB, {first[1]:.3f} s")


if __name__ == "__main__":
    main()
