"""Inputs of real tissue, made by the tools that lie beside GREYZONE_TEST_DATA."""

import os
import subprocess
import sys
from pathlib import Path


def tool(name):
    return Path(os.environ["GREYZONE_TEST_DATA"]).resolve().parent / "tools" / name


def write_mosaic(path, side, seed=1):
    subprocess.run([sys.executable, tool("make_slide.py"), path, f"--side={side}", f"--seed={seed}"], check=True)
    return path


def write_specification(folder):
    """Of a bundle with Macenko and a pretrained ResNet-34, whose head is untrained."""
    subprocess.run([sys.executable, tool("make_weights.py"), folder], check=True)
    return folder / "bundle.yaml"
