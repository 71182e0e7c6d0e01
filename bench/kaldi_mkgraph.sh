#!/bin/bash
# Usage: kaldi_mkgraph.sh LANG MODEL_DIR GRAPH_DIR SELF_LOOP_SCALE TRANSITION_SCALE
# Builds GRAPH_DIR/HCLG.fst with Kaldi's programs, which must be on the PATH. These are the steps of
# its utils/mkgraph.sh, less that script's checks, since Kaldi's packages do not have its scripts.
set -euo pipefail
lang=$1 tree=$2/tree model=$2/final.mdl graph=$3
mkdir -p "$graph"
read -r width centre < <(tree-info "$tree" | awk '/^c/ { printf "%s ", $2 } END { print "" }')

fsttablecompose "$lang/L_disambig.fst" "$lang/G.fst" | fstdeterminizestar --use-log=true |
  fstminimizeencoded | fstpushspecial >"$graph/LG.fst"
fstcomposecontext "--context-size=$width" "--central-position=$centre" \
  "--read-disambig-syms=$lang/phones/disambig.int" "$graph/windows" "$graph/LG.fst" |
  fstarcsort --sort_type=ilabel >"$graph/CLG.fst"
make-h-transducer "--disambig-syms-out=$graph/markers" "--transition-scale=$5" "$graph/windows" \
  "$tree" "$model" >"$graph/H.fst"
fsttablecompose "$graph/H.fst" "$graph/CLG.fst" | fstdeterminizestar --use-log=true |
  fstrmsymbols "$graph/markers" | fstrmepslocal | fstminimizeencoded >"$graph/loopless.fst"
add-self-loops "--self-loop-scale=$4" --reorder=true "$model" "$graph/loopless.fst" |
  fstconvert --fst_type=const >"$graph/HCLG.fst"
rm "$graph"/{LG,CLG,H,loopless}.fst "$graph"/{windows,markers}
