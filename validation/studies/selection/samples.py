"""The synthetic slides that `greyzone init selection` writes beside its protocol."""

from pathlib import Path

from validation.develop.synthetic import Design, Site, generate


def write_samples(folder: Path) -> None:
    sites = tuple(Site(name=name, cases=40) for name in "ABC")
    generate(folder / "cohort", Design(sites=sites, side=384))
