"""Kinds of patch, as the networks see them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from validation.stats.estimate import Floats, Integers


def cluster(embeddings: Sequence[Floats], count: int, seed: int) -> tuple[Integers, Floats]:
    """Each patch's cluster, numbered from 1 by falling size, and its distance from that cluster's centre.

    Each model's embeddings are scaled to the same spread, so that none outweighs the others.
    """
    centred = [part - part.mean(axis=0) for part in embeddings]
    points = np.hstack([part / (np.linalg.norm(part) or 1) for part in centred]) * np.sqrt(len(centred[0]))
    with threadpool_limits(1, "openmp"):  # threads add up in a different order each time
        means = KMeans(min(count, len(np.unique(points, axis=0))), n_init=4, random_state=seed).fit(points)
    by_size = np.argsort(-np.bincount(means.labels_), kind="stable")
    return np.argsort(by_size)[means.labels_] + 1, np.linalg.norm(
        points - means.cluster_centers_[means.labels_], axis=1
    )


def typical(members: pd.DataFrame, count: int) -> list[int]:
    """The rows nearest to a cluster's centre, from as many cases as it has."""
    nearest = members.sort_values("distance", kind="stable")
    return nearest.groupby("case_id").cumcount().sort_values(kind="stable").index[:count].tolist()
