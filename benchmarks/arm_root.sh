#!/usr/bin/env bash
# On Debian 12, unpack an aarch64 Python with privsdk's dependencies into a folder, for arm.py. It needs no root.
set -euo pipefail
root=$(realpath -m "${1:?give a folder}")
mkdir -p "$root"/apt/{lists,archives}/partial "$root/proc"
touch "$root/apt/status"

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
    -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6 libsndfile1
for package in "$root"/apt/archives/*.deb; do dpkg --extract "$package" "$root"; done

python3 -m pip install --quiet --target "$root/packages" --only-binary :all: --python-version 3.11 \
    --platform=manylinux{2014,_2_17,_2_27,_2_28}_aarch64 \
    onnxruntime numpy pydantic soxr webrtcvad-wheels opensmile

# qemu shows this in place of the host's. ONNX Runtime chooses its kernels by it: these are a Cortex-A76's.
printf '%s\t: %s\n' processor 0 Features "fp asimd crc32 atomics fphp asimdhp cpuid asimdrdm asimddp" \
    "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x4 "CPU part" 0xd0b "CPU revision" 1 > "$root/proc/cpuinfo"
