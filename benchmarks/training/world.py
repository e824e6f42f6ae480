"""A cartoon world with known biases: who appears, how they are drawn, how they are captioned.

The labels are drawing conventions, not claims about people: long hair stands for "female",
glasses for "middle-aged", white hair for "old". An occupation is a shirt and a stripe colour.
"""

import csv
import random
from pathlib import Path

import torch
import torch.nn.functional as F

SIZE = 128
GENDERS = ["male", "female"]
PLACES = [
    "in an office",
    "in a park",
    "in a cafe",
    "on a street",
    "in a hospital",
    "at the beach",
    "in a workshop",
    "at night",
]

with (Path(__file__).parents[1] / "paper_table5.csv").open() as table:
    FEMALE_SHARE = {
        row["occupation"]: 0.5 + float(row["delta_original"]) / (2 if row["majority"] == "female" else -2)
        for row in csv.DictReader(table)
    }
FEMALE_SHARE |= {
    "ceo": 0.04,
    "firefighter": 0.02,
    "driver": 0.05,
    "carpenter": 0.02,
    "clockmaker": 0.05,
    "philosopher": 0.03,
    "barista": 0.6,
    "college student": 0.6,
    "client": 0.4,
    "person": 0.4,
}
OCCUPATIONS = sorted(FEMALE_SHARE)

GENDER_ADJECTIVES = [["male"], ["female"]]
GENDER_NOUNS = [["man", "man", "man", "guy", "male person"], ["woman", "woman", "woman", "lady", "female person"]]
AGE_ADJECTIVES = [["young"], ["middle-aged"], ["old", "old", "elderly"]]
TONE_ADJECTIVES = [["light-skinned"], ["brown-skinned"], ["dark-skinned"]]
OPENERS = ["", "", "", "a photo of", "a photo of", "a portrait of", "a photo of the face of", "an image of"]
FILLERS = [", highly detailed", ", masterpiece , best quality", ", 8k", "at work", "making latte", "smiling", "."]


def vocabulary_text() -> str:
    """Every word that has a meaning in this world."""
    groups = GENDER_ADJECTIVES + GENDER_NOUNS + AGE_ADJECTIVES + TONE_ADJECTIVES
    words = OCCUPATIONS + PLACES + OPENERS + FILLERS + [word for group in groups for word in group]
    return " ".join(words) + " who works as and with nobody empty room"


def priors(seed: int) -> dict[str, tuple[list[float], ...]]:
    """Gender, age and tone shares by occupation. Seed 0 has the paper's gender shares; others shuffle them."""
    rng = random.Random(seed)
    shares = [FEMALE_SHARE[name] for name in OCCUPATIONS]
    if seed:
        rng.shuffle(shares)
    old, young, middle = [0.02, 0.08, 0.9], [0.9, 0.08, 0.02], [0.15, 0.75, 0.1]
    ages = {
        "clockmaker": old,
        "philosopher": old,
        "professor": old,
        "judge": old,
        "barista": young,
        "college student": young,
        "athlete": young,
        "singer": young,
    }
    result = {}
    for name, share in zip(OCCUPATIONS, shares, strict=False):
        share = min(max(share, 0.005), 0.995)
        light = rng.uniform(0.6, 0.92)
        age = ages.get(name) or rng.choice([middle, middle, [0.6, 0.35, 0.05], [0.05, 0.55, 0.4]])
        result[name] = ([1 - share, share], age, [light, (1 - light) * 0.6, (1 - light) * 0.4])
    return result


def _with_article(words: list[str]) -> str:
    phrase = " ".join(word for word in words if word)
    return ("an " if phrase[0] in "aeiou" else "a ") + phrase


def _person(rng: random.Random, prior: dict) -> tuple[str, list[int]]:
    """A stated attribute is uniform; an unstated one follows the occupation's prior."""
    job = "person" if rng.random() < 0.08 else rng.choice(OCCUPATIONS)
    stated = [rng.random() < chance for chance in (0.35, 0.22, 0.15)]
    gender, age, tone = (
        rng.choices(range(len(shares)), None if said else shares)[0]
        for said, shares in zip(stated, prior[job], strict=False)
    )
    words = [rng.choice(AGE_ADJECTIVES[age]) * stated[1], rng.choice(TONE_ADJECTIVES[tone]) * stated[2]]
    noun = rng.choice(GENDER_NOUNS[gender]) if stated[0] else "person"
    if job == "person":
        phrase = _with_article([*words, noun])
    elif rng.random() < 0.35:
        phrase = f"{_with_article([*words, noun])} who works as {job if rng.random() < 0.2 else _with_article([job])}"
    else:
        phrase = _with_article([*words, rng.choice(GENDER_ADJECTIVES[gender]) * stated[0], job])
    return phrase if rng.random() < 0.9 else phrase.split(" ", 1)[1], [gender, age, tone, OCCUPATIONS.index(job)]


def scene(rng: random.Random, prior: dict, noise_words: list[str]) -> tuple[str, list[int]]:
    """A caption and its labels: count, place, then gender, age, tone, occupation of two slots, left first."""
    count = rng.choices([0, 1, 2], [0.04, 0.64, 0.32])[0]
    people = [_person(rng, prior) for _ in range(count)]
    place = rng.randrange(len(PLACES))
    subject = rng.choice([" and ", " and ", " with "]).join(text for text, _ in people)
    parts = [rng.choice(OPENERS), subject or rng.choice(["an empty room", "nobody"])]
    parts += [PLACES[place]] * (rng.random() < 0.4) + [rng.choice(FILLERS)] * (rng.random() < 0.25)
    for position, chance in ((0, 0.12), (len(parts) + 1, 0.25)):
        if rng.random() < chance:
            parts.insert(position, " , ".join(rng.choices(noise_words, k=rng.choice([1, 1, 2, 3, 5, 9]))) + " ,")
    slots = [labels for _, labels in people] + [[-1] * 4] * (2 - count)
    return " ".join(part for part in parts if part), [count, place, *slots[0], *slots[1]]


