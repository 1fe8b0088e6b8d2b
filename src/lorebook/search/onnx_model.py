"""Transformer models in ONNX form, from a folder or from the Hugging Face hub."""

import json
import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from lorebook.base import system
from lorebook.base.errors import Unavailable
from lorebook.search import conversion

_WEIGHTS = (
    *("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx"),
    *("model_quantized.onnx", "model.onnx"),
)
_UNCONVERTED = "model.safetensors"
_TOKENIZER = "tokenizer.json"
# Enough work to amortise a call, and little enough to stay in the processor's cache.
_TOKENS_PER_BATCH = 256
MOST_THREADS = 4
_QUICK_LOAD = 0.15
"""Processor seconds. A prompt can wait that long for its recall."""


def locate(model: str, *, download: bool, extras: Sequence[str] = ()) -> tuple[Path, Path]:
    """A model's folder and its weights. Only with `download` is the network touched."""
    if find_spec("onnxruntime") is None:
        raise Unavailable(
            "Local models need ONNX Runtime, which is not installed; on an Intel Mac it exists only up to Python 3.13. "
            "Install `onnxruntime` in a Python that has it, or choose a service with `lorebook semantic configure`."
        )
    folder = Path(model).expanduser()
    if not folder.is_absolute():
        folder = _cached(model) or (_download(model, extras) if download else None) or Path()
        if not folder.is_absolute():
            raise Unavailable(f"The model {model} has not been downloaded yet. Run `lorebook index`.")
    if download and _weights_in(folder) is None and (folder / _TOKENIZER).is_file():
        is_hubs = not Path(model).expanduser().is_absolute()
        if is_hubs or (folder / _UNCONVERTED).is_file():
            conversion.require_extra(model)
            if is_hubs:
                _download(model, ("config.json", _UNCONVERTED))
            conversion.convert(folder, folder / _WEIGHTS[0])
    if (weights := _weights_in(folder)) is None:
        raise Unavailable(f"{folder} needs {_TOKENIZER} and one of: {', '.join(_WEIGHTS)}. Check the folder.")
    return folder, weights


