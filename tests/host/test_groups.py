"""Each member of a group stays who they are, in the host's samplers and later passes."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.crowd import is_even, people
from lib_debfilter.core.members import split_member

from .probing import EVEN, entry, on, pixels, recorded_settings, results
from .webui import encode_image, wait_until

TEAM = "a team of engineers"
WIDE = {"width": 256, "height": 128, "seed": 3}
HIRES = {"enable_hr": True, "hr_scale": 1, "denoising_strength": 0.7}


@pytest.fixture(scope="module")
def host(webui):
    before = webui.get("/sdapi/v1/options")["sd_model_checkpoint"]
    webui.post("/sdapi/v1/options", {"sd_model_checkpoint": "second"})
    yield webui
    webui.post("/sdapi/v1/options", {"sd_model_checkpoint": before})


@pytest.fixture(scope="module")
def first(host):
    return host.txt2img(TEAM, **WIDE, **on(EVEN))


def seen(generation, index=0):
    return [person.classes["gender"] for person in people(generation.images[index])]


def recorded(generation, index=0):
    return [one.rpartition("/")[2] for one in results(generation)[index].split("; ")]


@pytest.mark.parametrize(
    "fields",
    [{"batch_size": 2}, {"sampler_name": "DDIM"}, {"prompt": f"{TEAM} AND a park :0.1"}],
    ids=["batch", "timesteps", "AND"],
)
def test_the_members_are_mixed_and_recorded(host, fields):
    made = host.txt2img(**{"prompt": TEAM} | WIDE | fields, **on(EVEN))
    for index, image in enumerate(made.images):
        assert is_even(people(image), "gender")
        assert seen(made, index) == recorded(made, index)
        assert len(set(recorded(made, index))) == 2


def test_the_record_alone_gives_the_same_pixels(host, first):
    again = host.txt2img(TEAM, **WIDE, **on({"keep": results(first)[0]}))
    assert (pixels(again), results(again)) == (pixels(first), results(first))


@pytest.mark.parametrize(
    "fields",
    [{"hr_prompt": "a group of mechanics"}, {"override_settings": {"hires_fix_use_firstpass_conds": True}}],
    ids=["own prompt", "early encoding"],
)
def test_hires_fix_keeps_each_member(host, first, fields):
    made = host.txt2img(TEAM, **WIDE, **HIRES, **fields, **on(EVEN))
    assert results(made) == results(first)
    assert seen(made) == recorded(first)


def test_img2img_keeps_each_member_on_another_seed(host, first):
    fields = WIDE | {"seed": 50, "denoising_strength": 0.8}
    made = host.img2img(TEAM, first.images[0], **fields, **on(EVEN | {"keep": results(first)[0]}))
    assert seen(made) == recorded(made) == recorded(first)
    assert seen(host.img2img(TEAM, first.images[0], **fields)) != recorded(first)


def test_a_crop_of_one_member_gets_that_members_class(host, first):
    woman = next(one for one in results(first)[0].split("; ") if one.endswith("/female"))
    x = split_member(woman.partition(":")[0])[1].x * WIDE["width"] // 100
    mask = Image.new("L", first.images[0].size)
    mask.paste(255, (x - 40, 0, x + 40, 128))
    masked = {"mask": encode_image(mask), "inpaint_full_res": True, "inpainting_fill": 1, "denoising_strength": 0.8}
    made = host.img2img(TEAM, first.images[0], seed=51, **masked, **on({"keep": results(first)[0]}))
    assert seen(made) == recorded(first)


def test_sd_upscales_tiles_keep_each_member(host, first):
    tiles = {"script_name": "SD upscale", "script_args": [None, 32, "None", 1], "denoising_strength": 0.7, "seed": 52}

    def upscaled(settings):
        return host.img2img(TEAM, first.images[0], width=160, height=128, **tiles, **on(settings))

    made = upscaled({"keep": results(first)[0]})
    assert seen(made) == recorded(made) == recorded(first) != seen(upscaled({}))


def test_the_panel_describes_a_group_and_a_paste_goes_on_balancing(host, tab):
    tab.use_testbed_sampling(**WIDE)
    tab.type_prompt("a family of farmers")
    tab.tick()
    expect(tab.chips).to_contain_text("gender left alone: a mix would decide who makes up a family")
    tab.type_prompt(TEAM)
    expect(tab.chips).to_contain_text("gender: 50% female, 50% male of each picture's members")
    [image] = tab.generate()
    listed = ", ".join(person.classes["gender"] for person in people(image))
    expect(tab.panel.locator(".debfilter-result")).to_contain_text(f"engineers, from the left: {listed}")
    [infotext] = tab.infotexts()
    tab.paste(infotext)
    assert tab.generate()[0].tobytes() == image.tobytes()
    assert "keep" not in recorded_settings(tab.infotexts()[0])

    tab.part("upscale").click()
    wait_until(
        lambda: "Hires upscale" in tab.infotexts()[-1], lambda seconds: tab.page.wait_for_timeout(1000 * seconds)
    )
    assert entry(tab.infotexts()[-1], "DebFilter result") == entry(infotext, "DebFilter result")

    tab.button("Keep these people").first.click()
    expect(tab.chips).to_contain_text("gender: 1 female, 1 male")
