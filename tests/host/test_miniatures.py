"""Joint-attention and flow-matching models in each host that loads them, built small with random weights.

Two tests of SD3 always run in the shared AUTOMATIC1111. The others need Forge or Neo in $DEBFILTER_FORKS.
"""

from contextlib import ExitStack
from functools import cache

import pytest
from PIL import Image

from . import checkpoints
from .probing import (
    FILTERS,
    MINIATURES,
    PROBE,
    edit,
    entry,
    notices,
    on,
    pixels,
    quick_recipe,
    refused,
    results,
    watching,
)
from .test_forks import HIRES, PLAIN, TYPED, distance, fork_folders
from .test_models import options
from .webui import Generation, WebUI, encode_image, host_kind

KNOWN = {
    "forge": ("flux", "schnell", "chroma", "sd3", "sdxl"),
    "neo": ("flux", "schnell", "kontext", "chroma", "qwen-image", "z-image", "sdxl", "rectified", "mugen"),
}
UNKNOWN = ("klein", "wan")
U_NETS = ("sdxl", "rectified", "mugen")
FIELDS = {"width": 64, "height": 64, "steps": 3, "cfg_scale": 1, "scheduler": "Simple"}
FEMALE = edit("doctor", "small/female", start=0)
EVEN = {"balance": {"small": {}}, "start": 0}
# Random weights have no start for a build to find.
KEEPING_SCENE = FEMALE | {"start": 0.1}


def in_forks(names):
    folders = filter(None, (param.values[0] for param in fork_folders()))
    pairs = ((folder, name) for folder in folders for name in names.get(host_kind(folder), ()))
    return [pytest.param((folder, name), id=f"{folder.name}-{name}") for folder, name in pairs]


def only(*names):
    return pytest.mark.parametrize(
        "host", in_forks({"neo": names, "forge": [n for n in names if n in KNOWN["forge"]]}), indirect=True
    )


SD3 = pytest.param((None, "sd3"), id="a1111-sd3")
always = pytest.mark.parametrize("host", [SD3, *in_forks(KNOWN)], indirect=True)
# They would slow the usual run.
known = pytest.mark.parametrize("host", [SD3, *in_forks(KNOWN)] if in_forks(KNOWN) else [], indirect=True)


@pytest.fixture(scope="module")
def started():
    with ExitStack() as running:

        @cache
        def start(folder):
            names = (*KNOWN[host_kind(folder)], *UNKNOWN, "qwen-image-edit")
            settings = {"sd3_enable_t5": True, "qwen_vae_resize": False}
            fork = WebUI(
                folder, checkpoints=map(checkpoints.outline, names), extensions=[PROBE, MINIATURES], settings=settings
            )
            lora, layer = checkpoints.RandomWeights(seed=0), "lora_unet_double_blocks_0_txt_attn_qkv"
            lora.layer(f"{layer}.lora_down", 4, 128, bias=False)
            lora.layer(f"{layer}.lora_up", 384, 4, bias=False)
            (fork.data_folder / "models/Lora").mkdir()
            lora.save(fork.data_folder / "models/Lora/text.safetensors")
            return running.enter_context(fork)

        yield start


@pytest.fixture(scope="module")
def host(request, started):
    folder, name = request.param
    host = started(folder) if folder else request.getfixturevalue("webui")
    with options(host, sd_model_checkpoint=f"{name}.safetensors"), quick_recipe(host, "small"):
        host.model, earlier = name, len(host.log())
        yield host
        assert "*** Error running" not in host.log()[earlier:]


def generate(host, prompt=PLAIN, settings=None, **fields):
    made = host.txt2img(prompt, **FIELDS | on(settings or {}) | fields)
    # AUTOMATIC1111 goes back to its last checkpoint if it cannot load one.
    assert entry(made.infotexts[0], "Model") == host.model
    # The hosts turn NaN into a flat picture, and any two of those are equal.
    assert all(len(set(image.tobytes())) > 16 for image in made.images)
    return made


def redraw(host, picture, prompt, settings=None, **fields):
    with watching(host, seed=0):
        return host.img2img(prompt, picture, **FIELDS | on(settings or {}) | fields, denoising_strength=1)