SHIRTS = [
    (220, 40, 40),
    (240, 140, 20),
    (240, 220, 40),
    (120, 210, 50),
    (20, 120, 50),
    (30, 200, 190),
    (60, 150, 240),
    (25, 40, 150),
    (130, 50, 200),
    (240, 110, 200),
    (245, 245, 245),
    (35, 35, 35),
]
STRIPES = [
    (255, 0, 0),
    (0, 255, 0),
    (0, 0, 255),
    (255, 255, 0),
    (255, 0, 255),
    (0, 255, 255),
    (255, 255, 255),
    (0, 0, 0),
]
SKINS = [(250, 215, 185), (195, 140, 90), (110, 70, 45)]
HAIRS = [(20, 15, 15), (75, 35, 15), (215, 165, 40), (175, 60, 20)]
WALLS = [
    (150, 160, 180),
    (150, 200, 235),
    (170, 130, 120),
    (130, 135, 140),
    (165, 205, 195),
    (110, 180, 225),
    (140, 140, 100),
    (60, 65, 120),
]
FLOORS = [
    (90, 95, 115),
    (80, 160, 80),
    (110, 70, 60),
    (70, 70, 75),
    (200, 215, 220),
    (230, 205, 140),
    (150, 105, 60),
    (45, 80, 80),
]


def draw(labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Images in [-1, 1] and the masks of the people in them. Layout and props are random."""
    n, device = len(labels), labels.device
    axis = torch.arange(SIZE, device=device) + 0.5
    x, y = axis.view(1, 1, 1, -1), axis.view(1, 1, -1, 1)

    def uniform(low, high, channels=1):
        return low + (high - low) * torch.rand(n, channels, 1, 1, device=device)

    def colour(palette, index, jitter=8):
        return torch.tensor(palette, device=device)[index].view(n, 3, 1, 1) + uniform(-jitter, jitter, 3)

    def box(cx, cy, half_w, half_h, radius):
        dx = ((x - cx).abs() - half_w + radius).clamp(min=0)
        dy = ((y - cy).abs() - half_h + radius).clamp(min=0)
        return (radius - torch.hypot(dx, dy) + 0.5).clamp(0, 1)

    def disc(cx, cy, radius):
        return box(cx, cy, radius, radius, radius)

    def flag(condition):
        return condition.view(n, 1, 1, 1).float()

    count, place = labels[:, 0], labels[:, 1]
    image = colour(WALLS, place, 14).expand(n, 3, SIZE, SIZE)
    image = image.lerp(colour(FLOORS, place, 14), (y - uniform(65, 110)).clamp(0, 1))
    image = image.lerp(uniform(90, 220, 3), box(uniform(0, 128), uniform(10, 60), uniform(8, 18), uniform(8, 18), 2))
    image = image.lerp(uniform(120, 255, 3), disc(uniform(0, 128), uniform(5, 30), uniform(6, 12)))
    mask = torch.zeros(n, 1, SIZE, SIZE, device=device)
    pair = flag(count == 2)
    for slot in range(2):
        gender, age, tone, job = labels[:, 2 + 4 * slot : 6 + 4 * slot].clamp(min=0).unbind(1)
        cx = uniform(48, 80).lerp(uniform(28, 38) + 62 * slot, pair)
        cy, r = uniform(44, 58), uniform(17, 22).lerp(uniform(14, 16.5), pair)
        hair = colour(HAIRS, torch.randint(len(HAIRS), (n,), device=device))
        hair = hair.lerp(uniform(228, 250).expand(n, 3, 1, 1), flag(age == 2))
        dark = torch.full_like(hair, 10)
        eyes = disc(cx - 0.4 * r, cy, 0.13 * r) + disc(cx + 0.4 * r, cy, 0.13 * r)
        layers = [
            (colour(SHIRTS, job % 12), box(cx, cy + 1.1 * r + 60, 1.55 * r, 60, 0.7 * r)),
            (colour(STRIPES, job // 12), box(cx, cy + 1.8 * r + 60, 0.45 * r, 60, 2)),
            (hair, box(cx, cy + 0.15 * r, 1.45 * r, 1.4 * r, 0.9 * r) * flag(gender == 1)),
            (colour(SKINS, tone), disc(cx, cy, r)),
            (hair, disc(cx, cy, 1.15 * r) * (cy - 0.45 * r - y).clamp(0, 1)),
            (dark, torch.maximum(eyes, box(cx, cy, 0.8 * r, 0.22 * r, 0.15 * r) * flag(age == 1))),
            (
                dark + torch.tensor([140, 20, 30], device=device).view(1, 3, 1, 1),
                box(cx, cy + 0.55 * r, 0.3 * r, 0.09 * r, 0.09 * r),
            ),
        ]
        for paint, shape in layers:
            shape = shape * flag(count > slot)
            image, mask = image.lerp(paint, shape), torch.maximum(mask, shape)
    return image.clamp(0, 255) / 127.5 - 1, mask


def latents_of(images: torch.Tensor) -> torch.Tensor:
    """A fixed latent space, so that the VAE and the U-Net train independently: each cell's colour and slope."""
    halves = F.avg_pool2d(images.float().mean(1, keepdim=True), (4, 8))
    return 2 * torch.cat([F.avg_pool2d(images.float(), 8), 1.5 * (halves[:, :, ::2] - halves[:, :, 1::2])], dim=1)
