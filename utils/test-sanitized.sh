#!/usr/bin/env bash
# Runs all tests with the plugin built under AddressSanitizer and UndefinedBehaviorSanitizer.
set -euo pipefail
source "$(dirname "$0")/setup/functions.sh"

find_llvm
install_test_packages "$llvm"
build_plugin "$llvm" build-sanitized -DCHAINFOLD_SANITIZE=ON -DCMAKE_BUILD_TYPE=Debug
cmake --build build-sanitized --target check-chainfold
