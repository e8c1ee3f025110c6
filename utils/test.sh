#!/usr/bin/env bash
# Runs all tests against the newest LLVM on offer and against the oldest supported.
# Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/setup/functions.sh"

status=0
test_with() {
  install_test_packages "$1"
  build_plugin "$@"
  cmake --build "$2" --target check-chainfold || status=1
}

find_llvm
test_with "$llvm" build "$@"
if [ "$llvm" != 19 ] && is_available llvm-19-dev; then
  test_with 19 build-19 "$@"
fi
exit $status
