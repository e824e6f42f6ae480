"""`debfilter generate`."""

from argparse import Namespace
from collections import Counter

from tqdm import tqdm

from ..audit.prompts import read_prompts
from ..core.errors import DebFilterError
from ..core.words import check_prompt_length
from .arguments import app_from, print_notices, sampling_from, settings_from
from .campaign import Campaign
from .main import MAX_IMAGES, RANDOM_SEED


def generate(given: Namespace) -> None:
    lines = read_prompts(given.prompts, keep_repeats=True) if given.prompts else (given.prompt,)
    check_prompt_length(max(lines, key=len), given.negative)
    if (total := len(lines) * given.count) > MAX_IMAGES:
        raise DebFilterError(f"That makes {total:,} images; the limit is {MAX_IMAGES:,}. Lower --count.")
    settings, app = settings_from(given), app_from(given)
    prompts = [line for line in lines for _ in range(given.count)]
    campaign = Campaign(app, settings, sampling_from(given, app.model), prompts, bool(given.prompts), given.out)
    requests = campaign.random_requests() if given.seed == RANDOM_SEED else campaign.requests(given.seed)
    pending = requests if given.overwrite else campaign.still_to_make(requests)
    if kept := total - len(pending):
        print_notices([f"Already made, and kept: {kept:,} of {total:,} images."])
    counts: Counter[str] = Counter()
    notices: dict[str, None] = {}
    for picture in tqdm(campaign.make(pending, given.overwrite), "Generating", total, initial=kept, unit="image"):
        counts.update(map(str, picture.choices))
        notices |= dict.fromkeys(picture.notices)
    for choice, count in sorted(counts.items()):
        print(f"{choice} ({count})")
    print_notices(notices)
