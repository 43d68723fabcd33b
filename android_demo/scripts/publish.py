"""Pack what build.sh has compiled as a Maven repository.

Usage: publish.py STAGE REPOSITORY VERSION ONNXRUNTIME MIN_SDK

Each artifact has Gradle's module metadata beside its POM: only that can hold a version against an app's wish.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

ROOT = Path(__file__).parents[1]
MODELS = ROOT.parent / "sdk/privsdk/models"
GROUP = "org.privsdk"
WITHOUT_TELEMETRY = "[1.26.0,1.29.0)"

Files = dict[str, bytes]


@dataclass(frozen=True)
class Dependency:
    coordinates: str
    packaging: str = "aar"
    is_api: bool = True
    strictly: str | None = None


@dataclass(frozen=True)
class Artifact:
    name: str
    namespace: str
    files: Files = field(default_factory=dict)
    dependencies: tuple[Dependency, ...] = ()
    sources: Files = field(default_factory=dict)


def files_in(folder: Path, prefix: str = "", pattern: str = "*") -> Files:
    paths = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_zip(path: Path, files: Files) -> Path:
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def module_files(stage: Path, module: str) -> Files:
    return {
        "AndroidManifest.xml": (ROOT / module / "src/main/AndroidManifest.xml").read_bytes(),
        "classes.jar": write_zip(stage / f"{module}.jar", files_in(stage / module)).read_bytes(),
    }


def artifacts(stage: Path, version: str, onnxruntime: str) -> list[Artifact]:
    def ours(name: str) -> Dependency:
        return Dependency(f"{GROUP}:{name}:{version}")

    core = Artifact(
        "privsdk-core",
        GROUP,
        module_files(stage, "library")
        | {"proguard.txt": (ROOT / "library/consumer-rules.pro").read_bytes()}
        | files_in(ROOT / "build/jni", "jni/")
        | files_in(ROOT / "build/assets", "assets/"),
        (
            Dependency("org.jspecify:jspecify:1.0.0", "jar"),
            Dependency("com.google.code.gson:gson:2.13.2", "jar", is_api=False),
            Dependency(
                f"com.microsoft.onnxruntime:onnxruntime-android:{onnxruntime}",
                is_api=False,
                strictly=WITHOUT_TELEMETRY,
            ),
        ),
        files_in(ROOT / "library/src/main/java"),
    )
    study = Artifact(
        "privsdk-study",
        f"{GROUP}.android",
        module_files(stage, "study")
        | {"R.txt": (stage / "study-R.txt").read_bytes()}
        | files_in(ROOT / "study/src/main/res", "res/"),
        (ours(core.name), Dependency("androidx.work:work-runtime:2.10.0")),
        files_in(ROOT / "study/src/main/java"),
    )
    models = [
        Artifact(
            f"privsdk-model-{folder.name}",
            f"{GROUP}.model.{folder.name.replace('-', '_')}",
            files_in(folder, f"assets/privsdk/{folder.name}/"),
        )
        for folder in sorted(card.parent for card in MODELS.glob("*/model.json"))
    ]
    everything = [core.name, *(model.name for model in models)]
    return [
        core,
        study,
        *models,
        Artifact("privsdk", f"{GROUP}.all", dependencies=tuple(map(ours, everything))),
    ]


def manifest(artifact: Artifact, min_sdk: str) -> bytes:
    """Gradle refuses a source manifest that names its package, and an AAR's must."""
    empty = b'<manifest xmlns:android="http://schemas.android.com/apk/res/android">\n</manifest>\n'
    text = artifact.files.get("AndroidManifest.xml", empty).decode()
    head, body = text[text.index("<manifest ") :].split(">", 1)
    uses_sdk = f'<uses-sdk android:minSdkVersion="{min_sdk}" />'
    return f'{head} package="{artifact.namespace}">\n    {uses_sdk}{body}'.encode()


def pom(artifact: Artifact, version: str) -> bytes:
    def add(parent: ElementTree.Element, **texts: str) -> None:
        for tag, text in texts.items():
            ElementTree.SubElement(parent, tag).text = text

    project = ElementTree.Element("project", xmlns="http://maven.apache.org/POM/4.0.0")
    project.append(ElementTree.Comment(" do_not_remove: published-with-gradle-metadata "))
    add(
        project,
        modelVersion="4.0.0",
        groupId=GROUP,
        artifactId=artifact.name,
        version=version,
        packaging="aar",
    )
    add(ElementTree.SubElement(ElementTree.SubElement(project, "licenses"), "license"), name="Apache-2.0")
    listed = ElementTree.SubElement(project, "dependencies")
    for dependency in artifact.dependencies:
        group, name, wanted = dependency.coordinates.split(":")
        add(
            ElementTree.SubElement(listed, "dependency"),
            groupId=group,
            artifactId=name,
            version=f"[{wanted}]" if dependency.strictly else wanted,
            type=dependency.packaging,
            scope="compile" if dependency.is_api else "runtime",
        )
    ElementTree.indent(project)
    content: bytes = ElementTree.tostring(project, "UTF-8")
    return content


def module(artifact: Artifact, version: str, aar: Path, sources: Path | None) -> dict[str, Any]:
    def needs(dependency: Dependency) -> dict[str, Any]:
        group, name, wanted = dependency.coordinates.split(":")
        limit = (
            {"strictly": dependency.strictly, "prefers": wanted}
            if dependency.strictly
            else {"requires": wanted}
        )
        reason = {"reason": "later versions send telemetry"} if dependency.strictly else {}
        return {"group": group, "module": name, "version": limit, **reason}

    def variant(name: str, file: Path, dependencies: list[Dependency], **attributes: str) -> dict[str, Any]:
        attributes["dependency.bundling"] = "external"
        return {
            "name": name,
            "attributes": {f"org.gradle.{key}": value for key, value in attributes.items()},
            "dependencies": [needs(dependency) for dependency in dependencies],
            "files": [{"name": file.name, "url": file.name}],
        }

    library = {"category": "library", "libraryelements": "aar"}
    variants = [
        variant(
            "api", aar, [each for each in artifact.dependencies if each.is_api], usage="java-api", **library
        ),
        variant("runtime", aar, [*artifact.dependencies], usage="java-runtime", **library),
    ]
    if sources:
        kind = {"category": "documentation", "docstype": "sources"}
        variants.append(variant("sources", sources, [], usage="java-runtime", **kind))
    component = {"group": GROUP, "module": artifact.name, "version": version}
    return {"formatVersion": "1.1", "component": component, "variants": variants}


def main(stage: str, repository: str, version: str, onnxruntime: str, min_sdk: str) -> None:
    no_classes = write_zip(Path(stage, "empty.jar"), {}).read_bytes()
    for artifact in artifacts(Path(stage), version, onnxruntime):
        folder = Path(repository, *GROUP.split("."), artifact.name, version)
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{artifact.name}-{version}"
        files = {"R.txt": b"", "classes.jar": no_classes} | artifact.files
        aar = write_zip(folder / f"{stem}.aar", files | {"AndroidManifest.xml": manifest(artifact, min_sdk)})
        sources = write_zip(folder / f"{stem}-sources.jar", artifact.sources) if artifact.sources else None
        (folder / f"{stem}.pom").write_bytes(pom(artifact, version))
        (folder / f"{stem}.module").write_text(json.dumps(module(artifact, version, aar, sources), indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
