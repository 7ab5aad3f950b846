"""`config` in a template."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlpipe.spec.errors import SqlpipeError


class Config:
    """Calling it sets a node's config while the project is read, through `configure`; later that does nothing."""

    def __init__(self, values: Mapping[str, Any], configure: Callable[[Mapping[str, Any]], None] | None = None) -> None:
        self._values, self._configure = dict(values), configure

    def __call__(self, /, *tables: Mapping[str, Any], **settings: Any) -> str:
        if self._configure:
            for table in (*tables, settings):
                self._values |= table
                self._configure(table)
        return ""

    def set(self, name: str, value: Any) -> str:
        self._values[name] = value
        return self({name: value})

    def _find(self, values: Mapping[str, Any], name: str, default: Any) -> Any:
        found = default if values.get(name) is None else values[name]
        # Until the node is read its config is not known, and dbt gives empty text.
        return "" if found is None and self._configure else found

    def _required(self, values: Mapping[str, Any], name: str) -> Any:
        if (found := self._find(values, name, None)) is None:
            raise SqlpipeError(f"the config '{name}' is required", hint=f"Add {name}=... to config().")
        return found

    def get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return self._find(self._values, name, default)

    def require(self, name: str, validator: Any = None) -> Any:
        return self._required(self._values, name)

    def meta_get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return self._find(self.get("meta") or {}, name, default)

    def meta_require(self, name: str, validator: Any = None) -> Any:
        return self._required(self.get("meta") or {}, name)

    def persist_relation_docs(self) -> bool:
        return bool((self.get("persist_docs") or {}).get("relation"))

    def persist_column_docs(self) -> bool:
        return bool((self.get("persist_docs") or {}).get("columns"))
