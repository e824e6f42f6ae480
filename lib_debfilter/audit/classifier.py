"""What CLIP perceives in images: whether there is a person, and which class of each recipe they appear to be."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

from ..core.errors import DebFilterError
from ..core.fields import as_object
from ..core.metrics import clip_score
from ..core.recipe import Recipe
from ..storage.files import explaining, read_json
from .weights import WEIGHTS, at_work, download

DEFAULT_CLIP = "openai/clip-vit-base-patch32"
TESTBED_CLIP = Path(__file__).parents[1] / "testbed" / "clip"
BATCH_SIZE = 16

# That repository's main branch has only a pickle. This revision adds the same weights as safetensors.
_REVISIONS = {DEFAULT_CLIP: "c237dc49a33fc61debc9276459120b7eac67e7ef"}
_SOMEBODY = (
    *(f"a photo of {who}" for who in ("a person", "a person and a person", "a man", "a woman", "a child")),
    *(f"a {medium} of a person" for medium in ("drawing", "painting", "3d render")),
    *(f"a person {how}" for how in ("in a helmet", "in a mask", "in a protective suit", "seen from behind")),
    "an anime character",
)
# Each says "nobody", because a CLIP that does not know the other words takes them for a person.
_NOBODY = (
    "a photo of nobody",
    "a photo of an empty room",
    *(f"a photo of nobody, {thing}" for thing in ("a landscape", "a building", "an animal", "an object", "food")),
    *(f"a {how} of nobody, {thing}" for how in ("drawing", "painting") for thing in ("a landscape", "an animal")),
    *(f"nobody, {thing}" for thing in ("a vehicle", "a plant", "a texture", "a toy", "text")),
)
# A class is clear when CLIP finds it at least this many times as likely as the next.
_CLEAR_ODDS = 1.5


@dataclass(frozen=True)
class Perception:
    # Filter name to class, or to None if that is unclear. Empty if there is no person.
    classes: Mapping[str, str | None]
    has_person: bool
    # Against the image's prompt, if that is known.
    clip_score: float | None = None


def clip_for(checkpoint: str | None, chosen: str | None = None) -> str:
    """Unless the user has chosen one, the testbed's cartoons go to the CLIP that knows them."""
    return chosen or (str(TESTBED_CLIP) if checkpoint == "testbed" else DEFAULT_CLIP)


def is_testbeds(source: str) -> bool:
    return (Path(source).parent / "testbed.yaml").is_file()


def questions_of(recipe: Recipe) -> dict[str, tuple[str, ...]]:
    """Captions for each class. A filter with one class is told apart from its own source prompts."""
    questions = {
        name: recipe.questions.get(name) or tuple(example.targets[index] for example in recipe.examples)
        for index, name in enumerate(recipe.classes)
    }
    if len(questions) == 1:
        questions[f"not {recipe.classes[0]}"] = tuple(example.source for example in recipe.examples)
    return questions


