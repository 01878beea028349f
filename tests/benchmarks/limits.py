"""Time and memory on each side of the stated limits, each in a process that may grow by 2 GB at most.

Usage: python -m tests.benchmarks.limits [WORD]
"""

import json
import os
import resource
import struct
import sys
import tempfile
import zipfile
import zlib
from contextlib import chdir
from functools import partial
from pathlib import Path

import openpyxl
import tifffile

from tests.device.bundles import tiny_bundle
from tests.device.slides import tissue, write_slide
from tests.validation.gate import PROTOCOL, greyzone, write_gate

CAP = 2 * 2**30
ALIGN = "align dot.svs dot.svs --out out.json --annotations "


def protocol(text):
    Path("big.yaml").write_text(PROTOCOL + text)
    return "check big.yaml"


def table(name):
    Path("big.yaml").write_text(PROTOCOL.replace("cases.csv", name))
    return "check big.yaml"


def sparse(name, size, command):
    with Path(name).open("wb") as file:
        file.truncate(size)
    return command or table(name)


def rows(count):
    return ([f"c{n}", "pos" if n % 2 else "neg", str(n % 10 / 10)] for n in range(count))


def csv(count, extra=0):
    with Path("big.csv").open("w") as file:
        file.write("case,er,score" + "".join(f",x{n}" for n in range(extra)) + "\n")
        file.writelines(",".join(cells) + ",1" * extra + "\n" for cells in rows(count))
    return table("big.csv")


def xlsx(count, last="", padding=0):
    """`last` is more XML for the end of the sheet."""
    openpyxl.Workbook().save("empty.xlsx")
    cells = "<c t='inlineStr'><is><t>{}</t></is></c>" * 3
    body = "".join(f"<row>{cells.format(*row)}</row>" for row in [["case", "er", "score"], *rows(count)]) + last
    with zipfile.ZipFile("empty.xlsx") as empty, zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED, True, 1) as big:
        for name in empty.namelist():
            content = empty.read(name).replace(b"<sheetData></sheetData>", b"<sheetData />")
            big.writestr(name, content.replace(b"<sheetData />", f"<sheetData>{body}</sheetData>".encode()))
        big.writestr("padding", bytes(padding))
    return table("big.xlsx")


def corners(n):
    return [[10 * n, 0], [10 * n + 9, 0], [10 * n + 9, 9], [10 * n, 9]]


def geojson(count):
    Path("big.json").write_text(json.dumps([{"type": "Polygon", "coordinates": [corners(n)]} for n in range(count)]))
    return ALIGN + "big.json"


def asap(count):
    outlines = ("".join(f'<Coordinate X="{x}" Y="{y}"/>' for x, y in corners(n)) for n in range(count))
    drawn = "".join(f"<Annotation><Coordinates>{outline}</Coordinates></Annotation>" for outline in outlines)
    Path("big.xml").write_text(f"<ASAP_Annotations><Annotations>{drawn}</Annotations></ASAP_Annotations>")
    return ALIGN + "big.xml"


