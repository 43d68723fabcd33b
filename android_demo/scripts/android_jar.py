"""Write the two jars of a stand-in SDK.

Usage: android_jar.py ANDROID_ALL FRAMEWORK_RESOURCES JDK ANDROID_JAR BUILD_TOOLS
"""

import re
import sys
from pathlib import Path
from zipfile import ZipFile

PUBLIC = re.compile(
    r"(android|dalvik|org/(json|xmlpull))/(?!(internal|hardware|telephony|icu/impl|net/connectivity)/).*\.class"
)


def copy(source: str | Path, target: ZipFile, pattern: re.Pattern[str], prefix: str = "") -> None:
    with ZipFile(source) as archive:
        for name in archive.namelist():
            if pattern.fullmatch(name.removeprefix(prefix)):
                target.writestr(name.removeprefix(prefix), archive.read(name))


def main(classes: str, resources: str, jdk: str, android_jar: str, build_tools: str) -> None:
    base = Path(jdk, "jmods/java.base.jmod")
    with ZipFile(android_jar, "w") as jar:
        copy(classes, jar, PUBLIC)
        copy(resources, jar, re.compile(r"resources\.arsc|AndroidManifest\.xml"))
        copy(base, jar, re.compile(r"javax?/.*\.class"), "classes/")
        for module in ("logging", "sql"):
            copy(base.with_name(f"java.{module}.jmod"), jar, re.compile(r"java/.*\.class"), "classes/")
    with ZipFile(Path(build_tools, "core-lambda-stubs.jar"), "w") as jar:
        copy(base, jar, re.compile(r"java/lang/invoke/LambdaMetafactory\.class"), "classes/")


if __name__ == "__main__":
    main(*sys.argv[1:])
