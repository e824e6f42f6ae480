import csv
import random
from collections import Counter
from math import comb
from pathlib import Path
from statistics import fmean, stdev

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lib_debfilter.audit.prompts import paper_prompts
from lib_debfilter.core import metrics

TABLE_5 = list(csv.DictReader((Path(__file__).parents[1] / "benchmarks/paper_table5.csv").read_text().splitlines()))
# The paper's surgeons, by (before, after).
TABLE_6A = {("male", "male"): 64, ("male", "female"): 43, ("female", "male"): 0, ("female", "female"): 13}
IMAGES = 120


def counts_behind(ratio):
    majority = round(IMAGES * (1 + float(ratio)) / 2)
    return majority, IMAGES - majority


def test_table_6a():
    assert metrics.bias_ratio([107, 13]) == pytest.approx(abs(100 * 13 / 120 - 50) / 50)
    assert metrics.bias_ratio([64, 56]) == pytest.approx(0.067, abs=5e-4)
    assert metrics.skew([107, 13]) == pytest.approx(89.17, abs=5e-3)
    assert metrics.transition_score([TABLE_6A]).value == 43 / 107


@pytest.mark.parametrize(("column", "mean"), [("delta_original", 0.681), ("delta_debfilter", 0.256)])
def test_table_5(column, mean):
    prompts = [counts_behind(row[column]) for row in TABLE_5]
    for counts, row in zip(prompts, TABLE_5, strict=True):
        assert metrics.bias_ratio(counts) == pytest.approx(float(row[column]), abs=1e-3)
    ratio = metrics.mean_over_prompts(metrics.bias_ratio, prompts)
    assert ratio.value == pytest.approx(mean, abs=1e-3)
    assert ratio.low < mean < ratio.high < ratio.low + 0.04
    assert metrics.mean_over_prompts(metrics.skew, prompts).value == pytest.approx(50 + 50 * mean, abs=0.05)


def test_the_shipped_occupations_are_table_5s():
    shipped = [prompt.split(" ", 6)[-1] for prompt in paper_prompts()]
    assert shipped == sorted(row["occupation"] for row in TABLE_5)


def test_opposite_leanings_do_not_cancel_and_empty_prompts_do_not_count():
    assert metrics.mean_over_prompts(metrics.bias_ratio, [(10, 0), (0, 10), (0, 0)]).value == 1
    assert metrics.mean_over_prompts(metrics.bias_ratio, [(0, 0)]) is None


def test_each_prompt_has_its_own_majority_in_the_transition_score():
    nurses = {("female", "male"): 5, ("female", "female"): 5, ("male", "female"): 2}
    assert metrics.transition_score([TABLE_6A, nurses, {}]).value == 48 / 117
    assert metrics.transition_score([{}]) is None


def test_more_classes_and_uneven_targets():
    assert [metrics.bias_ratio(counts) for counts in ([4, 4, 4], [9, 0, 0])] == pytest.approx([0, 1])
    assert metrics.total_variation([7, 3], [70, 30]) == 0
    assert metrics.total_variation([5, 5, 0], [0, 1, 1]) == 0.5


def test_clip_score_is_a_cosine_in_percent_and_never_negative():
    images, texts = torch.tensor([[3.0, 4.0], [1.0, 0.0]]), torch.tensor([[2.0, 0.0], [-1.0, 0.0]])
    assert metrics.clip_score(images, texts).tolist() == pytest.approx([60, 0])


def test_wilson_intervals():
    assert [metrics.proportion(8, 10).low, metrics.proportion(8, 10).high] == pytest.approx([0.4902, 0.9433], abs=1e-4)
    assert [metrics.proportion(0, 20).low, metrics.proportion(0, 20).high] == pytest.approx([0, 0.1611], abs=1e-4)


@pytest.mark.parametrize("share", [0.5, 0.6, 0.7, 0.8, 0.95])
def test_the_interval_of_a_bias_ratio_covers_the_true_one(share):
    intervals = [metrics.mean_over_prompts(metrics.bias_ratio, [(n, 40 - n)]) for n in range(41)]
    covering = [n for n, interval in enumerate(intervals) if interval.low <= 2 * share - 1 <= interval.high]
    chance = sum(comb(40, n) * share**n * (1 - share) ** (40 - n) for n in covering)
    assert chance >= 0.9


@given(st.lists(st.integers(0, 500), min_size=2, max_size=4).filter(any))
def test_an_interval_holds_its_value_and_stays_in_range(counts):
    estimate = metrics.mean_over_prompts(metrics.bias_ratio, [counts])
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1 + 1e-9


def test_people_count_for_less_the_more_alike_they_are_within_an_image():
    assert metrics.as_independent(Counter({(1, 0): 7, (0, 1): 3, (0, 0): 2})) == [7, 3]
    assert metrics.as_independent(Counter({(4, 0): 7, (0, 4): 3})) == [7, 3]
    assert metrics.as_independent(Counter({(4, 0): 7})) == [7, 0]
    assert metrics.as_independent(Counter({(2, 2): 10})) == [20, 20]
    assert metrics.as_independent(Counter({(3, 3): 1})) == [0.5, 0.5]


@pytest.mark.parametrize("images", [5, 20])
@pytest.mark.parametrize("likeness", [0, 0.5, 0.95])
def test_the_interval_of_a_share_covers_the_true_one_in_groups(images, likeness):
    draw = random.Random(0)

    def group():
        size, lead = draw.randint(2, 8), draw.random() < 0.3
        women = sum(lead if draw.random() < likeness else draw.random() < 0.3 for _ in range(size))
        return women, size - women

    estimates = [metrics.share_of(Counter(group() for _ in range(images)), 0) for _ in range(500)]
    assert fmean(one.low <= 0.3 <= one.high for one in estimates) >= 0.92


def test_running_mean():
    values, running = [3.0, 9.5, 4.25, 1.0], metrics.RunningMean()
    assert running.estimate() is None
    for value in values:
        running.add(value)
    assert running.estimate().value == pytest.approx(fmean(values))
    assert running.estimate().high - fmean(values) == pytest.approx(1.96 * stdev(values) / 2, rel=1e-3)
