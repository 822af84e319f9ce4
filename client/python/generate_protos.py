"""Generates the package zipper_client.v1 from the API's proto files.

The messages are wire-compatible twins of those in zipper.v1, with two differences:

- They are in another Protobuf package, so a program may also load its own stubs of zipper.v1.
- A packed field of block data is declared as `bytes`, which has the same encoding. Python then
  reads and writes it as one buffer, not element by element.

Run as a script, it writes the modules into the source tree, for the tests and the linters.
"""

import importlib.resources
import re
import tempfile
from pathlib import Path

from grpc_tools import protoc

PACKAGE = "zipper_client/v1"
ROOT = Path(__file__).resolve().parent
# A bool, a Miss and a ChangeKind each take one byte. See encode_nanos for `time_nanos`.
PACKED_FIELD = re.compile(
    r"\brepeated (?:s?fixed(?:32|64)|double|bool|Miss|ChangeKind|uint32(?= time_nanos))\b"
)


def make_twin(proto_text: str) -> str:
    proto_text = proto_text.replace("package zipper.v1;", "package zipper_client.v1;")
    proto_text = proto_text.replace('import "zipper/v1/', f'import "{PACKAGE}/')
    return PACKED_FIELD.sub("bytes", proto_text)


def generate_modules(output_directory: Path) -> Path:
    """Writes the package under `output_directory`, and returns the package's directory."""
    # An sdist has its own copy of the proto files.
    source = ROOT / "proto" if (ROOT / "PKG-INFO").exists() else ROOT / "../../proto/zipper/v1"
    with tempfile.TemporaryDirectory() as include_directory:
        twin_directory = Path(include_directory, PACKAGE)
        twin_directory.mkdir(parents=True)
        for proto in source.glob("*.proto"):
            (twin_directory / proto.name).write_text(make_twin(proto.read_text()))
        arguments = [
            "protoc",
            f"--proto_path={include_directory}",
            f"--proto_path={importlib.resources.files('grpc_tools') / '_proto'}",
            f"--python_out={output_directory}",
            f"--pyi_out={output_directory}",
            *map(str, sorted(twin_directory.iterdir())),
        ]
        if protoc.main(arguments) != 0:
            raise RuntimeError(f"protoc failed on the proto files in {source}")
    (output_directory / PACKAGE / "__init__.py").touch()
    return output_directory / PACKAGE


if __name__ == "__main__":
    generate_modules(ROOT)
