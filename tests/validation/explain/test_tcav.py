from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch

from device.bundle import Weights
from device.errors import InputError
from device.models.feeding import to_input
from device.models.networks import restore
from device.scorer import BiomarkerModel
from device.tiles import logits
from tests.device.bundles import SIZE, TINY, tiny_network, tiny_state
from tests.device.slides import tissue
from validation.explain import tcav
from validation.explain.clusters import cluster, typical
from validation.explain.probe import Probe

SLOPES = (-1, 1, 0.3)
PATCHES = np.stack([tissue(SIZE, SIZE, seed, nuclei) for seed, nuclei in enumerate((0.1, 0.25, 0.4))])


def probed(layer):
    weights = Weights()
    networks = [tiny_network(weights, seed, SLOPES) for seed in (0, 1)]
    model = BiomarkerModel(networks=networks, outputs=("negative", "positive", "other"))
    return Probe(model, weights, layer, ["positive"], ["negative"]).look([PATCHES]), logits(model, weights)(PATCHES)


def test_the_probe_sees_the_devices_logits_and_the_gradient_that_a_small_step_shows():
    seen, from_device = probed(None)
    assert seen.logits.swapaxes(0, 1) == pytest.approx(from_device, abs=1e-3)

    network = restore(TINY, 3, tiny_state(0, SLOPES)).double()
    channels = seen.gradients.shape[1] // 2
    step = torch.from_numpy(np.random.default_rng(0).normal(0, 1e-6, channels))
    inputs = to_input(torch.from_numpy(PATCHES), TINY).double()
    before = network(inputs)
    network.layer3.register_forward_hook(lambda *call: call[2] + step[:, None, None])
    rise = (network(inputs) - before).numpy()
    # One of two networks moves the ensemble's mean logit by half.
    assert seen.gradients[:, :channels] @ step.numpy() == pytest.approx((rise[:, 1] - rise[:, 0]) / 2, rel=0.01)
    assert not tcav.all_alike(seen.gradients)


def test_the_last_stage_gives_every_patch_one_gradient():
    assert tcav.all_alike(probed("layer4")[0].gradients)


@pytest.mark.parametrize(("layer", "cause"), [("layer33", 'nearest is "layer3"'), ("fc", "no map of features")])
def test_a_layer_that_will_not_do_is_refused(layer, cause):
    with pytest.raises(InputError, match=cause):
        probed(layer)


def test_a_direction_points_at_its_concept_whatever_the_units():
    rng = np.random.default_rng(0)
    pool, concept = 500 + 40 * rng.normal(size=(2, 300, 8))
    concept[:, 3] += 160
    gradients = np.eye(8)[[3, 3, 3]] * [[1], [1], [-1]]
    for direction in tcav.directions(concept, pool, 100, 3, rng):
        assert (direction.score(gradients), direction.accuracy > 0.9) == (pytest.approx(2 / 3), True)
        assert direction.effect(gradients[:1]) > 0.8


def test_examples_from_a_few_cases_are_not_mistaken_for_a_concept():
    """Cases differ along the gradient. Random concepts drawn from all cases would make any three look special."""
    rng = np.random.default_rng(0)
    cases, gradient = np.repeat(np.arange(60), 20), np.eye(30)[:1]
    pool = rng.normal(size=(len(cases), 30)) + 1.5 * rng.normal(size=(60, 1))[cases] * gradient
    trios = [pool[cases // 3 == trio] for trio in range(20)]
    fitted = [list(tcav.directions(trio, pool, 30, 3, rng)) for trio in trios]
    effects = np.abs([np.mean([each.effect(gradient) for each in real]) for real in fitted])

    def found(makeup):
        random = tcav.random_directions(pool, cases, makeup, tcav.Makeup(1200, 1200), 30, fitted[0], rng)
        return np.sum(effects > np.quantile([abs(each.effect(gradient)) for each in islice(random, 100)], 0.95))

    assert tcav.Makeup.of(cases[:60]) == tcav.Makeup(patches=60, cases=3)
    assert found(tcav.Makeup(60, 3)) <= 2 < found(tcav.Makeup(60, 60))


@pytest.mark.parametrize("plainness", [0, 4])
def test_random_concepts_vary_as_much_as_real_ones_that_the_model_ignores(plainness):
    """Wider, and true concepts are missed; narrower, and false ones are found."""
    rng = np.random.default_rng(0)
    pool, gradient, makeup = rng.normal(size=(400, 30)), np.eye(30)[:1], tcav.Makeup(150, 400)
    ignored, random = [], []
    for look in plainness * tcav.unit_rows(rng.normal(size=(80, 30))):
        real = list(tcav.directions(look + rng.normal(size=(150, 30)), rng.normal(size=(150, 30)), 15, 6, rng))
        ignored.append(np.mean([each.effect(gradient) for each in real]))
        random.append(
            next(tcav.random_directions(pool, np.arange(400), makeup, makeup, 15, real, rng)).effect(gradient)
        )
    assert np.std(random) == pytest.approx(np.std(ignored), rel=0.25)


@pytest.mark.parametrize(("effects", "drawn"), [((0.1, 0.1), 99), ((0.1, 0.9), 500)])
def test_random_concepts_stop_early_only_if_no_class_can_find_the_concept(effects, drawn):
    random = (tcav.Direction(vector, 0.5) for vector in np.random.default_rng(0).uniform(-0.5, 0.5, (999, 2)))
    real, classes = [tcav.Direction(np.array(effects), 1)], [np.eye(2)[:1], np.eye(2)[1:], np.empty((0, 2))]
    assert len(list(tcav.until_settled(random, real, classes, 500))) == drawn


def test_clusters_recover_planted_groups_in_a_small_model_beside_a_loud_one():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], [20, 60, 40])
    quiet, loud = np.eye(3)[groups] + rng.normal(0, 0.01, (120, 3)), rng.normal(0, 1000, (120, 50))
    numbers, _ = cluster([quiet, loud], 3, seed=0)
    assert numbers.tolist() == np.array([3, 1, 2])[groups].tolist()


def test_a_clusters_pictures_come_from_different_cases_first():
    members = pd.DataFrame({"case_id": list("aaabc"), "distance": [1, 2, 3, 9, 8]})
    assert typical(members, 4) == [0, 4, 3, 1]
