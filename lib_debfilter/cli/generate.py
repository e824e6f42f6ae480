"""`debfilter generate`."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace

from tqdm import tqdm

from ..audit.prompts import read_prompts
from ..core.errors import DebFilterError
from ..core.words import check_prompt_length
from ..storage.pictures import Request
from .arguments import app_from, print_notices, sampling_from, settings_from
from .campaign import Campaign
from .main import MAX_IMAGES, RANDOM_SEED
from .team import launched_team, leader_first


def generate(given: Namespace) -> None:
    lines = read_prompts(given.prompts, keep_repeats=True) if given.prompts else (given.prompt,)
    check_prompt_length(max(lines, key=len), given.negative)
    if (total := len(lines) * given.count) > MAX_IMAGES:
        raise DebFilterError(f"That makes {total:,} images; the limit is {MAX_IMAGES:,}. Lower --count.")
    settings, prompts = settings_from(given), [line for line in lines for _ in range(given.count)]
    counts: Counter[str] = Counter()
    notices: dict[str, None] = {}
    with launched_team("the pictures") as team:
        app, leads = app_from(given), team.rank == 0
        with leader_first():
            campaign = Campaign(app, settings, sampling_from(given, app), prompts, bool(given.prompts), given.out)
        pending = team.gather(_pending(campaign, given) if leads else [])
        if not leads:
            campaign.help_with(pending, team)
            return
        if kept := total - len(pending):
            print_notices([f"Already made, and kept: {kept:,} of {total:,} images."])
        pictures = campaign.make(pending, given.overwrite, team)
        for picture in tqdm(pictures, "Generating", total, initial=kept, unit="image"):
            counts.update(str(replace(choice, place=None)) for choice in picture.choices)
            notices |= dict.fromkeys(picture.notices)
    for choice, count in sorted(counts.items()):
        print(f"{choice} ({count})")
    print_notices(notices)


def _pending(campaign: Campaign, given: Namespace) -> list[Request]:
    requests = campaign.random_requests() if given.seed == RANDOM_SEED else campaign.requests(given.seed)
    pending = requests if given.overwrite else campaign.still_to_make(requests)
    campaign.prepare(pending)
    return pending
