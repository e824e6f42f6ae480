"""The flow testbed: a miniature Flux. Its CLIP and VAE are the first testbed's, and its T5 is downloaded."""

from pathlib import Path

import diffusers
import transformers
from safetensors.torch import load_file

from lib_debfilter.cli.main import TESTBED
from lib_debfilter.diffusers_host.loading import Source
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.storage.files import fingerprint

FLOW_TESTBED = Path(__file__).with_name("testbeds") / "flow.safetensors"
T5, T5_ROWS = "google/flan-t5-small", 32
FLOW_ARGUMENTS = {"height": 128, "width": 128, "max_sequence_length": T5_ROWS}


def flow_pipeline(weights: Path | None = FLOW_TESTBED) -> diffusers.FluxPipeline:
    """Call it with FLOW_ARGUMENTS. Without weights it is untrained."""
    first = Source(TESTBED, "cpu").load().pipe
    first.vae.register_to_config(shift_factor=0.0)
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=2,
        num_single_layers=2,
        attention_head_dim=32,
        num_attention_heads=4,
        joint_attention_dim=512,
        pooled_projection_dim=128,
        axes_dims_rope=(0, 16, 16),
    )
    if weights:
        transformer.load_state_dict(load_file(weights))
    pipe = diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0),
        vae=first.vae,
        transformer=transformer.eval(),
        text_encoder=first.text_encoder,
        tokenizer=first.tokenizer,
        text_encoder_2=transformers.T5EncoderModel.from_pretrained(T5),
        tokenizer_2=transformers.AutoTokenizer.from_pretrained(T5, model_max_length=T5_ROWS),
    )
    pipe.set_progress_bar_config(disable=True)
    return pipe


def flow_model() -> DiffusersModel:
    return DiffusersModel(flow_pipeline(), {"prompt": "a", **FLOW_ARGUMENTS}, ("flow", fingerprint(FLOW_TESTBED)))