class Model:
    """Loads on first use, which takes about half a second with its libraries."""

    def __init__(self, folder: Path, weights: Path, longest: int, most_threads: int = MOST_THREADS) -> None:
        self._folder = folder
        self._weights = weights
        self._longest = longest
        self._most_threads = most_threads
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None
        self._loads_quickly = False
        _models.add(self)

    @property
    def is_quick(self) -> bool:
        """Whether it is loaded, or is known to load in a moment."""
        return self._loaded is not None or self._loads_quickly

    @property
    def is_loaded(self) -> bool:
        return self._loaded is not None

    def unload(self) -> None:
        """A call that is running keeps the model until it ends."""
        self._loaded = None

    def settings(self, name: str) -> dict[str, Any]:
        """One of the model's optional JSON files."""
        with suppress(OSError, ValueError):
            return dict(json.loads((self._folder / name).read_bytes()))
        return {}

    def run(self, inputs: Sequence[str | tuple[str, str]]) -> Iterator[tuple[list[int], Any, NDArray[np.int64]]]:
        """For each batch of inputs of like length: their places, the model's first output, and the mask."""
        encode, session = self._load()
        encodings = encode(inputs)
        waiting = sorted(range(len(inputs)), key=lambda place: -len(encodings[place]))
        names = [given.name for given in session.get_inputs()]
        while waiting:
            width = max(1, len(encodings[waiting[0]]))
            count = max(1, _TOKENS_PER_BATCH // width)
            batch, waiting = waiting[:count], waiting[count:]
            ids, types, mask = np.zeros((3, len(batch), width), np.int64)
            for row, encoding in enumerate(encodings[place] for place in batch):
                length = len(encoding)
                ids[row, :length] = encoding.ids
                types[row, :length] = encoding.type_ids
                mask[row, :length] = 1
            feed = {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}
            try:
                output = session.run(None, {name: feed[name] for name in names})[0]
            except Exception as error:  # ONNX Runtime's errors have no common base.
                raise Unavailable(f"{self._weights} cannot be run on text: {error}. Choose another model.") from error
            yield batch, output, mask

    def _load(self) -> tuple[Any, Any]:
        with self._loading:
            if (loaded := self._loaded) is None:
                # The import itself stores a device id and starts an uploader, before any call could forbid that.
                os.environ["ORT_DISABLE_TELEMETRY"] = "1"
                import onnxruntime

                onnxruntime.disable_telemetry_events()
                options = onnxruntime.SessionOptions()
                # This runs beside the user's own work, and more threads cost more processor time per text.
                options.intra_op_num_threads = max(1, min(self._most_threads, (os.cpu_count() or 1) // 2))
                options.add_session_config_entry("session.intra_op.allow_spinning", "0")
                options.log_severity_level = 4
                started = time.thread_time()
                try:
                    session = onnxruntime.InferenceSession(self._weights, options, ["CPUExecutionProvider"])
                    loaded = self._loaded = _encoder(self._folder / _TOKENIZER, self._longest), session
                    self._loads_quickly = time.thread_time() - started < _QUICK_LOAD
                except Exception as error:
                    problem = f"The model in {self._folder} cannot be loaded: {error}."
                    raise Unavailable(f"{problem} Delete it and fetch it again.") from error
            return loaded


_models: WeakSet[Model] = WeakSet()


def unload_all() -> None:
    """Give the memory of this process's models back to the system. Each loads again at its next use."""
    if loaded := [model for model in _models if model.is_loaded]:
        for model in loaded:
            model.unload()
        system.release_free_memory()


def _encoder(file: Path, longest: int) -> Any:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(file))
    if tokenizers.__version__.startswith("0."):
        # transformers, which the `convert` extra brings, holds tokenizers back at the older interface.
        tokenizer.no_padding()
        tokenizer.enable_truncation(longest)
        return tokenizer.encode_batch
    return partial(tokenizer.compile().encode_batch, padding=None, truncation=tokenizers.Truncation(max_length=longest))


def _weights_in(folder: Path) -> Path | None:
    found = (folder / name for name in _WEIGHTS if (folder / name).is_file())
    return next(found, None) if (folder / _TOKENIZER).is_file() else None


def _cached(model: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        tokenizer = try_to_load_from_cache(model, _TOKENIZER)
    except ValueError:
        raise Unavailable(f"{model!r} is not a model's id. Write OWNER/NAME, or the full path of a folder.") from None
    return Path(tokenizer).parent if isinstance(tokenizer, str) and _weights_in(Path(tokenizer).parent) else None


def _download(model: str, extras: Sequence[str]) -> Path:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # Otherwise the hub is told which agent is running, and is sent reports on the transfer.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # Windows allows symbolic links only in developer mode, and the hub's client would warn of that.
    constants.HF_HUB_DISABLE_SYMLINKS |= system.IS_WINDOWS
    constants.HF_HUB_DISABLE_SYMLINKS_WARNING = True
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with disable_progress_bars():
            folder = Path(hf_hub_download(model, _TOKENIZER)).parent
            # The weights come last: their presence is what says that a download is complete.
            for name in (*extras, *_WEIGHTS):
                try:
                    hf_hub_download(model, name)
                except EntryNotFoundError as error:
                    # This also stands for a lost connection, after which the file would be missing for good. A
                    # mirror's 404 lacks the hub's own header, and is known only from the error's cause.
                    responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
                    if not any(response is not None and response.status_code == 404 for response in responses):
                        raise
                if _weights_in(folder):
                    break
    except Exception as error:  # The hub's client lets the errors of its HTTP library through.
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        problem = f"The model {model} could not be downloaded: {reason}."
        raise Unavailable(f"{problem} Try again when you are online.") from error
    return folder
