# Sourced by every script here: the folder, the versions and the Java tools.
set -euo pipefail
shopt -s globstar
cd "$(dirname "${BASH_SOURCE[0]}")/.."

PYTHON=${PYTHON:-python3}
VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' ../pyproject.toml)
MIN_SDK=26
TARGET_SDK=35
# The Android build sends telemetry from 1.29 on.
ONNXRUNTIME=1.26.0
ALL_ABIS="arm64-v8a armeabi-v7a x86_64"

# These JVMs live for seconds: the optimising compiler would cost more than it saves.
QUICK=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

# Print the class path of the fetched jars with these names.
jars() {
    local name paths=()
    for name; do paths+=(build/jars/"$name"-[0-9]*.jar); done
    (IFS=:; echo "${paths[*]}")
}

# Java 8, which is what dx reads and what Android 8 has the classes of.
compile() {
    javac "${QUICK[@]/#/-J}" --release 8 -encoding UTF-8 -proc:none -Xlint:all,-options,-classfile,-path -Werror "$@"
}
