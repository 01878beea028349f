"""False alarms, the delay of true ones, and the time of a large run. Only `public` needs data, and it is not synthetic.

python -m tests.benchmarks.monitoring [false-alarms] [delays] [public] [speed]
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from device.decision import Thresholds
from tests.benchmarks.timing import cost
from tests.validation.studies.routine import THRESHOLDS, draw, in_order, monitor, run_baseline, write_monitoring
from validation.record.record import read_tables
from validation.stats.estimate import Intervals, proportion
from validation.studies.monitoring.analyse import analyse


class Simulator:
    """Gives the study's own `analyse` other cases, without the files in between."""

    def __init__(self, folder, cases=None):
        run = monitor(folder, run_baseline(folder, draw(100, 0, "B")), in_order(draw(100, 1)), cases)
        self.protocol, self.tables = run.protocol, dict(read_tables(run.folder))

    def alarms(self, baseline, routine):
        old, new = (self._recorded(each) for each in (baseline, routine))
        places = np.arange(1.0, len(new) + 1)
        new = new.assign(set="monitored", order="", moment=places, position=places, reference_position=places)
        return analyse(self.protocol, self.tables | {"baseline": old.assign(use="all"), "cases": new}).alarms

    def delay(self, baseline, routine, quiet):
        return next((each.position - quiet for each in self.alarms(baseline, routine) if each.position > quiet), np.inf)

    @staticmethod
    def _recorded(cases):
        cases = cases.rename(columns={"id": "case_id", "status": "reference"}).reset_index(drop=True)
        return cases.assign(biomarker="ER", call=Thresholds(**THRESHOLDS).calls(cases["score"]).astype(object))


def share(hits):
    found = proportion(sum(hits), len(hits), Intervals())
    return f"{found.value:.1%} of {len(hits):,} (95% CI {found.lower:.1%} to {found.upper:.1%})"


def median(delays):
    return f"{np.median(delays):.0f}" if np.isfinite(np.median(delays)) else "none"


def false_alarms(folder, runs=1000):
    def tied(count, seed, sites):
        cases, rng = draw(count, seed, sites=sites), np.random.default_rng([seed, 1])
        scores = cases["score"].round(1).where(rng.random(count) > 0.03)
        return cases.assign(score=scores, status=cases["status"].where(rng.random(count) < 0.5, ""))

    simulator, sites = Simulator(folder, {"site": "site"}), ("A", "B", "C", "D")
    hits = [bool(simulator.alarms(tied(100, 2 * n, sites[:3]), tied(1000, 2 * n + 1, sites))) for n in range(runs)]
    print(f"Any false alarm in 1,000 cases, with 11 distinct scores, a baseline of 100 and 4 sites: {share(hits)}")


def delays(folder, runs=60):
    simulator, spread = Simulator(folder), np.hypot(1, 3 * np.sqrt(0.24))

    def spoilt(part, **values):
        return lambda cases: pd.concat([cases[: round(part * 400)].assign(**values), cases[round(part * 400) :]])

    changes = {
        "the logit of the scores falls by 0.5 SD": (-0.5, None),
        "the logit of the scores falls by 1 SD": (-1, None),
        "1 case in 10 has no result": (0, spoilt(0.1, score=np.nan)),
        "no case has a result": (0, spoilt(1, score=np.nan)),
        "wrong calls rise from 2% to 15%": (0, spoilt(0.23, status="negative")),
    }
    for name, (shift, spoil) in changes.items():
        medians = []
        for size in (100, 600):
            changed = ((spoil or pd.DataFrame)(draw(400, n, "C", shift * spread)) for n in range(runs))
            found = [
                simulator.delay(draw(size, 1000 + n, "B"), cases.sample(frac=1, random_state=n), 0)
                for n, cases in enumerate(changed)
            ]
            medians.append(f"{median(found)} with a baseline of {size} ({np.isfinite(found).mean():.0%} seen in 400)")
        print(f"Median cases to an alarm when {name}: {'; '.join(medians)}")


def public(folder, runs=400):
    def scores(cohort):
        table = pd.read_csv(Path(os.environ["GREYZONE_TEST_DATA"], f"tables/scores_{cohort}_brca_ctranspath_clam.csv"))
        return pd.DataFrame({"id": table["Patient ID"], "score": table["P_ER"], "status": "", "site": ""}).dropna()

    simulator, tcga, cptac = Simulator(folder), scores("tcga"), scores("cptac")
    orders = [(tcga.sample(frac=1, random_state=n), cptac.sample(frac=1, random_state=n)) for n in range(runs)]
    for quiet in (0, 300):
        found = [simulator.delay(old[:600], pd.concat([old[600 : 600 + quiet], new]), quiet) for old, new in orders]
        seen = share(np.isfinite(found).tolist())
        print(
            f"CPTAC after 600 of TCGA and {quiet} quiet cases: a median of {np.median(found):.0f} cases; seen in {seen}"
        )
    medians = [np.median([simulator.delay(old[:600], new, 0) for _, new in orders[:11]]) for old, _ in orders[:30]]
    print(f"The median for each of 30 baselines: {min(medians):.0f} to {max(medians):.0f}")
    hits = [bool(simulator.alarms(old[:600], old[600:])) for old, _ in orders]
    print(f"Any alarm in the other {len(tcga) - 600} of TCGA: {share(hits)}")


def speed(folder):
    sites = tuple(f"Lab {number}" for number in range(20))

    def cases(count, seed):
        return draw(count, seed).assign(site=np.random.default_rng([seed, 1]).choice(sites, count))

    times = pd.Timestamp(2027, 1, 1) + pd.to_timedelta(np.arange(100_000) * 307, "s")
    protocol = write_monitoring(
        folder,
        run_baseline(folder, cases(2000, 0)),
        cases(100_000, 1).assign(n=times),
        {"site": "site"},
        alarms={"false_alarm": 0.05, "within": 100_000},
    )
    for name, options in {"without": ["--no-report"], "with": []}.items():
        before = os.times()
        spent = cost(["run", protocol, "--out", folder / name, *options], folder)
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"100,000 cases at 20 sites, {name} the PDF: {spent} ({cpu:.1f} s of CPU)")


def main():
    parts = {"false-alarms": false_alarms, "delays": delays, "public": public, "speed": speed}
    for name in sys.argv[1:] or [name for name in parts if name != "public" or "GREYZONE_TEST_DATA" in os.environ]:
        with TemporaryDirectory() as scratch:
            os.environ["GREYZONE_LEDGER"] = f"{scratch}/ledger.jsonl"
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
