#!/bin/bash
# Usage: examples/an4.sh [--tune] AN4 WORK [OPTION...]
# Makes a denominator graph and egs for AN4, trains the TDNN with train.py's OPTIONs, decodes the
# test set and scores it. With --tune, every seventh training speaker is left out of the egs, and
# decoded in place of the test set.
#
# AN4 is a Kaldi system with corpus/, lang/ and model/. PATH needs chainlat and Kaldi, whose decoder
# is used. The graph and egs are Kaldi's own, or chainlat's if its Kaldi-named links come first.
set -euo pipefail
examples=$(realpath "$(dirname "$0")")
tune=false
if [ "${1:-}" = --tune ]; then
  tune=true
  shift
fi
if [ $# -lt 2 ]; then
  echo "usage: $0 [--tune] AN4 WORK [OPTION...]" >&2
  exit 2
fi
mkdir -p "$2"
work=$(realpath "$2")
cd "$1" # Its scp files hold relative paths.
shift 2

if $tune; then
  awk 'NR % 7 == 3 { for (i = 2; i <= NF; i++) print $i }' corpus/train/spk2utt >"$work/held_out"
  grep -vwFf "$work/held_out" corpus/train/feats.scp >"$work/train.scp"
  grep -wFf "$work/held_out" corpus/train/feats.scp >"$work/decode.scp"
  grep -wFf "$work/held_out" corpus/train/text >"$work/text"
else
  cat corpus/train/feats.scp >"$work/train.scp"
  cat corpus/test/feats.scp >"$work/decode.scp"
  cat corpus/test/text >"$work/text"
fi

# A second run finds the egs, and train.py its checkpoint.
if [ ! -e "$work/egs.ark" ]; then
  chain-est-phone-lm --num-extra-lm-states=2000 ark:model/phones.ark "$work/phone_lm.fst"
  chain-make-den-fst model/tree model/0.trans_mdl "$work/phone_lm.fst" "$work/den.fst" \
    "$work/normalization.fst"
  lattice-align-phones --replace-output-symbols=true model/gmm/final.mdl \
    'ark:gunzip -c model/gmm/lat.1.gz |' ark:- |
    chain-get-supervision --lattice-input=true --frame-subsampling-factor=3 --left-tolerance=5 \
      --right-tolerance=5 model/tree model/0.trans_mdl ark:- "ark:$work/supervision.ark"
  nnet3-chain-get-egs --left-context=15 --right-context=12 --num-frames=140,100,160,70 \
    --frame-subsampling-factor=3 "$work/normalization.fst" "scp:$work/train.scp" \
    "ark,s,cs:$work/supervision.ark" "ark:$work/egs.tmp"
  mv "$work/egs.tmp" "$work/egs.ark"
fi

python3 "$examples/train.py" "$work" "$work" "$@"

# Acoustic costs are stored times 10, as Kaldi's chain recipes do, for whole LM weights.
python3 "$examples/forward.py" "$work/checkpoint.pt" "scp:$work/decode.scp" ark:- |
  latgen-faster-mapped --acoustic-scale=1.0 --beam=15 --lattice-beam=8 --max-active=7000 \
    --allow-partial=true model/0.trans_mdl model/HCLG.fst ark:- ark:- 2>"$work/decode.log" |
  chainlat lattice-scale --acoustic-scale=10 ark:- "ark:$work/lat.ark"
chainlat score --min-lmwt=7 --max-lmwt=20 --word-ins-penalty=0 "$work/lat.ark" lang/words.txt \
  "$work/text" | tee "$work/score.txt"