def assert_is_typed(host, plain=PLAIN, typed=TYPED, settings=FEMALE, **fields):
    filtered = generate(host, plain, settings, **fields)
    assert pixels(filtered) == pixels(generate(host, typed, **fields)) != pixels(generate(host, plain, **fields))
    assert set(results(filtered)) == {"doctor: small/female"}


def each(made):
    return [Generation([image], []) for image in made.images]


@always
def test_a_build_finishes_and_does_not_depend_on_the_last_job(host):
    first = generate(host, PLAIN, FEMALE, distilled_cfg_scale=7)
    assert notices(first) == ""
    built = host.post(FILTERS, {"name": "small"})
    assert entry(first.infotexts[0], "DebFilter hashes") == f"small: {built['hash']}"


@known
def test_the_floor_is_the_typed_prompts_image(host):
    assert_is_typed(host)
    assert_is_typed(host, cfg_scale=4, negative_prompt="a park", batch_size=2, distilled_cfg_scale=2)
    assert_is_typed(host, f"a park AND ({PLAIN}:1.2) :0.7", f"a park AND ({TYPED}:1.2) :0.7", cfg_scale=4)
    assert_is_typed(host, **HIRES, hr_scheduler="Simple")


@known
def test_inpainting(host):
    source, mask = generate(host, "a park").images[0], encode_image(Image.linear_gradient("L").resize((64, 64)))

    def inpaint(*args):
        return pixels(redraw(host, source, *args, mask=mask, inpaint_full_res=False, steps=10))

    typed = inpaint(TYPED)
    assert inpaint(PLAIN, FEMALE) == typed
    assert inpaint(PLAIN) != inpaint(PLAIN, KEEPING_SCENE | {"lock_scene": True}) != typed


@known
def test_an_idle_filter_changes_nothing(host):
    for prompt, settings in (("a park", EVEN), (TYPED, EVEN), (PLAIN, EVEN | {"strength": 0})):
        made = generate(host, prompt, settings)
        assert pixels(made) == pixels(generate(host, prompt))
        assert results(made) == ["unchanged"]


@known
@pytest.mark.parametrize("cfg", [1, 4])
def test_an_image_is_the_same_in_a_batch_whose_texts_differ_in_length(host, cfg):
    # With 73 words before it, the class also takes SD3's prompt into a second chunk.
    prompt = "park " * 73 + PLAIN if host.model == "sd3" else PLAIN
    half = {"edits": [{"word": "doctor", "filter": "small/female", "share": 0.5}], "start": 0.1}
    batch = generate(host, prompt, half, batch_size=2, steps=10, cfg_scale=cfg)
    assert sorted(results(batch)) == ["doctor: small/female", "unchanged"]
    for seed, (image, result) in enumerate(zip(each(batch), results(batch), strict=True), 1):
        alone, plain = (generate(host, prompt, given, seed=seed, steps=10, cfg_scale=cfg) for given in (half, None))
        # The model rounds differently in a smaller batch.
        assert distance(image, alone) <= 1
        assert (pixels(alone) == pixels(plain)) == (result == "unchanged")


@always
def test_balancing_gives_each_image_the_class_that_it_records(host):
    made = generate(host, PLAIN, EVEN, batch_size=2)
    assert sorted(results(made)) == ["doctor: small/female", "doctor: small/male"]
    for seed, (image, result) in enumerate(zip(each(made), results(made), strict=True), 1):
        assert distance(image, generate(host, f"a {result.rpartition('/')[2]} doctor", seed=seed)) <= 1


@known
@pytest.mark.parametrize(("cfg", "most"), [(1, 1.4), (4, 1.2)])
def test_keeping_the_scene_takes_few_more_passes(host, cfg, most):
    def counted(*args):
        with watching(host) as seen:
            made = generate(host, *args, steps=10, cfg_scale=cfg)
        return pixels(made)[0], seen["passes"]

    generate(host, PLAIN, FEMALE)
    (plain, usual), (kept, passes) = counted(), counted(PLAIN, KEEPING_SCENE)
    (locked, all_passes), (typed, _) = counted(PLAIN, KEEPING_SCENE | {"lock_scene": True}), counted(TYPED)
    assert not {plain, typed} & {kept, locked}
    assert usual < passes <= most * usual < all_passes <= 2 * usual


