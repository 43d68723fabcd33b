"""Check an APK's manifest and contents. Usage: check_apk.py APK AAPT2"""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from zipfile import ZIP_STORED, ZipFile

PERMISSIONS = {
    "ACCESS_NETWORK_STATE",
    "FOREGROUND_SERVICE",
    "FOREGROUND_SERVICE_MICROPHONE",
    "INTERNET",
    "POST_NOTIFICATIONS",
    "RECEIVE_BOOT_COMPLETED",
    "RECORD_AUDIO",
    "WAKE_LOCK",
}
LIBRARIES = ("libonnxruntime.so", "libonnxruntime4j_jni.so", "libprivsdk_vad.so")
PAGE_BYTES = 16_384


def load_alignments(library: bytes) -> list[int]:
    """Return the alignment of each segment that a 64-bit ELF file loads."""
    (table,), (size, count) = struct.unpack_from("<Q", library, 32), struct.unpack_from("<HH", library, 54)
    headers = [struct.unpack_from("<I44xQ", library, table + size * index) for index in range(count)]
    return [alignment for kind, alignment in headers if kind == 1]


def manifest_faults(manifest: str) -> Iterator[str]:
    asked = set(re.findall(r'uses-permission .*\n.*?="(?:android\.permission\.)?([^"]+)"', manifest))
    if asked != PERMISSIONS:
        yield f"the permissions differ in {sorted(asked ^ PERMISSIONS)}"
    for setting, value in {"foregroundServiceType": "0x00000080", "allowBackup": "false"}.items():
        if not re.search(rf"{setting}\(\w+\)={value}", manifest):
            yield f"{setting} is not {value}"
    # A provider is how a library would start telemetry by itself.
    for unwanted in ("E: provider", "debuggable"):
        if unwanted in manifest:
            yield f"the manifest holds {unwanted}"


def content_faults(apk: ZipFile) -> Iterator[str]:
    for name in LIBRARIES:
        entry = apk.getinfo(f"lib/arm64-v8a/{name}")
        if entry.compress_type != ZIP_STORED or min(load_alignments(apk.read(entry))) < PAGE_BYTES:
            yield f"{name} cannot be mapped on 16 KB pages"
        if b"events.data.microsoft.com" in apk.read(entry):
            yield f"{name} holds a telemetry address"
    classes = apk.read("classes.dex")
    components = [f"org/privsdk/demo/{name}" for name in ("MainActivity", "RecordingService", "SyncJob")]
    for kept in ("ai/onnxruntime/TensorInfo", "org/privsdk/WebRtcVad", *components):
        if f"L{kept};".encode() not in classes:
            yield f"{kept} was stripped"
    if b"LambdaMetafactory" in classes:
        yield "a lambda was not rewritten, and Android cannot run it"
    if "assets/privsdk/names.json" not in apk.namelist():
        yield "the models are missing"


def main(path: str, aapt2: str) -> None:
    manifest = subprocess.check_output([aapt2, "dump", "xmltree", "--file", "AndroidManifest.xml", path])
    with ZipFile(path) as apk:
        faults = [*manifest_faults(manifest.decode()), *content_faults(apk)]
    sys.exit(f"{path}: {'; '.join(faults)}" if faults else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
