"""Writes a trained TDNN's outputs for whole utterances, for Kaldi's latgen-faster-mapped.

python examples/forward.py exp/torch/checkpoint.pt scp:feats.scp ark:loglikes.ark
"""

import argparse

import torch

import chainlat
from tdnn import Tdnn


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkpoint")
    parser.add_argument("features", help="an rspecifier, which may name a command")
    parser.add_argument("outputs", help="a wspecifier")
    parser.add_argument("--online-ivectors", help="an rspecifier; an utterance's last is used")
    args = parser.parse_args()

    state = torch.load(args.checkpoint, map_location="cpu", weights_only=True)
    model = Tdnn(**state["network"]).eval()
    model.load_state_dict(state["model"])
    left, right = model.context
    online = None
    if args.online_ivectors:
        online = chainlat.TableLookup(args.online_ivectors, chainlat.MATRIX, allow_commands=True)

    writer = chainlat.TableWriter(args.outputs, chainlat.MATRIX, allow_commands=True)
    with writer, torch.no_grad():
        for key, matrix in chainlat.read_table(args.features, chainlat.MATRIX, allow_commands=True):
            rows = torch.arange(-left, len(matrix) + right).clamp(0, len(matrix) - 1)
            ivectors = torch.from_numpy(online[key][-1:]) if online else None
            outputs, _ = model(torch.from_numpy(matrix)[None, rows], ivectors)
            writer[key] = outputs[0].numpy()


if __name__ == "__main__":
    main()
