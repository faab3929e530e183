# shellcheck shell=bash
# What the scripts share: installing Debian packages, and building. Source it; it prints only to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

build_packages=(build-essential cmake pkg-config opencl-c-headers libjansson-dev libpcre2-dev libutf8proc-dev
  libxxhash-dev libcurl4-openssl-dev libedit-dev nettle-dev libmicrohttpd-dev ca-certificates ocl-icd-libopencl1)
test_packages=("${build_packages[@]}" libcriterion-dev pocl-opencl-icd libclblast1 oclgrind ocl-icd-opencl-dev
  libopenmpi-dev openmpi-bin abigail-tools curl locales python3)
# shellcheck disable=SC2034  # for the scripts that source this one
clang_packages=(clang libclang-rt-14-dev llvm)
# shellcheck disable=SC2034  # for the scripts that source this one
lint_packages=("${test_packages[@]}" git clang-format clang-tidy shellcheck python3-venv chromium-driver)

say() { printf '%s: %s\n' "$0" "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

# Runs a command, and shows its output only if it fails. It leaves stdin alone, which may hold a prompt.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\n' "$output" >&2
  fail "this failed: $*"
}

# Installs those of the packages that are missing, saying so first. Other systems must have them already.
install_packages() {
  command -v dpkg-query >/dev/null && command -v apt-get >/dev/null || return 0
  local present package missing=() as_root=()
  # A package counts as present if another provides it, as pkgconf does pkg-config.
  present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides} \n' | grep '^installed' | tr , ' ')
  for package in "$@"; do
    [[ $present == *" $package "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "installing missing packages: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

configure() { quietly cmake -S "$root" -B "$build" "$@"; }

# Builds a target, or "all".
build_target() { quietly cmake --build "$build" --parallel "$(nproc)" --target "$1"; }
