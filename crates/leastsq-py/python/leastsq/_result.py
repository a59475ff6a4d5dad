"""Results that print as tables and index as data."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


class Result(Mapping[str, Any]):
    """A mapping with the fields of the command line's JSON. It prints as text, and as HTML in a notebook."""

    def __init__(self, rendered: tuple[str, str, str]) -> None:
        self._data: dict[str, Any] = json.loads(rendered[0])
        self._text, self._html = rendered[1:]

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html
