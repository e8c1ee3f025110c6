#!/usr/bin/env bash
# Builds the plugin, then compiles and times an example without and with it.
set -euo pipefail
source "$(dirname "$0")/setup/functions.sh"

find_llvm
build_plugin "$llvm" build

example=utils/workloads/contract_stiffness.c
compile=("clang-$llvm" -O2 "$example")
"${compile[@]}" -o build/demo-stock
"${compile[@]}" -o build/demo-chainfold -Rpass=chainfold \
  -fpass-plugin="build/lib/libChainfold-$llvm.so" -mllvm -chainfold-reorder
for program in stock chainfold; do
  "build/demo-$program" | paste -s |
    awk -v name=$program '{ printf "%-10s %8.1f ns per call, checksum %s\n", name, $4, $2 }'
done
