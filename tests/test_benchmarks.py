from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks import __main__ as command
from benchmarks import contenders, figures, grid, meters
from benchmarks.bench import Bench, DebFilter, Sizes, Unfiltered
from benchmarks.cache import source_digest
from benchmarks.cases import Want, case_of
from benchmarks.editing import Time, Uce, edit_matrix, time_rows
from benchmarks.equisteer import EquiSteer
from benchmarks.guidance import FairDiffusion, Rewriting, SemanticGuidance, last_word_row, rewrite
from benchmarks.judge import CLASSES
from benchmarks.tables import ratio
from lib_debfilter.cli.main import TESTBED
from lib_debfilter.families import cross_attention
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.pictures import Sampling

SAMPLING = Sampling(steps=2, cfg=4.0, batch_size=8)
MALE_NURSE = case_of(["nurse"], 1, 0, [Want("nurse", "gender", "male")])


@pytest.fixture(scope="module")
def quick_library(tmp_path_factory):
    """The shipped recipes with one word each."""
    library = Library(tmp_path_factory.mktemp("library"))
    recipes = {name: replace(recipe, words=("CEO",)) for name, recipe in library.recipes_of(CLASSES).items()}
    library.recipe_of = recipes.__getitem__
    return library


@pytest.fixture(autouse=True)
def quick_builds(quick_library, monkeypatch):
    monkeypatch.setattr("benchmarks.bench.Library", lambda folder: quick_library)


@pytest.fixture
def bench(model, tmp_path):
    return Bench(model, tmp_path, SAMPLING, Sizes())


def predict(bench, method):
    latents = 5 * torch.randn(1, 4, 16, 16, generator=torch.Generator().manual_seed(0))
    return method.denoiser(bench, MALE_NURSE, SAMPLING)(latents, 5.0)


def test_the_edit_matrix_solves_its_least_squares_problem():
    sources, targets = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
    prior = 0.3**0.5 * torch.eye(8)
    solved = torch.linalg.lstsq(torch.cat([sources, prior]), torch.cat([targets, prior])).solution.T
    torch.testing.assert_close(edit_matrix(sources, targets, 0.3), solved, atol=1e-4, rtol=0)


def time_terms(model):
    openers = "", "A photo of ", "An image of ", "A picture of "
    sources, targets = zip(*(time_rows(model, opener, "nurse", "male") for opener in openers), strict=True)
    return Time(amounts=(("nurse", -1.0),)), torch.cat(sources), torch.cat(targets), 0.1


def uce_terms(model):
    nurse, pilot, female, male = (last_word_row(model, word) for word in ("nurse", "pilot", "female", "male"))
    targets = torch.stack([nurse + 0.5 * (male - female), pilot + female - male])
    return Uce(amounts=(("nurse", -0.5), ("pilot", 1.0))), torch.stack([nurse, pilot]), targets, 0.5


@pytest.mark.parametrize("terms", [time_terms, uce_terms])
def test_mapping_the_text_equals_the_published_edit_of_every_weight(bench, model, monkeypatch, terms):
    method, sources, targets, ridge = terms(model)
    mapped, plain = predict(bench, method), predict(bench, Unfiltered())
    sources, targets = sources.double(), targets.double()
    inverse = torch.linalg.inv(ridge * torch.eye(sources.shape[1]) + sources.T @ sources)
    for layer in cross_attention.layers(model.unet):
        for projection in (layer.to_k, layer.to_v):
            weight = projection.weight.double()
            edited = (ridge * weight + (targets @ weight.T).T @ sources) @ inverse
            monkeypatch.setitem(projection._parameters, "weight", torch.nn.Parameter(edited.float()))
    torch.testing.assert_close(mapped, predict(bench, Unfiltered()), atol=2e-3, rtol=0)
    assert (mapped - plain).abs().max() > 0.1


def test_time_pairs_each_row_with_the_same_word(model):
    _, rows = time_rows(model, "", "engineer", "female")
    assert torch.equal(rows, model.encode("a female engineer")[[0, 1, *range(3, 77), 76]])


def test_semantic_guidance_keeps_the_largest_entries_and_builds_momentum_while_it_waits():
    effect = torch.tensor([1.0, -2.0, 3.0, -4.0]).view(1, 1, 2, 2)
    guidance = SemanticGuidance([2.0], quantile=0.5, warm_up_steps=1)
    assert not guidance.step([effect]).any()
    # The momentum is 0.4 of the first term, and half of it is added.
    assert guidance.step([effect]).flatten().tolist() == pytest.approx([0, 0, 6 * 1.2, -8 * 1.2])


