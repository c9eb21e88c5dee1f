#!/bin/sh
# Unpacks GCC's OpenMP runtime under ROOT, if the base lacks it. Usage: openmp.sh ROOT
# No wheel has it, and Numba's own threads take tens of microseconds to start each loop, so the image would seem slow.
# A base without apt, or a site without a mirror, still gets an image; its results then say what is missing.
set -eu
here=$(dirname "$0")
if [ -f "$here/site.env" ]; then . "$here/site.env"; fi
mkdir -p "$1"
if python3 -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null; then exit; fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/partial"
apt() {
    apt-get -qq -o Dir::State::Lists="$work" -o Dir::Cache="$work" -o APT::Sandbox::User=root \
        -o Acquire::Retries=1 ${ca:+-o Acquire::https::CaInfo="$ca"} "$@"
}
ca=$(ls "$here/ca.crt" 2>/dev/null) || true
(cd "$work" && apt update && apt download libgomp1 && dpkg --extract libgomp1_*.deb "$1") ||
    echo "libgomp1 could not be fetched, so the image has no OpenMP runtime" >&2
