"""Synthetic tables for the ready-made protocol: ten pathologists look for metastases, without a model and with it."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from validation.record.tables import write_csv

PATIENTS, SLIDES, READERS = 160, 240, 10


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    patient = np.sort(np.append(np.arange(PATIENTS), rng.integers(PATIENTS, size=SLIDES - PATIENTS)))
    positive = (rng.random(PATIENTS) < 0.5)[patient]
    treated = (rng.random(PATIENTS) < 0.4)[patient]
    appearance = rng.normal((3 - 0.8 * treated) * (positive - 0.5), 0.7)
    model = rng.normal(appearance + 0.8 * (positive - 0.5), 0.7)
    slides = [f"SYN-{number:03}" for number in range(1, SLIDES + 1)]
    panel = {f"expert_{number}": _status(positive ^ (rng.random(SLIDES) < 0.02)) for number in (1, 2, 3)}
    cases = {"slide": slides, "patient": [f"P-{number + 1:03}" for number in patient], **panel}
    write_csv(
        pd.DataFrame(cases | {"treated": np.where(treated, "yes", "no"), "synthetic": "true"}), folder / "cases.csv"
    )
    write_csv(pd.DataFrame({"slide": slides, "score": expit(2 * model).round(4)}), folder / "scores.csv")

    names, years = [f"R{number}" for number in range(1, READERS + 1)], rng.permutation(2 + 2 * np.arange(READERS))
    write_csv(pd.DataFrame({"reader": names, "years": years}), folder / "readers.csv")
    reads = []
    for number, (name, practice) in enumerate(zip(names, years, strict=True)):
        leaning, pace = rng.normal(-0.2, 0.2), rng.normal(4.5, 0.2)
        for sitting, arm in enumerate(["alone", "assisted"] if number % 2 else ["assisted", "alone"]):
            seen, trust = rng.normal(appearance + leaning, 1.2 - practice / 40), 0.45 * (arm == "assisted")
            days = pd.Timestamp("2025-03-03") + pd.to_timedelta(35 * sitting + np.arange(SLIDES) // 60, "D")
            read = {
                "slide": slides,
                "reader": name,
                "arm": arm,
                "call": _status((1 - trust) * seen + trust * model > 0),
            }
            seconds = rng.lognormal(pace - trust * rng.uniform(0.2, 1), 0.4, SLIDES).round().astype(int)
            reads.append(pd.DataFrame(read | {"seconds": seconds, "date": days.strftime("%Y-%m-%d")}))
    write_csv(pd.concat(reads), folder / "reads.csv")


def _status(positive: np.ndarray) -> np.ndarray:
    return np.where(positive, "positive", "negative")
