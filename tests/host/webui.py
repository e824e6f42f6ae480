"""Runs an installed WebUI (AUTOMATIC1111, Forge, Forge Neo or reForge) on the CPU, with this extension in it.

    with WebUI() as webui:
        images, infotexts = webui.txt2img("a doctor", seed=1)

Settings, models and outputs live in a temporary data folder, so the host's own are neither read nor changed.
"""

from __future__ import annotations

import base64
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import requests
from PIL import Image

REPOSITORY = Path(__file__).resolve().parents[2]
TESTBED_FOLDER = REPOSITORY / "lib_debfilter" / "testbed"
TESTBED = TESTBED_FOLDER / "testbed.safetensors"

START_TIMEOUT_SECONDS = 300
REQUEST_TIMEOUT_SECONDS = 600

COMMON_FLAGS = ("--skip-prepare-environment", "--skip-torch-cuda-test", "--api", "--server-name", "127.0.0.1")
NO_DOWNLOAD_FLAGS = ("--no-download-sd-model", "--do-not-download-clip")
FLAGS_BY_KIND = {
    "a1111": ("--use-cpu", "all", "--no-half", "--precision", "full", *NO_DOWNLOAD_FLAGS),
    "forge": ("--always-cpu", "--all-in-fp32", "--clip-in-fp32", "--vae-in-fp32", *NO_DOWNLOAD_FLAGS),
    "reforge": ("--always-cpu", "--all-in-fp32", "--clip-in-fp32", "--vae-in-fp32", *NO_DOWNLOAD_FLAGS),
    "neo": ("--cpu", "--force-fp32", "--fp32-unet", "--fp32-text-enc", "--fp32-vae"),
}
OFFLINE_ENVIRONMENT = {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
}
# The size the testbed was trained at, and the sampling its published figures use.
GENERATION_DEFAULTS = {"width": 128, "height": 128, "sampler_name": "Euler", "steps": 12, "cfg_scale": 4, "seed": 1}


class Generation(NamedTuple):
    images: list[Image.Image]
    infotexts: list[str]


class WebUIError(RuntimeError):
    """The host did not start, or answered a request with an error."""

    def __init__(self, message: str, response: requests.Response | None = None) -> None:
        super().__init__(message)
        self.response = response


def default_host_folder() -> Path:
    return Path(os.environ.get("DEBFILTER_WEBUI") or "~/stable-diffusion-webui").expanduser()


def host_python(host_folder: Path) -> Path:
    return host_folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def is_installed(host_folder: Path) -> bool:
    return (host_folder / "launch.py").is_file() and host_python(host_folder).is_file()


