#!/usr/bin/env bash
# Installs what the benchmarks, the sweeps and the real-code builds need.
set -euo pipefail
source "$(dirname "$0")/functions.sh"

install_library_packages
install_missing flang-22 gfortran libpolly-22-dev googletest python3-matplotlib time valgrind