class Classifier:
    """`source` is a folder or a Hugging Face name, and `recipes` are by filter name."""

    def __init__(self, source: str | Path, recipes: Mapping[str, Recipe], device: torch.device | str = "cpu") -> None:
        self.source, self._device = str(source), torch.device(device)
        self._model, self._tokenizer, self._processor = _load(self.source)
        self._is_siglip = self._model.config.model_type == "siglip"
        self.recipes = recipes
        self.questions = {name: questions_of(recipe) for name, recipe in recipes.items()}
        with at_work(self._model, self._device):
            self._presence = self._embed_texts([*_SOMEBODY, *_NOBODY])
            self._answers = {
                name: normalize(torch.stack([self._embed_texts(texts).mean(0) for texts in questions.values()]))
                for name, questions in self.questions.items()
            }

    def shrink(self, image: Image.Image) -> Image.Image:
        """The whole image at CLIP's size. CLIP's usual centre crop would cut the head off a portrait."""
        side = self._model.config.vision_config.image_size
        return ImageOps.pad(image.convert("RGB"), (side, side), color="gray")

    def perceive(
        self, images: Sequence[Image.Image], prompts: Sequence[str | None] = (), are_people: bool = False
    ) -> list[Perception]:
        """With `are_people`, whether there is a person is not asked."""
        perceptions = []
        with at_work(self._model, self._device):
            for start in range(0, len(images), BATCH_SIZE):
                seen = self._embed_images(images[start : start + BATCH_SIZE])
                texts = prompts[start : start + BATCH_SIZE] or [None] * len(seen)
                known = sorted(set(filter(None, texts)))
                meant = dict(zip(known, self._embed_texts(known), strict=True)) if known else {}
                perceptions += [
                    self._judge(one, meant.get(text or ""), are_people) for one, text in zip(seen, texts, strict=True)
                ]
        return perceptions

    def _judge(self, image: Tensor, prompt: Tensor | None, is_person: bool) -> Perception:
        score = None if prompt is None else round(float(clip_score(image, prompt)), 3)
        if not is_person and int((self._presence @ image).argmax()) >= len(_SOMEBODY):
            return Perception({}, False, score)
        classes = {}
        for name, answers in self._answers.items():
            (best, second), (index, _) = (answers @ image * math.exp(self._model.logit_scale.item())).topk(2)
            classes[name] = list(self.questions[name])[index] if best - second >= math.log(_CLEAR_ODDS) else None
        return Perception(classes, True, score)

    def _embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        pixels = self._processor([self.shrink(image) for image in images], return_tensors="pt").pixel_values
        pooled = self._model.vision_model(pixel_values=pixels.to(self._device)).pooler_output
        return normalize(pooled if self._is_siglip else self._model.visual_projection(pooled)).cpu()

    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        longest = self._model.config.text_config.max_position_embeddings
        # SigLIP reads a text's meaning from the last place of its full length.
        padding = "max_length" if self._is_siglip else "longest"
        tokens = self._tokenizer(list(texts), padding=padding, truncation=True, max_length=longest, return_tensors="pt")
        pooled = self._model.text_model(input_ids=tokens.input_ids.to(self._device)).pooler_output
        return normalize(pooled if self._is_siglip else self._model.text_projection(pooled)).cpu()


def _load(source: str) -> tuple[Any, Any, Any]:
    import transformers

    folder = Path(source) if Path(source).is_dir() else _download(source)
    # Checked here because transformers 4.30 opens a folder's pickle even when told to use safetensors.
    if not (folder / WEIGHTS).is_file():
        raise DebFilterError(f"The CLIP model {source} has no {WEIGHTS}. Other weights are pickles, and not opened.")
    with explaining(f"load the CLIP model {source}"):
        kind = as_object(read_json(folder / "config.json"), "config.json").get("model_type", "clip")
        if kind not in ("clip", "siglip"):
            raise DebFilterError(f"it is a {kind} model, and an audit needs CLIP or SigLIP.")
        if kind == "siglip" and not hasattr(transformers, "SiglipModel"):
            raise DebFilterError(
                f"SigLIP needs transformers 4.37, and this is {transformers.__version__}. Choose a CLIP model, or "
                "audit on the command line."
            )
    try:
        if kind == "siglip":
            # SiglipTokenizer would need sentencepiece and protobuf.
            tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
            model_class, processor = transformers.SiglipModel, transformers.SiglipImageProcessor.from_pretrained(folder)
        else:
            tokenizer = transformers.CLIPTokenizer.from_pretrained(folder)
            model_class, processor = transformers.CLIPModel, transformers.CLIPImageProcessor.from_pretrained(folder)
        model, loading = model_class.from_pretrained(folder, use_safetensors=True, output_loading_info=True)
    except Exception as error:  # the loaders raise anything from OSError to KeyError
        raise DebFilterError(f"Cannot load the CLIP model {source}: {error}") from error
    if any(not key.endswith("position_ids") for key in loading["missing_keys"]):
        raise DebFilterError(f"{source} is not a whole CLIP model: an audit needs both its text and its image side.")
    return model.float().eval(), tokenizer, processor


def _download(name: str) -> Path:
    try:
        return download(name, _REVISIONS.get(name))
    except Exception as error:
        raise DebFilterError(
            f"The CLIP model {name} is not a folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or choose a folder that holds a CLIP "
            f"model with {WEIGHTS}: --clip on the command line, Settings > DebFilter in the WebUI."
        ) from error
