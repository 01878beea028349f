"""A checkpoint of CLAM-SB or CLAM-MB. Its tensors enter the bundle as safetensors, and its pickle does not."""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

from device.bundle import Weights
from device.errors import InputError
from device.schema import LocalPath
from device.scorer import ClamHead, Head
from validation.bundling.forms.base import HeadForm, read_file
from validation.wording import listed

if TYPE_CHECKING:
    from torch import Tensor

_LAYERS = {
    "hidden": r"attention_net\.0",
    "tanh": r"attention_net\.[23]\.attention_a\.0",
    "gate": r"attention_net\.[23]\.attention_b\.0",
    "attention": r"attention_net\.[23]\.attention_c",
    "classifier": r"classifiers(\.\d+)?",
}
_ONLY_FOR_TRAINING = ("instance_classifiers.", "instance_loss_fn.")


class ClamForm(HeadForm):
    clam: LocalPath
    """The state dict that CLAM saves, such as s_0_checkpoint.pt, or the same in safetensors."""

    def head(self, weights: Weights) -> tuple[Path, Head, int | None]:
        import torch

        left, state = self._tensors(), {}
        if prefix := next((key.split("attention_net")[0] for key in left if "attention_net" in key), ""):
            raise InputError(f'{self.clam}: its names start with "{prefix}". Save it again without that.')
        for name, pattern in _LAYERS.items():
            for part in ("weight", "bias"):
                # With a branch for each class, each has a classifier of its own. Here they become the rows of one.
                keys = sorted((key for key in left if re.fullmatch(rf"{pattern}\.{part}", key)), key=_by_number)
                if not keys:
                    raise self._unfit(f"it lacks the {part} of the {name} layer")
                state[f"{name}.{part}"] = torch.cat([left.pop(key).float() for key in keys])
        if left:
            raise self._unfit(f"it also has {listed(left, 3)}")
        return self.clam, ClamHead(weights=weights.add(state)), state["hidden.weight"].shape[-1]

    def _tensors(self) -> dict[str, "Tensor"]:
        import safetensors.torch
        import torch

        content = read_file(self.clam)
        try:
            if self.clam.suffix == ".safetensors":
                state = safetensors.torch.load(content)
            else:
                state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except Exception:  # the unpickler raises whatever the bytes lead it to
            state = None
        if not isinstance(state, dict) or not all(isinstance(tensor, torch.Tensor) for tensor in state.values()):
            raise InputError(
                f"{self.clam} is not a plain state dict, and anything more could run code. "
                "Save one with torch.save(model.state_dict(), ...)."
            )
        named = {re.sub(r"\bmodule\.", "", str(key)): tensor for key, tensor in state.items()}
        return {key: tensor for key, tensor in named.items() if not key.startswith(_ONLY_FOR_TRAINING)}

    def _unfit(self, cause: str) -> InputError:
        return InputError(f"{self.clam} is not a gated CLAM-SB or CLAM-MB: {cause}. Export any other head to ONNX.")


def _by_number(key: str) -> tuple[int, str]:
    return len(key), key
