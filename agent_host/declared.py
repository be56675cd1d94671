"""What the employee has declared on its computer. A move carries this folder to the next one."""

from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from core.durable import write_durably

FOLDER = "declared"

ModelT = TypeVar("ModelT", bound=BaseModel)


class Declared(Generic[ModelT]):
    """Read afresh and checked at each use, since the file may have come from another computer."""

    def __init__(self, state_dir: Path, name: str, model: type[ModelT]) -> None:
        self._path = state_dir / FOLDER / f"{name}.json"
        self._model = model

    def load(self) -> ModelT:
        return self._model.model_validate_json(
            self._path.read_bytes() if self._path.exists() else "{}"
        )

    def save(self, declarations: ModelT) -> None:
        self._path.parent.mkdir(exist_ok=True)
        write_durably(self._path, declarations.model_dump_json())
