"""Times the making of chain graphs and examples beside Kaldi, on one core."""

import shlex
import subprocess
import tempfile
from pathlib import Path

from measure import argument_parser, measure, print_table, processor_name

COPIES = 5  # Of AN4's training set, so that start-up counts for little.
CHUNKS = "--frame-subsampling-factor=3 --left-context=15 --right-context=12"
SUPERVISION = "chain-get-supervision --frame-subsampling-factor=3"
AN4_UNITS = "an4/model/tree an4/model/0.trans_mdl"
LATTICES = f"{SUPERVISION} --lattice-input {AN4_UNITS} ark:lattices.ark"
GET_EGS = f"nnet3-chain-get-egs {CHUNKS} --num-frames=140,100,160"
UNCONSTRAINED = f"{GET_EGS} --transition-model=an4/model/0.trans_mdl"
END_TO_END = f"nnet3-chain-e2e-get-egs {CHUNKS} --num-frames=78,90,108,138,168,198,228,258,288"
NORMALIZATION = "an4/model/normalization.fst"
FEATURES = "ark:features.ark ark,s,cs:-"
TRANSITION_IDS = LATTICES.replace("--lattice-input", "--lattice-input --convert-to-pdfs=false")
GRAPHS = "ark,s,cs:features.ark ark:graphs.ark an4/model/0.trans_mdl"
DISCARD = "ark:/dev/null"

# Kaldi makes these, untimed, so that both toolkits get the same input.
INPUTS = [
    "lattice-align-phones --replace-output-symbols an4/model/gmm/final.mdl "
    "'ark:gunzip -c an4/model/gmm/lat.1.gz |' ark,scp:lattices.1,lattices.scp",
    "ali-to-phones --write-lengths an4/model/gmm/final.mdl "
    "'ark:gunzip -c an4/model/gmm/ali.1.gz |' ark,t:lengths.1",
    "fstcopy ark:an4/egs/e2e_graphs.ark ark,scp:graphs.1,graphs.scp",
    "repeat lattices.scp | lattice-copy scp:- ark:lattices.ark",
    "repeat graphs.scp | fstcopy scp:- ark:graphs.ark",
    "repeat lengths.1 > lengths.ark",
    "for i in $(seq 20); do repeat an4/model/phones.ark; done > phones.ark",
    "repeat an4/corpus/train/feats.scp | (cd an4 && copy-feats --compress scp:- ark:-) "
    "> features.ark",
    f"{LATTICES} ark:- | {GET_EGS} {FEATURES} ark:constrained.egs",
    f"{TRANSITION_IDS} ark:- | {UNCONSTRAINED} {FEATURES} ark:unconstrained.egs",
]


def den_fst(system: str, lm: str) -> str:
    files = f"{system}/tree {system}/0.trans_mdl {lm}/phone_lm.fst"
    return f"chain-make-den-fst {files} /dev/null /dev/null"


def normalize(fst: str, egs: str) -> str:
    return f"nnet3-chain-normalize-egs {fst} ark:{egs} {DISCARD}"


CASES = {
    "Phone LM, 94,800 utterances": "chain-est-phone-lm ark:phones.ark /dev/null",
    "`den.fst`, AN4": den_fst("an4/model", "an4/model"),
    "`den.fst`, biphone": den_fst("workloads/biphone", "workloads/biphone"),
    "`den.fst`, triphone": den_fst("workloads/triphone", "workloads/biphone"),
    "Lattices to egs": f"{LATTICES} ark:- | {GET_EGS} {FEATURES} {DISCARD}",
    "Lattices to normalised egs": f"{LATTICES} ark:- | "
    f"{GET_EGS} {NORMALIZATION} {FEATURES} {DISCARD}",
    "Alignments to egs": f"{SUPERVISION} {AN4_UNITS} ark:lengths.ark ark:- | "
    f"{GET_EGS} {FEATURES} {DISCARD}",
    "Lattices to unconstrained egs": f"{TRANSITION_IDS} ark:- | "
    f"{UNCONSTRAINED} {FEATURES} {DISCARD}",
    "Training graphs to normalised egs": f"{END_TO_END} an4/model/e2e/normalization.fst {GRAPHS} "
    f"{DISCARD}",
    "Normalising constrained egs": normalize(NORMALIZATION, "constrained.egs"),
    "Normalising unconstrained egs": normalize(NORMALIZATION, "unconstrained.egs"),
}


def make_inputs(folder: Path, data: Path, kaldi: Path) -> None:
    for name in ("an4", "workloads"):
        (folder / name).symlink_to(data.resolve() / name)
    preamble = (
        f"set -eo pipefail; PATH={shlex.quote(str(kaldi.resolve()))}:$PATH; "
        f"repeat() {{ for copy in $(seq {COPIES}); do sed s/^/$copy-/ $1; done; }}"
    )
    for line in INPUTS:
        subprocess.run(
            ["bash", "-c", f"{preamble}; {line}"], cwd=folder, check=True, capture_output=True
        )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        make_inputs(Path(folder), args.data, args.kaldi_bin)
        for title, line in CASES.items():
            command = ["bash", "-c", f"set -o pipefail; cd {shlex.quote(folder)}; {line}"]
            theirs, ours = (
                measure(command, programs, args.repeats)
                for programs in (args.kaldi_bin, args.build / "kaldi-bin")
            )
            times = [f"{usage.cpu_seconds:.3f} s" for usage in (theirs, ours)]
            peaks = [f"{usage.peak_bytes / 2**20:.0f} MiB" for usage in (theirs, ours)]
            rows.append([title, *times, f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}", *peaks])
    print(f"CPU time and the largest process's peak memory, on {processor_name()}.\n")
    print_table(["Task", "Kaldi", "chainlat", "Speed-up", "Kaldi's memory", "Ours"], rows)


if __name__ == "__main__":
    main()
