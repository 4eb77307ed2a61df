# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the source tree.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# Debian 12's packages, by what they are needed for.
library_packages=(g++ cmake ninja-build libfmt-dev libhwy-dev libopenblas-openmp-dev libdnnl-dev)
program_packages=("${library_packages[@]}" libopenmpi-dev openmpi-bin libcli11-dev
  nlohmann-json3-dev libtomlplusplus-dev)
test_packages=("${program_packages[@]}" libdlpack-dev gfortran pkg-config git ccache
  libtrilinos-kokkos-dev libgtest-dev libgmock-dev
  libboost-context-dev python3-numpy)
# Installing these starts their daemons on most systems, so only CI does it unasked.
# shellcheck disable=SC2034  # .ci/run uses it.
slurm_packages=(slurmctld slurmd slurm-client munge iproute2)
bench_packages=("${library_packages[@]}" libcli11-dev libeigen3-dev)
if [[ $(uname -m) == x86_64 ]]; then bench_packages+=(libxsmm-dev); fi
# shellcheck disable=SC2034  # The scripts use it.
lint_packages=("${test_packages[@]}" "${bench_packages[@]}" git clang-format-19 clang-tidy-22
  shellcheck mypy python3-venv)

say() {
  printf '\n==> %s\n' "$*" >&2
}

# Prints a command, then runs it.
show() {
  say "$*"
  "$@"
}

# Installs those of the given packages that are missing. If it cannot, it names them and carries
# on, since the same software may have come from elsewhere, such as a cluster's modules.
install_packages() {
  local package missing=() as_root=()
  for package in $(printf '%s\n' "$@" | sort -u); do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi

  if ((EUID != 0)); then as_root=(sudo); fi
  if command -v apt-get >/dev/null && { ((EUID == 0)) || command -v sudo >/dev/null; }; then
    say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    if "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive sh -c \
      'apt-get update -qq; apt-get install -y -qq --no-install-recommends "$@"' \
      sh "${missing[@]}" >/dev/null; then
      return
    fi
  fi
  say "Cannot install these Debian packages, so using what is here: ${missing[*]}"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  if ! command -v cmake >/dev/null; then
    say "shoal needs CMake 3.25 or later, and there is no cmake on the PATH"
    exit 1
  fi
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  show cmake --log-level=NOTICE --preset "$@" >&2
}

# build PRESET [TARGET...]
build() {
  show cmake --build "build/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    ${2:+--target "${@:2}"} >&2
}
