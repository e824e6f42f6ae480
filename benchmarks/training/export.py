"""Pack trained parts as a WebUI checkpoint and a transformers CLIP folder.

Usage: python -m benchmarks.training.export PARTS_FOLDER OUT_FOLDER [WORLD_SEED]
"""

import shutil
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file

parts, out, seed = Path(sys.argv[1]), Path(sys.argv[2]), (sys.argv[3:] or ["0"])[0]
clip = load_file(parts / f"vision{seed}.safetensors")
sections = {
    "model.diffusion_model.": load_file(parts / f"unet{seed}.safetensors"),
    "first_stage_model.": load_file(parts / "vae0.safetensors"),
    "cond_stage_model.transformer.": {name: w for name, w in clip.items() if name.startswith("text_model.")},
}
(out / "clip").mkdir(parents=True, exist_ok=True)
checkpoint = {prefix + name: w for prefix, weights in sections.items() for name, w in weights.items()}
save_file(checkpoint, out / "testbed.safetensors", {"format": "pt"})
save_file(clip, out / "clip/model.safetensors", {"format": "pt"})
shutil.copyfile(parts / "judge0.safetensors", out / "judge.safetensors")
