"""Times the way from transcripts to packed numerators, in processor time on one core."""

import gzip
import random
import statistics
import time
from typing import Any

import chainlat
from measure import argument_parser, print_table


def main() -> None:
    parser = argument_parser(__doc__, needs_kaldi=False)
    parser.add_argument("--transcripts", type=int, default=1_000_000)
    args = parser.parse_args()
    lexicon = args.data / "lvcsr" / "lexicon.txt.gz"
    with gzip.open(lexicon, "rt") as lines:
        known = {line.split()[0] for line in lines}
    lines_of_text = (args.data / "lvcsr" / "text").read_text().splitlines()
    spoken = [word for line in lines_of_text for word in line.split()[1:] if word in known]
    # Words come at their frequencies in real speech, and one in twenty from the whole lexicon.
    generator = random.Random(0)
    words = spoken * (19 * len(known) // len(spoken)) + sorted(known)
    texts = [" ".join(generator.choices(words, k=40)) for _ in range(args.transcripts)]

    rows = []
    kinds: dict[str, dict[str, Any]] = {"Phones": {"lexicon": lexicon}, "Letters": {}}
    for kind, options in kinds.items():
        for topology in ("biphone", "monophone", "ctc"):
            start = time.process_time()
            units = chainlat.Units.from_transcripts(texts, topology=topology, **options)
            prepared, packings = time.process_time() - start, []
            for first in range(0, min(len(texts), 3200) - 31, 32):
                start = time.process_time()
                units.pack(texts[first : first + 32], [600] * 32)
                packings.append(time.process_time() - start)
            packed = 1000 * statistics.median(packings)
            rows.append([kind, topology, f"{prepared:.1f} s", f"{packed:.2f} ms"])
    print_table(["Units", "Topology", f"Preparing {len(texts):,}", "Packing 32"], rows)


if __name__ == "__main__":
    main()
