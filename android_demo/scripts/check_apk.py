"""Check an APK's manifest and contents. Usage: check_apk.py APK AAPT2"""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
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
    "org.privsdk.demo.DYNAMIC_RECEIVER_NOT_EXPORTED_PERMISSION",
}
LIBRARIES = ("libonnxruntime.so", "libonnxruntime4j_jni.so", "libprivsdk_vad.so")
PAGE_BYTES = 16_384
# Without ONNX Runtime's native libraries, so that it holds for the APK that lacks them too.
MAX_OWN_BYTES = 4_000_000
ASSETS = (
    "privsdk/names.json",
    "privsdk/measures-1/frames.onnx",
    "privsdk/measures-2/frames.onnx",
    "licences/privsdk/NOTICE.txt",
)


def load_alignments(library: bytes) -> list[int]:
    """Return the alignment of each segment that a 64-bit ELF file loads."""
    (table,), (size, count) = struct.unpack_from("<Q", library, 32), struct.unpack_from("<HH", library, 54)
    headers = [struct.unpack_from("<I44xQ", library, table + size * index) for index in range(count)]
    return [alignment for kind, alignment in headers if kind == 1]


def manifest_faults(manifest: str) -> Iterator[str]:
    asked = set(re.findall(r'uses-permission .*\n.*?="(?:android\.permission\.)?([^"]+)"', manifest))
    if asked != PERMISSIONS:
        yield f"the permissions differ in {sorted(asked ^ PERMISSIONS)}"
    settings = {"foregroundServiceType": "0x00000080", "allowBackup": "false", "targetSdkVersion": "36"}
    for setting, value in settings.items():
        if not re.search(rf"{setting}\(\w+\)={value}", manifest):
            yield f"{setting} is not {value}"
    # A provider is how a library would start telemetry by itself. This one starts WorkManager.
    providers = re.findall(r'E: provider .*\n(?:.*\n)*?.*android:name\(\w+\)="([^"]+)"', manifest)
    if providers != ["androidx.startup.InitializationProvider"]:
        yield f"the providers are {providers}"
    if "debuggable" in manifest:
        yield "the manifest holds debuggable"


def library_faults(apk: ZipFile, libraries: tuple[str, ...]) -> Iterator[str]:
    found = {name for name in apk.namelist() if name.startswith("lib/")}
    processors = {name.split("/")[1] for name in found}
    if not found or found != {f"lib/{processor}/{name}" for processor in processors for name in libraries}:
        yield f"not every processor has {libraries}"
    runtime = sum(entry.compress_size for entry in apk.infolist() if "/libonnxruntime" in entry.filename)
    size = Path(str(apk.filename)).stat().st_size - runtime
    if size > MAX_OWN_BYTES:
        yield f"it takes {size} bytes without ONNX Runtime, and the limit is {MAX_OWN_BYTES}"
    for name in (name for name in found if "64" in name.split("/")[1]):
        entry = apk.getinfo(name)
        if entry.compress_type != ZIP_STORED or min(load_alignments(apk.read(entry))) < PAGE_BYTES:
            yield f"{name} cannot be mapped on 16 KB pages"
        if b"events.data.microsoft.com" in apk.read(entry):
            yield f"{name} holds a telemetry address"


def content_faults(apk: ZipFile) -> Iterator[str]:
    classes = b"".join(apk.read(name) for name in apk.namelist() if name.endswith(".dex"))
    ours = ("WebRtcVad", "demo/MainActivity", "android/RecordingService", "android/UploadWorker")
    by_name = (
        "ai/onnxruntime/TensorInfo",
        "androidx/work/WorkManagerInitializer",
        "androidx/work/impl/WorkDatabase_Impl",
    )
    for kept in (*by_name, *(f"org/privsdk/{name}" for name in ours)):
        if f"L{kept};".encode() not in classes:
            yield f"{kept} is missing"
    yield from (f"{name} is missing" for name in ASSETS if f"assets/{name}" not in apk.namelist())


def main(path: str, aapt2: str) -> None:
    manifest = subprocess.check_output([aapt2, "dump", "xmltree", "--file", "AndroidManifest.xml", path])
    libraries = LIBRARIES[-1:] if path.endswith("-without-runtime.apk") else LIBRARIES
    with ZipFile(path) as apk:
        faults = [*manifest_faults(manifest.decode()), *library_faults(apk, libraries), *content_faults(apk)]
    sys.exit(f"{path}: {'; '.join(faults)}" if faults else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
