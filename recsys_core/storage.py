"""The model file: safetensors, so that opening one never runs code."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes
from scipy.sparse import csr_array

from recsys_core.arrays import Doubles, State
from recsys_core.data.cells import Coding
from recsys_core.data.clock import Clock
from recsys_core.data.positives import matrix
from recsys_core.errors import InputError
from recsys_core.files import atomic

FORMAT = 3
STATE = "state."  # the prefix of the model's own arrays


@dataclass(frozen=True, eq=False)
class ModelFile:
    """What a file holds, for a rating model or a ranker."""

    model: str
    coding: Coding
    state: State
    pairs: dict[str, csr_array]
    """Sets of (user, item) pairs, by name."""
    about: dict[str, Any]
    """The settings, and anything else that JSON can hold."""
    times: Doubles | None = None
    """Of the pairs in `seen`, in their order."""
    format: int = FORMAT
    """That of the file which was read."""

    def write(self, path: str | Path) -> None:
        about = {
            "model": self.model,
            "users": self.coding.user_ids.tolist(),
            "items": self.coding.item_ids.tolist(),
            "clock": asdict(self.coding.clock),
            "id_types": [str(i.dtype) if is_numeric_dtype(i) else None for i in self.coding.labels],
        }
        text = json.dumps(self.about | about, default=lambda value: value.item())  # NumPy's numbers
        tensors: State = {"about": np.frombuffer(text.encode(), np.uint8)}
        for name, pairs in self.pairs.items():
            tensors[name] = np.ravel_multi_index(pairs.nonzero(), pairs.shape).astype(np.int64)
        tensors |= {} if self.times is None else {"times": self.times}
        tensors |= {STATE + name: np.asarray(part, order="C") for name, part in self.state.items()}
        header = {"recsys_core": json.dumps({"format": FORMAT, "digest": _digest(tensors)})}
        with atomic(Path(path).expanduser()) as scratch:
            scratch.write_bytes(to_bytes(tensors, header))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        tensors, version = _checked_tensors(Path(path).expanduser())
        times = tensors.pop("times", None)
        about = json.loads(tensors.pop("about").tobytes())
        clock = Clock(**about["clock"] | {"edges": tuple(about["clock"]["edges"])})
        ids = pd.Index(about["users"]), pd.Index(about["items"])
        users, items = map(_typed, ids, about.get("id_types", (None, None)), strict=True)
        coding = Coding(*ids, clock, (users, items))
        state, pairs = {}, {}
        for name, tensor in tensors.items():
            if name.startswith(STATE):
                state[name.removeprefix(STATE)] = tensor
            else:
                user, item = np.divmod(tensor, coding.shape[1])
                pairs[name] = matrix(user, item, coding.shape[:2])
        return cls(about["model"], coding, state, pairs, about, times, version)


def _typed(ids: pd.Index, kind: str | None) -> pd.Index:
    return ids if kind is None or "bool" in kind else pd.to_numeric(ids).astype(kind)


def _digest(tensors: State) -> str:
    digest = hashlib.sha256()
    for name, part in sorted(tensors.items()):
        digest.update(f"{name}{part.shape}{part.dtype}".encode())
        digest.update(part.ravel().view(np.uint8).data)
    return digest.hexdigest()


def _checked_tensors(path: Path) -> tuple[State, int]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["recsys_core"])
            if header["format"] > FORMAT:
                raise InputError(f"{path} has model format {header['format']}; upgrade to open it")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if _digest(tensors) == header["digest"]:
                return tensors, header["format"]
    except SafetensorError, KeyError, json.JSONDecodeError:
        pass
    raise InputError(f"{path} is not a saved model, or is damaged")
