"""How often each interval of a prognosis or a probability passes a device at its limit, and what that costs in width.

Arguments: the repeats for each setting, then any metrics to keep to.
"""

import sys

from tests.validation.stats import prognoses as simulate

PAIRED_SETTINGS = ("ordinary", "heavy censoring", "few events", "binary")


def main(repeats, metrics):
    for metric in metrics or simulate.metrics(simulate.Setting()):
        alone = [(name, None) for name in simulate.SETTINGS]
        paired = [(name, change) for name in PAIRED_SETTINGS for change in simulate.CHANGES]
        for title, trials in {metric: alone, f"{metric}, difference": paired}.items():
            share, *where = max(
                (max(simulate.passes(metric, cases, simulate.SETTINGS[name], repeats, change)), cases, name, change)
                for name, change in trials
                if metric in simulate.metrics(simulate.SETTINGS[name])
                for cases in (30, 100, 1000)
            )
            change = None if trials is alone else "noisier"
            widths = [simulate.widening(metric, cases, simulate.Setting(), 200, change) for cases in (90, 1000)]
            print(f"{title:36} {share:5.1%} at {where}; width {widths[0]:.2f} at 90, {widths[1]:.2f} at 1,000 cases")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000, sys.argv[2:])