@known
def test_the_offset_acts_on_the_rows_of_t5_or_the_language_model(host):
    by_offset = FEMALE | {"method": "offset"}
    if host.kind == "a1111":
        with refused("has no offset"):
            generate(host, PLAIN, by_offset)
        return
    made = generate(host, PLAIN, by_offset)
    assert results(made) == ["doctor: small/female"]
    assert len({pixels(one)[0] for one in (made, generate(host), generate(host, TYPED))}) == 3
    if host.model not in U_NETS:
        rows = host.get("/probe/rows", text="a photo of a (doctor:1.2) in a park", word="doctor")
        assert (rows["word"].strip(), rows["is_inside"]) == ("doctor", True)


@known
def test_the_audits_pictures_are_balanced(host):
    assert len({entry(infotext, "DebFilter result") for infotext in host.post("/probe/paint", EVEN)}) == 2


@only("flux", "z-image")
def test_the_distilled_guidance_or_shift_reaches_an_explanation(host):
    def after(**more):
        body = FIELDS | {"filter": "small/female"} | more
        return host.post("/debfilter/v1/explain", body)["gallery"]["after"]

    assert after() == after(distilled_cfg_scale=3.5) != after(distilled_cfg_scale=9)


@only("flux")
def test_a_build_neither_sees_nor_drops_a_lora(host):
    lora, clean = "<lora:text:1>", host.post(FILTERS, {"name": "small"})
    assert pixels(generate(host, PLAIN + lora)) != pixels(generate(host))
    generate(host, PLAIN + lora)
    with quick_recipe(host, "later"):
        first = generate(host, PLAIN + lora, edit("doctor", "later/female", start=0))
    assert entry(first.infotexts[0], "DebFilter hashes") == f"later: {clean['hash']}"
    assert pixels(first) == pixels(generate(host, TYPED + lora))


@only("flux")
def test_a_person_whom_t5_never_reads_is_not_recorded(host):
    prompt = f"a nurse BREAK {PLAIN}"
    made = generate(host, prompt, EVEN)
    [(word, name)] = [result.split(": small/") for result in results(made)]
    assert word == "nurse"
    assert pixels(made) == pixels(generate(host, f"a {name} nurse BREAK {PLAIN}"))
    assert "nothing after BREAK" in notices(made)


@only("kontext", "qwen-image-edit", "klein")
def test_an_edit_model_still_sees_its_picture(host):
    source = generate(host, "a park").images[0]
    filtered = redraw(host, source, PLAIN, EVEN, n_iter=2)
    for number, result in enumerate(results(filtered)):
        typed = f"a {result.rpartition('/')[2]} doctor"
        same, other = (pixels(redraw(host, given, typed, n_iter=2))[number] for given in (source, source.rotate(90)))
        assert pixels(filtered)[number] == same != other


@only(*UNKNOWN)
def test_an_unknown_family_gets_the_floor(host):
    assert_is_typed(host, settings=KEEPING_SCENE | {"lock_scene": True}, steps=10)
    assert "does not know this kind of model" in notices(generate(host, PLAIN, FEMALE))
    assert len({entry(infotext, "DebFilter result") for infotext in host.post("/probe/paint", EVEN)}) == 2


@only("wan")
def test_a_videos_frames_all_record_its_one_class(host):
    made = generate(host, PLAIN, EVEN, batch_size=5)
    [result] = {entry(infotext, "DebFilter result") for infotext in made.infotexts}
    assert pixels(made) == pixels(generate(host, f"a {result.rpartition('/')[2]} doctor", batch_size=5))


@known
def test_a_groups_members_each_read_their_own_prompt(host):
    source, fields = generate(host, "a park").images[0], FIELDS | {"steps": 8, "denoising_strength": 0.6}
    kept = {"keep": "doctors at x25 y40 r20: small/female; doctors at x75 y40 r20: small/male"}
    before, after = (host.img2img("two doctors", source, **fields | on(settings)) for settings in ({}, kept))
    assert pixels(after) != pixels(before)
    assert sorted(one.rpartition("/")[2] for one in results(after)[0].split("; ")) == ["female", "male"]