def find_chromium() -> str | None:
    names = os.environ.get("DEBFILTER_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None)


def host_kind(host_folder: Path) -> str:
    """One of the keys of FLAGS_BY_KIND, told from the source tree because users name the folder as they like."""
    if (host_folder / "ldm_patched").is_dir():
        return "reforge"
    if not (host_folder / "backend").is_dir():
        return "a1111"
    return "forge" if (host_folder / "modules" / "sd_hijack.py").is_file() else "neo"


def neo_settings_version(host_folder: Path) -> str | None:
    """Neo stops to ask for a key press when config.json lacks this value."""
    launcher = (host_folder / "modules" / "launch_utils.py").read_text(encoding="utf-8")
    assignment = re.search(r'^VERSION_UID\b.*= "(.*)"', launcher, re.MULTILINE)
    return assignment[1] if assignment else None


def encode_image(image: Image.Image) -> str:
    png = io.BytesIO()
    image.save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode("ascii")


def decode_image(encoded: str) -> Image.Image:
    image = Image.open(io.BytesIO(base64.b64decode(encoded)))
    image.load()
    return image


def wait_until(condition: Callable[[], object], pause: Callable[[float], None] = time.sleep) -> None:
    deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "What the test waited for did not happen."
        pause(0.05)


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class WebUI:
    """One host process. Use it in a `with` block, or call `start` and `close`.

    `checkpoints`: the first is selected at start. Only AUTOMATIC1111 can load the default, the testbed.
    `extensions`: folders of other extensions, each installed under its own folder's name.
    `settings`: entries for config.json.
    `environment`: extra environment variables.
    `log_path`: where to keep the host's output. By default it goes when the data folder does.
    `link_repository`: False leaves this extension out, for a baseline or to test installing it.
    """

    def __init__(
        self,
        host_folder: Path | str | None = None,
        *,
        checkpoints: Iterable[Path] = (TESTBED,),
        extensions: Iterable[Path] = (),
        loras: Iterable[Path] = (),
        hypernetworks: Iterable[Path] = (),
        embeddings: Iterable[Path] = (),
        flags: Iterable[str] = (),
        settings: Mapping[str, Any] | None = None,
        environment: Mapping[str, str] | None = None,
        log_path: Path | None = None,
        link_repository: bool = True,
    ) -> None:
        self.host_folder = Path(host_folder or default_host_folder()).expanduser().resolve()
        if not is_installed(self.host_folder):
            raise WebUIError(f"No WebUI with a venv in {self.host_folder}. Set DEBFILTER_WEBUI to the folder of one.")
        self.kind = host_kind(self.host_folder)
        self.flags = list(flags)
        self.environment = dict(environment or {})
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

        self._temporary_folder = tempfile.TemporaryDirectory(prefix="debfilter-webui-", ignore_cleanup_errors=True)
        self.data_folder = Path(self._temporary_folder.name).resolve()
        self.log_path = log_path or self.data_folder / "webui.log"
        self._process: subprocess.Popen[bytes] | None = None
        self.session = requests.Session()
        self.session.trust_env = False  # A configured proxy cannot reach loopback.
        self.session.headers["Connection"] = "close"  # The forks drop a kept connection after a job's error.

        if link_repository:
            # Entry by entry, to leave out .git: the host logs a traceback for a clone with no remote named origin.
            for entry in REPOSITORY.glob("[!.]*"):
                self.link(entry, "extensions/debfilter")
        for extension in extensions:
            self.link(extension, "extensions")
        for lora in loras:
            self.link(lora, "models/Lora")
        for hypernetwork in hypernetworks:
            self.link(hypernetwork, "models/hypernetworks")
        for embedding in embeddings:
            self.link(embedding, "models/embeddings" if self.kind == "neo" else "embeddings")
        checkpoint_names = [self.add_checkpoint(checkpoint) for checkpoint in checkpoints]

        config: dict[str, Any] = {"auto_launch_browser": "Disable"}
        if self.kind == "neo":
            config["VERSION_UID"] = neo_settings_version(self.host_folder)
        else:
            config["show_progress_type"] = "Approx cheap"  # The default downloads a preview model for SDXL.
        if checkpoint_names:
            config["sd_model_checkpoint"] = checkpoint_names[0]
        (self.data_folder / "config.json").write_text(json.dumps({**config, **(settings or {})}), encoding="utf-8")
        # Some extensions read this file on import, before a host's first start has written it.
        (self.data_folder / "ui-config.json").write_text("{}", encoding="utf-8")

    def __enter__(self) -> WebUI:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def link(self, source: Path, subfolder: str) -> Path:
        """Make a file or folder appear in a subfolder of the data folder."""
        source = Path(source).expanduser()
        link = self.data_folder / subfolder / source.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source.resolve(strict=True), target_is_directory=source.is_dir())
        return link

    def add_checkpoint(self, checkpoint: Path) -> str:
        """Install a checkpoint with what lies beside it: NAME.yaml, clip/ and NAME.extension/. Returns its name."""
        link = self.link(checkpoint, "models/Stable-diffusion")
        config = checkpoint.with_suffix(".yaml")
        if config.is_file():
            clip_folder = json.dumps(str(checkpoint.resolve().parent / "clip"))  # A JSON string is valid YAML.
            text = config.read_text(encoding="utf-8").replace("CLIP_FOLDER", clip_folder)
            link.with_suffix(".yaml").write_text(text, encoding="utf-8")
        if checkpoint.with_suffix(".extension").is_dir():
            self.link(checkpoint.with_suffix(".extension"), "extensions")
        return link.name

    def start(self) -> None:
        """Launch the host and wait until it is ready. After `stop`, this resumes with the same data folder."""
        if self._process is not None:
            raise WebUIError("The WebUI is already running.")
        command = [str(host_python(self.host_folder)), "launch.py", *COMMON_FLAGS, *FLAGS_BY_KIND[self.kind]]
        command += ["--port", str(self.port), "--data-dir", str(self.data_folder)]
        # Gradio serves a file only if its real path is allowed: the host's own JavaScript and linked extensions'.
        for folder in [self.host_folder, REPOSITORY, *self.data_folder.glob("extensions/*")]:
            command += ["--gradio-allowed-path", str(folder.resolve())]
        environment = {
            "OMP_NUM_THREADS": "1",
            **os.environ,
            **OFFLINE_ENVIRONMENT,
            "COMMANDLINE_ARGS": "",
            "PYTHONPATH": "",  # The extension must be importable the way it is for a user.
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # Compiling torch again at every start would double its time.
            "GRADIO_TEMP_DIR": str(self.data_folder / "gradio"),
            **self.environment,
        }
        with self.log_path.open("ab") as log:
            earlier_log_length = len(self.log())
            self._process = subprocess.Popen(
                command + self.flags,
                cwd=self.host_folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self.wait_for_start(earlier_log_length)

    def wait_for_start(self, earlier_log_length: int) -> None:
        # The port opens before extensions have added their routes; this line is printed after that.
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while "Startup time:" not in self.log()[earlier_log_length:] or not self._accepts_connections():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise WebUIError(f"The WebUI did not start. Its log ends:\n{self.log()[-4000:]}")
            time.sleep(0.2)

    def _accepts_connections(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        """End the process but keep the data folder."""
        if self._process is None:
            return
        self._process.terminate()
        try:
            self._process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None

    def close(self) -> None:
        self.stop()
        self.session.close()
        self._temporary_folder.cleanup()

    def log(self) -> str:
        """Everything the host has printed. It swallows exceptions in script callbacks, so they show only here."""
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """The response whatever its status, for tests that expect an error."""
        return self.session.request(method, self.url + path, **{"timeout": REQUEST_TIMEOUT_SECONDS, **options})

    def get(self, path: str, **query: Any) -> Any:
        return self._checked_json(self.request("GET", path, params=query))

    def post(self, path: str, payload: Any = None) -> Any:
        return self._checked_json(self.request("POST", path, json=payload))

    def _checked_json(self, response: requests.Response) -> Any:
        if not response.ok:
            raise WebUIError(
                f"HTTP {response.status_code} from {response.url}: {response.text[:1000]}\n"
                f"The log ends:\n{self.log()[-3000:]}",
                response,
            )
        return response.json()

    def txt2img(self, prompt: str, *, checkpoint: Path | None = None, **fields: Any) -> Generation:
        """`fields` are those of /sdapi/v1/txt2img. `checkpoint` picks an installed checkpoint for this job."""
        if fields.get("enable_hr") and self.kind in ("forge", "neo"):
            fields.setdefault("hr_additional_modules", ["Use same choices"])  # Without it they answer HTTP 500.
        return self._generate("/sdapi/v1/txt2img", checkpoint, {"prompt": prompt, **fields})

    def img2img(self, prompt: str, image: Image.Image, *, checkpoint: Path | None = None, **fields: Any) -> Generation:
        fields = {"prompt": prompt, "init_images": [encode_image(image)], **fields}
        return self._generate("/sdapi/v1/img2img", checkpoint, fields)

    def _generate(self, path: str, checkpoint: Path | None, fields: dict[str, Any]) -> Generation:
        payload = {**GENERATION_DEFAULTS, **fields}
        if checkpoint is not None:
            payload["override_settings"] = {
                "sd_model_checkpoint": checkpoint.name,
                **fields.get("override_settings", {}),
            }
        reply = self.post(path, payload)
        return Generation(
            [decode_image(image) for image in reply["images"] or []], json.loads(reply["info"])["infotexts"]
        )
