#!/usr/bin/env bash
# try.sh DIR runs both main jobs in an empty folder, with the programs in DIR, and checks their answers.
set -euo pipefail
bin=$(realpath "$1") work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$bin/ngramd" --version
printf 'the cat sat\nthe cat ran\n' >text.txt
"$bin/ngramd" train text.txt --order 2 --smoothing none -o text.lm --quiet
# Each line has four tokens and the probability 1/2, so the perplexity is 2^(1/4).
"$bin/ngramd" score text.lm text.txt --summary --quiet | grep '^perplexity  *1.189207$'

"$bin/krrbatch" --version
awk 'BEGIN { print "x,y"; for (x = -3; x <= 3; x += 0.01) print x "," sin(x) }' >sine.csv
"$bin/krrbatch" fit sine.csv --target y -o sine.krr --quiet
printf 'x\n1\n' | "$bin/krrbatch" predict sine.krr - --quiet | grep '^0.841' # sin 1
