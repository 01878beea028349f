"""A team's own logo and templates. A record holds a copy, so that its report can be made from it alone."""

import io
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

from device.errors import InputError
from device.files import contents_of
from validation.cohort.inputs import Inputs
from validation.protocol.base import Branding

LOGO = "branding/logo"
TEMPLATES = "branding/templates"
BUILT_IN = Path(str(resources.files("validation") / "data" / "reports"))
MOST_FILES, MOST_BYTES = 500, 20_000_000
_PICTURES = (".png", ".jpg", ".jpeg", ".svg")
_TEXTS = (".html", ".css")


def read_branding(branding: Branding, inputs: Inputs) -> dict[str, bytes]:
    """The files by their names in a record. They are inputs, because a template decides what a reader sees."""
    logo, folder = branding.logo, branding.templates
    paths = {f"{LOGO}{logo.suffix.lower()}": logo} if logo else {}
    problems = []
    if logo and not (logo.is_file() and logo.suffix.lower() in _PICTURES):
        problems.append(f"{logo}: report.logo must be a PNG, JPEG or SVG file.")
    if folder:
        found = (path for path in contents_of(folder) if path.suffix.lower() in _PICTURES + _TEXTS and path.is_file())
        templates = {f"{TEMPLATES}/{path.relative_to(folder).as_posix()}": path for path in found}
        paths |= templates
        if not templates:
            problems.append(f"{folder}: report.templates must be a folder with .html or .css files.")
    if not problems and (len(paths) > MOST_FILES or sum(path.stat().st_size for path in paths.values()) > MOST_BYTES):
        problems.append(f"{folder or logo}: logo and templates may have {MOST_FILES} files and {MOST_BYTES:,} bytes.")
    files = {} if problems else {name: inputs.read(path) for name, path in paths.items()}
    if problems := problems or [line for name, content in files.items() for line in _problems(paths[name], content)]:
        raise InputError(*problems)
    return files


def _problems(path: Path, content: bytes) -> Iterator[str]:
    """Found now, and not after hours of scoring."""
    import jinja2
    from PIL import Image

    try:
        if path.suffix.lower() in _TEXTS:
            jinja2.Environment().parse(content.decode())
        elif path.suffix.lower() == ".svg":
            ElementTree.fromstring(content)
        else:
            with Image.open(io.BytesIO(content), formats=["PNG", "JPEG"]) as image:
                image.load()
                if image.mode == "CMYK":
                    yield f"{path}: the report's colours are sRGB. Save the picture as RGB."
    except UnicodeDecodeError as error:
        yield f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8."
    except jinja2.TemplateSyntaxError as error:
        yield f"{path}, line {error.lineno}: not a Jinja template: {error.message}"
    except (OSError, SyntaxError, Image.DecompressionBombError):
        yield f"{path}: not a whole {path.suffix[1:].upper()} picture."
