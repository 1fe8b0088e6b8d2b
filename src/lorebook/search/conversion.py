"""Converting a model that has no ONNX weights, once. Afterwards it runs as any other, with no PyTorch."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lorebook.base.errors import Unavailable


def require_extra(model: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "onnx"))):
        raise Unavailable(
            f"{model} has no ONNX weights, so it has to be converted once. That needs PyTorch: install Lorebook with "
            "the extra, as in `pip install 'lorebook[convert]'`, and try again."
        )


def convert(folder: Path, weights: Path) -> None:
    """In a process of its own, which gives PyTorch's memory back and keeps its warnings off the screen."""
    try:
        weights.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=weights.parent) as scratch:
            command = [sys.executable, "-m", __name__, str(folder), made := os.path.join(scratch, weights.name)]
            environment = os.environ | {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}
            subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=True)
            os.replace(made, weights)
    except OSError as error:
        raise Unavailable(f"{weights} cannot be written: {error.strerror}. Make its folder writable.") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().rpartition("\n")[2][:300].rstrip(".")
        raise Unavailable(f"The model in {folder} could not be converted: {cause}. Choose another model.") from None


def _export(folder: str, weights: str) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModel

    # The faster kinds of attention cannot be traced for texts of any length.
    model = AutoModel.from_pretrained(folder, attn_implementation="eager", dtype=torch.float32).eval()

    class Tokens(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return self.model(input_ids=ids, attention_mask=mask)[0]

    names, whole = ["input_ids", "attention_mask"], f"{weights}.whole"
    # The example has padding, or the mask would be traced away.
    example = torch.full((2, 8), 5), torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
    axes = {name: {0: "texts", 1: "tokens"} for name in (*names, "output")}
    torch.onnx.export(
        Tokens().eval(), example, whole, input_names=names, output_names=["output"], dynamic_axes=axes, dynamo=False
    )
    quantize_dynamic(whole, weights, per_channel=True)


if __name__ == "__main__":
    _export(*sys.argv[1:])
