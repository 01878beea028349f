import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import expit, softmax
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression

from device.scorer import BiomarkerModel, Histogram, Network, TumourModel

NETWORK = Network(backbone="resnet34", weights="0" * 64)
LOGITS = np.random.default_rng(0).normal(0, 2, (4, 200, 3))


def test_an_ensemble_is_the_geometric_mean_over_invasive_tiles():
    other, positive, negative = gmean(softmax(LOGITS, axis=2), axis=0).T
    invasive = positive + negative >= other
    model = BiomarkerModel(networks=[NETWORK] * 4, outputs=("other", "positive", "negative"))
    assert 0 < invasive.mean() < 1
    expected = np.where(invasive, positive / (positive + negative), np.nan)
    np.testing.assert_allclose(model.tile_scores(LOGITS), expected, atol=1e-6)
    np.testing.assert_array_equal(
        TumourModel(networks=model.networks, outputs=model.outputs).invasive(LOGITS), invasive
    )


def test_a_single_output_goes_through_a_sigmoid():
    logits = LOGITS[:1, :, :1]
    scores = BiomarkerModel(networks=[NETWORK], outputs=["positive"]).tile_scores(logits)
    np.testing.assert_allclose(scores, expit(logits.ravel()), atol=1e-6)
    np.testing.assert_array_equal(TumourModel(networks=[NETWORK], outputs=["tumour"]).invasive(logits), scores >= 0.5)


def test_extreme_logits_stay_probabilities():
    assert BiomarkerModel(networks=[NETWORK]).tile_scores([[[1e4, -1e4], [-1e4, 1e4]]]).tolist() == [0, 1]


def test_the_histogram_aggregator_is_a_logistic_regression():
    slides = [np.random.default_rng(seed).beta(1 + seed % 2, 2, 50) for seed in range(20)]
    features = [np.bincount((scores * 5).astype(int), minlength=5) / 50 for scores in slides]
    fitted = LogisticRegression().fit(features, np.arange(20) % 2)
    aggregator = Histogram(coefficients=fitted.coef_[0].tolist(), intercept=fitted.intercept_[0])
    np.testing.assert_allclose([aggregator(scores) for scores in slides], fitted.predict_proba(features)[:, 1])


@pytest.mark.parametrize("outputs", [["negative"], ["positive", "positive"], ["other", "tumour"], []])
def test_outputs_that_give_no_score_are_refused(outputs):
    with pytest.raises(ValidationError, match="outputs must be"):
        BiomarkerModel(networks=[NETWORK], outputs=outputs)