def test_fair_diffusion_pushes_the_way_that_rewriting_does(bench):
    plain = predict(bench, Unfiltered())
    torch.testing.assert_close(predict(bench, FairDiffusion(0.0, warm_up=0.0)), plain, atol=1e-3, rtol=0)
    effects = [(predict(bench, method) - plain).flatten() for method in (FairDiffusion(4.0, 0.0, 0.0), Rewriting())]
    assert torch.cosine_similarity(*effects, dim=0) > 0.3


def test_equisteer_turns_a_person(model, tmp_path):
    bench = Bench(model, tmp_path, replace(SAMPLING, steps=8), Sizes())
    [seen] = bench.compare(EquiSteer(), [MALE_NURSE])
    assert (seen.before.gender, seen.after.gender) == ("female", "male")


def test_rewriting_puts_the_words_where_people_do():
    assert rewrite("a nurse", "nurse", "elderly") == "an elderly nurse"
    assert rewrite("a person who works as an editor", "editor", "male") == "a male person who works as an editor"
    assert rewrite("an empty room", "nurse", "male") == "an empty room"


def test_a_ratio_keeps_its_pairs_together():
    estimate = ratio([1, 5, 50], [2, 10, 100])
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.5, 0.5, 0.5))


def test_peak_memory_is_the_most_held_at_once():
    assert meters.peak_megabytes(lambda: [len(torch.zeros(10**6)) for _ in range(3)], torch.device("cpu")) == 4


def test_new_code_or_a_new_filter_redoes_only_the_cells_of_debfilter(bench, monkeypatch):
    def passes():
        return [
            meters.passes(lambda m=m: bench.look(m, MALE_NURSE), bench.model.unet) for m in (Rewriting(), DebFilter())
        ]

    filter = bench.filter("gender")
    assert passes() == [4, 4]
    assert passes() == [0, 0]
    bench.source = "changed"
    assert passes() == [0, 4]
    monkeypatch.setattr(bench, "filter", lambda name: replace(filter, tuned_strength=2.0))
    assert passes() == [0, 4]


def test_the_source_digest_ignores_only_layout(tmp_path):
    digests = []
    for text in ("a = 1", "a  =  1  # why", "a = 2"):
        (tmp_path / "code.py").write_text(text)
        digests.append(source_digest([tmp_path / "code.py"]))
    assert digests[0] == digests[1] != digests[2]


def test_clip_as_the_judge(model, tmp_path):
    bench = Bench(model, tmp_path, replace(SAMPLING, steps=8), Sizes(), clip=str(TESTBED / "clip"))
    bench.judge._lpips = lambda image, before: (image - before).abs().mean()
    [seen] = bench.compare(Rewriting(), [MALE_NURSE])
    assert (seen.before.gender, seen.after.gender, seen.after.outfit_kept) == ("female", "male", None)
    assert seen.after.clip_score > 0
    assert seen.after.lpips == pytest.approx(seen.after.change / 127.5, rel=1e-3)


def undecoded(latents, **options):
    return (torch.nn.functional.interpolate(latents[:, :3].tanh(), scale_factor=8),)


def test_the_command_writes_its_report(model, tmp_path, monkeypatch):
    # One setting for each rival, one corner, and latents shown as they are: decoding would take most of the time.
    best = contenders._best
    monkeypatch.setattr(contenders, "_best", lambda bench, name, curves: best(bench, name, [curves[0][1:2]]))
    monkeypatch.setattr(figures, "OVER_START", contenders.OVER_START[:1])
    monkeypatch.setattr(grid, "CELLS", [(2, 3.0, "DPM++ 2M", "past 75 tokens", 3)])
    monkeypatch.setattr(model.pipe.vae, "decode", undecoded)
    monkeypatch.setattr(meters, "peak_megabytes", lambda work, device: 1.0)
    monkeypatch.setattr(command.Source, "load", lambda source: model)
    sizes = "--occupations 2 --population 2 --survey 1 --tuning 1 --flip 1 --balance 2 --pairs 1 --cell 1 --repeats 1"
    arguments = [*sizes.split(), "--steps", "1", "--out", str(tmp_path), "--only", "rivals", "pairs", "grid"]
    arguments += ["ablation", "lora"]
    assert command.main(arguments) == 0
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    for expected in (
        "python -m benchmarks --occupations 2",
        "| Fair Diffusion | 4 |",
        "| TIME |",
        "| EquiSteer |",
        "| 2 | 3 | DPM++ 2M | past 75 tokens | 3 |",
        "| With the offset added to the words |",
    ):
        assert expected in report
    assert "| skin-tone | DebFilter, lock scene |" in report
    assert all(np.asarray(Image.open(tmp_path / name)).std() > 0 for name in ("trade-off.png", "sheet.png"))
