"""Figures of an explanation."""

import numpy as np
from matplotlib.figure import Figure

from validation.drawing import BLUE, GREY, INK, PALE, label, legend_below, panels, style
from validation.studies.explanation.results import Cluster, ConceptEffect


def concepts(pairs: list[ConceptEffect]) -> Figure:
    """One biomarker's TCAV scores, beside the effects that decide whether each concept is found."""
    figure, [scores, effects] = panels(2, 0.9 + 0.24 * len(pairs), columns=2, sharey=True)
    for row, each in enumerate(pairs):
        colour, outcome = (BLUE, "Found") if each.found else (GREY, "Not found")
        for ax, estimate in ((scores, each.tcav), (effects, each.effect)):
            if estimate.value is not None and estimate.lower is not None and estimate.upper is not None:
                ax.plot([estimate.lower, estimate.upper], [row, row], color=colour)
                ax.plot(estimate.value, row, "o", ms=5, color=colour, mfc=colour if each.found else "w", label=outcome)
        if reach := each.random_reach:
            effects.barh(row, 2 * reach, 0.7, left=-reach, color=PALE, label="Reach of random concepts")
    scores.set_yticks(range(len(pairs)), [label(f"{each.concept}: {each.side}", 34) for each in pairs])
    scores.set(title="TCAV score", xlim=(-0.04, 1.04), ylim=(len(pairs) - 0.5, -0.5))
    widest = max(np.abs(effects.get_xlim())) * 1.1
    effects.set(title="Effect", xlim=(-widest, widest))
    for ax, neutral in ((scores, 0.5), (effects, 0)):
        ax.axvline(neutral, color=GREY, linewidth=0.6, linestyle=":")
    legend_below(figure)
    return figure


def violins(clusters: list[Cluster]) -> Figure:
    names = list(clusters[0].scores)
    figure, axes = panels(len(names), 1.6, columns=1, sharex=True)
    for order, (ax, name) in enumerate(zip(axes, names, strict=True)):
        for cluster in clusters:
            if quartiles := cluster.scores[name].quartiles:
                counts = np.array(cluster.scores[name].histogram)
                half, edges = np.repeat(0.42 * counts / counts.max(), 2), np.linspace(0, 1, len(counts) + 1)
                at = cluster.number
                ax.fill_betweenx(
                    np.repeat(edges, 2)[1:-1], at - half, at + half, color=style(order).colour, alpha=0.45, lw=0
                )
                ax.plot([at, at], quartiles[::2], color=INK, linewidth=1)
                ax.plot(at, quartiles[1], "o", color=INK, markersize=2.5)
        ax.set(title=label(name), ylabel="Patch score", ylim=(-0.03, 1.03))
    axes[-1].set(xlabel="Cluster", xticks=[cluster.number for cluster in clusters][:: 1 + len(clusters) // 41])
    return figure
