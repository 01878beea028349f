"""The synthetic slides that `greyzone init selection` writes beside its protocol."""

from pathlib import Path


def samples(folder: Path) -> None:
    from validation.develop.synthetic import Design, Site, generate

    sites = tuple(Site(name=name, cases=40) for name in "ABC")
    generate(folder / "cohort", Design(sites=sites, side=384))