def slide(width, height, side=1024):
    """Of glass alone, with no pyramid. Every stored tile is the same one."""
    tile, count = zlib.compress(bytes([243]) * 3 * side**2), -(-width // side) * -(-height // side)
    options = {"tile": (side, side), "compression": "zlib", "photometric": "rgb", "metadata": None}
    tiles, about = (tile for _ in range(count)), "Aperio Image Library (synthetic)\n|MPP = 0.5"
    tifffile.imwrite("big.svs", tiles, shape=(height, width, 3), dtype="uint8", description=about, **options)
    return "predict bundle big.svs"


def png(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in (header, b"IDAT", b"IEND"))
    Path("big.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    return "predict bundle big.png --mpp 0.5"


def criteria(count):
    return protocol("".join(f"  - {{id: C{n}, biomarker: ER, metric: trr, at_least: 0.5}}\n" for n in range(count)))


def misspelt(count):
    return protocol("".join(f"key{n}: 1\n" for n in range(count)))


def far_cells(count):
    return xlsx(60, "".join(f"<row><c r='XFD{n + 62}'/></row>" for n in range(count)))


ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
PAST = {
    "protocol of 8 GB": partial(sparse, "big.yaml", 2**33, "check big.yaml"),
    "protocol nested 400,000 deep": partial(protocol, "a: " + "[" * 400_000),
    "protocol of 450,000 values": partial(protocol, "a: [" + "1," * 450_000 + "]"),
    "protocol whose aliases expand to 9^12": partial(protocol, ALIASES),
    "table of 8 GB": partial(sparse, "big.csv", 2**33, None),
    "table of 2,000,001 rows": partial(csv, 2_000_001),
    "table of 100,004 columns, 200 MB": partial(csv, 1000, 100_001),
    "xlsx that unpacks to 260 MB": partial(xlsx, 1, padding=260_000_000),
    "xlsx with a row 1,000,000,000": partial(xlsx, 1, "<row r='1000000000'><c/></row>"),
    "annotations of 8 GB": partial(sparse, "big.json", 2**33, ALIGN + "big.json"),
    "slide 1,000,001 wide": partial(slide, 1_000_001, 1024),
    "slide of 4,200,000 tiles": partial(slide, 131_072, 131_072),
    "PNG of 10,000 million pixels": partial(png, 100_000),
    "lock of 8 GB": partial(sparse, "big.json", 2**33, "check --lock big.json"),
    "trusted keys of 8 GB": partial(sparse, "big.pub", 2**33, "verify bundle --trust big.pub"),
}
BELOW = {
    "protocol of {:,} criteria": (criteria, 1000),
    "protocol of {:,} unknown keys": (misspelt, 2500),
    "table of {:,} rows": (csv, 25_000),
    "table of 100 rows and {:,} columns": (partial(csv, 100), 20_000),
    "xlsx of {:,} rows": (xlsx, 5000),
    "xlsx with {:,} empty cells in its last column": (far_cells, 500),
    "GeoJSON of {:,} regions": (geojson, 2500),
    "XML of {:,} regions": (asap, 2500),
    "slide {:,} x 4,096": (partial(slide, height=4096, side=256), 4096),
}
"""Each is tried at this size, and at four times it."""


def in_a_process(action):
    if not (child := os.fork()):
        try:
            action()
        finally:
            sys.stdout.flush()
            os._exit(0)
    os.waitpid(child, 0)


def measure(name):
    """Linux only, for /proc."""
    mapped, resident = (
        int(pages) * resource.getpagesize() for pages in Path("/proc/self/statm").read_text().split()[:2]
    )
    resource.setrlimit(resource.RLIMIT_AS, (mapped + CAP, mapped + CAP))
    status, printed = greyzone(*Path("command").read_text().split())
    used = resource.getrusage(resource.RUSAGE_SELF)
    seconds, grown = used.ru_utime + used.ru_stime, (used.ru_maxrss * 1024 - resident) / 1e6
    print(f"{name:48} {seconds:5.2f} s CPU {grown:5.0f} MB  exit {status}: {printed.splitlines()[-1][:110]}")


def main(word=""):
    os.environ["GREYZONE_LEDGER"] = "ledger"
    write_gate(Path())
    tiny_bundle(Path("bundle"))
    write_slide("dot.svs", tissue(16, 16))
    for command in ("check", "predict bundle dot.svs", "align dot.svs dot.svs --out warm.json"):
        greyzone(*command.split())
    sized = {name.format(n): partial(make, n) for name, (make, size) in BELOW.items() for n in (size, 4 * size)}
    for name, make in (PAST | sized).items():
        if word in name:
            in_a_process(lambda make=make: Path("command").write_text(make()))
            in_a_process(partial(measure, name))
            for path in [*Path().glob("big.*"), *Path().glob("out.*"), Path("command")]:
                path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(*sys.argv[1:])
