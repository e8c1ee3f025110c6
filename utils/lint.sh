#!/usr/bin/env bash
# Runs clang-format, clang-tidy, flake8, mypy and the check of includes. Prints PASS or FAIL for each.
set -uo pipefail
source "$(dirname "$0")/setup/functions.sh"

install_missing git clang-format-22 clang-tidy-22 clang-22 llvm-22-dev libgtest-dev flake8 mypy &&
  install_library_packages || exit

files() { git ls-files -z --cached --others --exclude-standard "$@"; }
tidy() { xargs -0 -r -P "$(nproc)" -I{} clang-tidy-22 --quiet {} -- "$@"; }

check_format() { files '*.h' '*.c' '*.cpp' | xargs -0 clang-format-22 --dry-run --Werror; }

# Code that is written against LLVM.
check_tidy() {
  local header=build/lint.pch
  local flags=(-std=c++17 -fno-rtti -Iinclude -isystem "$(llvm-config-22 --includedir)")
  mkdir -p build
  clang++-22 "${flags[@]}" -fpch-instantiate-templates -x c++-header lib/Precompiled.h -o $header &&
    files 'lib/*.cpp' 'test/unit/*.cpp' 'test/tools/*.cpp' |
    tidy "${flags[@]}" -Wno-deprecated-declarations -DGTEST_HAS_CXXABI_H_=0 -include-pch $header
}

# Programs that the plugin compiles. They are written as users write, so LLVM's
# naming rules do not apply.
check_tidy_programs() {
  files '*.c' '*.cpp' ':!lib' ':!test/unit' ':!test/tools' |
    xargs -0 -P "$(nproc)" -I{} clang-tidy-22 --quiet --config-file=utils/lint/programs.clang-tidy {} \
      -- -w -fenable-matrix -fopenmp-simd -Iinclude -Iutils/workloads -isystem /usr/include/eigen3 \
      -isystem "$(llvm-config-22 --includedir)"
}

check_flake8() { files '*.py' | xargs -0 flake8; }
check_mypy() { files 'utils/*.py' ':!utils/*/toolchain.py' | xargs -0 mypy; }
check_includes() { utils/lint/check_includes.py; }

status=0
for check in format tidy tidy_programs flake8 mypy includes; do
  if "check_$check"; then echo "PASS $check"; else echo "FAIL $check"; status=1; fi
done
exit $status
