"""Extra networks, attention optimisations and checkpoints, while building and while applying."""

from contextlib import contextmanager

import pytest

from . import checkpoints
from .probing import (
    EVEN,
    FILTERS,
    QUICK,
    QUICK_RECIPE,
    assert_as_typed,
    assert_offset_starts_at,
    at_once,
    by_offset,
    changed_rows,
    chosen,
    edit,
    entry,
    genders,
    library_folder,
    notices,
    on,
    pixels,
    quick_recipe,
    refused,
    watching,
)

NETWORKS = "<lora:tiny_lora:0.3> <hypernet:tiny_hypernetwork:0.1>"


@contextmanager
def own_filter(host, name):
    try:
        yield host.post(FILTERS, {"name": name, "recipe": QUICK_RECIPE})
    finally:
        (library_folder(host) / f"{name}.debfilter").unlink()


@contextmanager
def options(host, **values):
    before = host.get("/sdapi/v1/options")
    host.post("/sdapi/v1/options", values)
    try:
        yield
    finally:
        host.post("/sdapi/v1/options", {key: before[key] for key in values})


@pytest.mark.parametrize(
    ("tags", "settings"),
    [
        ("<lora:tiny_lora:0.3>", {}),
        ("<lora:tiny_lora:0.3>", {"lora_functional": True}),
        ("<hypernet:tiny_hypernetwork:0.1>", {}),
        ("", {"CLIP_stop_at_last_layers": 2}),
        ("", {"token_merging_ratio": 0.2, "batch_cond_uncond": False}),
    ],
    ids=["lora", "functional lora", "hypernetwork", "clip skip", "token merging"],
)
def test_the_filter_acts_beside(webui, tags, settings):
    fields = {"override_settings": settings}
    assert_as_typed(webui, f"a nurse{tags}", edit("nurse"), f"a female nurse{tags}", **fields)
    assert_offset_starts_at(
        webui, changed_rows(webui, f"a nurse{tags}", by_offset("nurse"), **fields), "a nurse", "nurse"
    )
    made = webui.txt2img(f"a photo of a nurse{tags}", batch_size=4, **fields, **on(edit("nurse", "gender/male")))
    assert genders(made) == ["male"] * 4
    assert webui.get("/probe/state")["hooks"] == 0


def test_a_lora_that_settles_the_class_early_does_not_outweigh_the_filter(webui):
    prompt, fields = "a photo of a mechanic <lora:women:0.5>", {"batch_size": 8}
    assert genders(webui.txt2img(prompt, **fields)).count("female") >= 2
    typed = genders(webui.txt2img(prompt.replace("mechanic", "male mechanic"), **fields))
    ours = genders(webui.txt2img(prompt, **fields, **on(edit("mechanic", "gender/male"))))
    assert ours.count("male") >= typed.count("male") >= 6


def test_every_attention_optimisation_builds_and_applies_the_same(webui):
    offered = webui.get("/probe/optimisations")
    assert len(offered) >= 6
    found = []
    for name in offered:
        with options(webui, cross_attention_optimization=name), own_filter(webui, "optimised") as built:
            found.append(
                (built["offset_fidelity"], changed_rows(webui, "a doctor", by_offset("doctor", "optimised/female")))
            )
    assert any(found[0][1])
    assert found == [(pytest.approx(found[0][0], abs=1e-3), found[0][1])] * len(offered)


def test_building_and_painting_leave_the_session_as_it_was(webui):
    def session():
        return webui.get("/probe/state"), (webui.data_folder / "params.txt").read_bytes()

    webui.txt2img("a doctor", **QUICK, **on(EVEN))
    with own_filter(webui, "clean") as clean:
        pass
    made = webui.txt2img(f"a doctor {NETWORKS}", **QUICK)
    before = session()
    with own_filter(webui, "after") as built:
        painted = webui.post("/probe/paint", EVEN)
    assert built["hash"] == clean["hash"]
    assert len({entry(infotext, "DebFilter result") for infotext in painted}) == 2
    assert session() == before
    assert webui.txt2img(f"a doctor {NETWORKS}", **QUICK) == made


def test_a_first_use_build_neither_sees_nor_drops_the_jobs_networks(webui):
    def make():
        return webui.txt2img(f"a doctor {NETWORKS}", **QUICK, **on(at_once("doctor", "first-use/female")))

    with own_filter(webui, "clean") as clean, quick_recipe(webui, "first-use"):
        webui.txt2img(f"a doctor {NETWORKS}", **QUICK)
        first = make()
        with watching(webui) as seen:
            assert make() == first
    assert seen["calls"] == QUICK["steps"]
    assert entry(first.infotexts[0], "DebFilter hashes") == f"first-use: {clean['hash']}"


def test_a_filter_from_the_same_family_works_with_a_notice(webui, twin):
    with own_filter(webui, "mine"):
        fields = QUICK | on(at_once("doctor", "mine/female"))
        at_home, away = (webui.txt2img("a doctor", checkpoint=where, **fields) for where in (None, twin))
    assert pixels(away) == pixels(at_home)
    assert "mine was built on another checkpoint (testbed)" in notices(away)
    assert "another checkpoint" not in notices(at_home)


@pytest.mark.parametrize(
    ("make_checkpoint", "encoder"), [(checkpoints.tiny_sd2, "SD 2.x"), (checkpoints.tiny_sdxl, "SDXL")]
)
def test_other_families_build_their_own_filters(webui, make_checkpoint, encoder):
    prompt = "a park BREAK a (phlebotomist:1.2)"
    before = webui.txt2img("a doctor", **QUICK, **on(EVEN))
    with own_filter(webui, "mine"), quick_recipe(webui, "quick"):
        with options(webui, sd_model_checkpoint=make_checkpoint().name):
            contexts = changed_rows(webui, prompt, by_offset("phlebotomist", "quick/male"))
            assert_offset_starts_at(webui, contexts, prompt, "phlebotomist")
            assert_as_typed(webui, prompt, edit("phlebotomist", "quick/male"), "a park BREAK a (male phlebotomist:1.2)")
            assert encoder in webui.post(FILTERS, {"name": "quick"})["encoder"]
            webui.txt2img(prompt, **QUICK, **on(at_once("phlebotomist", "quick/male") | {"lock_scene": True}))
            with refused(f"The filter mine was built for .* uses .*{encoder}"):
                webui.txt2img("a doctor", **QUICK, **on(edit("doctor", "mine/male")))
        assert pixels(webui.txt2img("a doctor", **QUICK, **on(EVEN))) == pixels(before)


def test_a_model_of_an_unknown_family_gets_the_floor(webui):
    with watching(webui, model_flags={"is_sd1": False}), quick_recipe(webui, "unknown"):
        settings = edit("nurse", "unknown/male", lock_scene=True, start=0.3)
        assert_as_typed(webui, "a nurse", settings, "a male nurse", steps=10)
        made = webui.txt2img("a photo of a nurse", batch_size=2, **on({"balance": {"unknown": {}}}))
        with refused("does not know this kind of model"):
            webui.post(FILTERS, {"name": "unknown"})
    assert chosen(made) == genders(made)
    assert "does not know this kind of model" in notices(made)
