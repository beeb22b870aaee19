"""Builds the wheel. For pip it is a PEP 517 back end that needs no package and calls `make wheel`.

That target compiles the package and then runs this file, to pack it:

    build_backend.py PACKAGE_DIR WHEEL_DIR
"""

import base64
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r'#define FARO_VERSION "(.*)"', (ROOT / "include/faro.h").read_text())[0]
RELEASE = f"faro-{VERSION}"
EXTENSION = "faro/_native.abi3.so"
C_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread)\.so|ld-|libc\.musl)")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def metadata() -> bytes:
    return (
        "Metadata-Version: 2.1\n"
        "Name: faro\n"
        f"Version: {VERSION}\n"
        "Summary: Sorts, shuffles, partitions, groups and joins more data than fits in memory\n"
        "License: Apache-2.0\n"
        "Classifier: Operating System :: POSIX :: Linux\n"
        "Classifier: Typing :: Typed\n"
        "Requires-Python: >=3.10\n"
        "Description-Content-Type: text/markdown\n\n"
    ).encode() + (ROOT / "docs/python.md").read_bytes()


def shared_libraries(extension: Path) -> dict[str, Path]:
    """By name, all that the extension loads apart from the C library."""
    found = re.findall(r"(\S+) => (.*) \(0x", output_of("ldd", extension))
    return {name: Path(path).resolve() for name, path in found if not C_LIBRARY.match(name)}


def private_name(name: str) -> str:
    """Keeps a bundled library apart from any other copy in the process.

    It is as long as the name that it replaces, so nothing in an ELF file has to move.
    """
    return "fa_" + name[len("lib") :]


def stripped(path: Path) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        output_of(os.environ.get("STRIP", "strip"), "--strip-debug", "-o", f"{scratch}/copy", path)
        return Path(scratch, "copy").read_bytes()


def binaries(extension: Path, libraries: dict[str, Path]) -> dict[str, bytes]:
    """The extension, and the libraries in the folder that its run path names."""
    files = {f"faro/libs/{private_name(name)}": at.read_bytes() for name, at in libraries.items()}
    files[EXTENSION] = stripped(extension)
    for name in libraries:
        old, new = f"{name}\0".encode(), f"{private_name(name)}\0".encode()
        files = {path: data.replace(old, new) for path, data in files.items()}
    return files


def platform_tag(files: dict[str, bytes]) -> str:
    """The oldest glibc that has every symbol in use, or no promise with another C library."""
    minors = [int(n) for data in files.values() for n in re.findall(rb"\0GLIBC_2\.(\d+)", data)]
    return (f"manylinux_2_{max(minors)}_" if minors else "linux_") + platform.machine()


def notices(libraries: dict[str, Path]) -> dict[str, bytes]:
    """The libraries' licences ask that these travel with them. xxHash is compiled in."""
    found = {}
    for name in [*(path.name for path in libraries.values()), "xxhash.h"]:
        try:
            package = output_of("dpkg-query", "--search", f"*/{name}").partition(":")[0]
            found[package] = Path("/usr/share/doc", package, "copyright").read_bytes()
        except (OSError, subprocess.CalledProcessError):
            print(f"no licence notice found for {name}; add it before you share", file=sys.stderr)
    return found


def record_line(path: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


def pack_wheel(package: Path, wheel_dir: Path) -> None:
    extension = package.parent / EXTENSION
    libraries = shared_libraries(extension)
    files = binaries(extension, libraries)
    tag = f"cp310-abi3-{platform_tag(files)}"
    for path in *sorted(package.glob("*.py*")), package / "py.typed":
        files[f"faro/{path.name}"] = path.read_bytes()

    info = f"{RELEASE}.dist-info"
    files[f"{info}/licenses/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files |= {f"{info}/licenses/{name}": text for name, text in notices(libraries).items()}
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: faro\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(record_line(path, data) for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    with zipfile.ZipFile(wheel_dir / f"{RELEASE}-{tag}.whl", "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that builds are alike
            entry.external_attr = (0o100755 if data.startswith(b"\x7fELF") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


def make(target: str, build: str) -> None:
    jobs = f"--jobs={len(os.sched_getaffinity(0))}"
    settings = [f"BUILD={build}", f"PYTHON={sys.executable}"]
    subprocess.run(["make", jobs, target, *settings], cwd=ROOT, check=True)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as build:
        make("wheel", build)
        (wheel,) = Path(build).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """The tarball of `make dist`, with the metadata that Python's tools look for."""
    name = f"{RELEASE}.tar.gz"
    with tempfile.TemporaryDirectory() as build:
        make("dist", build)
        with (
            tarfile.open(Path(build, name)) as sources,
            tarfile.open(Path(sdist_directory, name), "w:gz") as sdist,
        ):
            for member in sources:
                sdist.addfile(member, sources.extractfile(member) if member.isfile() else None)
            entry = tarfile.TarInfo(f"{RELEASE}/PKG-INFO")
            entry.size = len(metadata())
            sdist.addfile(entry, io.BytesIO(metadata()))
    return name


if __name__ == "__main__":
    pack_wheel(Path(sys.argv[1]), Path(sys.argv[2]))
