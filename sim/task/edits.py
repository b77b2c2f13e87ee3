"""Changing single values in a task's text. Its comments and layout stay as they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import Table

Keys = tuple[str | int, ...]  # that lead from the top of the file to a value


def edited(text: str, changes: Mapping[Keys, Any]) -> str:
    """A key that is missing is added. Keys that lead through a list must be there."""
    for keys, value in changes.items():
        # Afresh each time: tomlkit loses track of dotted keys that it has added.
        document = tomlkit.parse(text)
        table: Any = document
        key, *inner = keys
        while inner and (isinstance(key, int) or key in table):
            table, (key, *inner) = table[key], inner
        if inner and table is document:
            table[key] = tomlkit.table()
            table, (key, *inner) = table[key], inner
        _put(table, [key, *inner], value)
        text = tomlkit.dumps(document)
    return text


def toml_text(value: Any) -> str:
    """On one line."""
    if isinstance(value, Mapping):
        pairs = (
            f"{tomlkit.key(key).as_string()} = {toml_text(item)}" for key, item in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_text, value))}]"
    return tomlkit.item(value).as_string()


def _put(table: Any, keys: Sequence[str | int], value: Any) -> None:
    if isinstance(keys[0], int) or keys[0] in table:
        _replace(table, keys[0], value)
    else:
        _add(table, keys, value)


def _replace(table: Any, key: str | int, value: Any) -> None:
    old = table[key]
    if not isinstance(old, Table) or old.is_super_table():
        table[key] = tomlkit.value(toml_text(value))
        return
    # It has a heading of its own, which stays. Only a spread can give way to a number.
    value = value if isinstance(value, Mapping) else {"each": [value]}
    for inner, item in value.items():
        _put(old, [inner], item)
    for inner in old.keys() - value.keys():
        del old[inner]


def _add(table: Any, keys: Sequence[Any], value: Any) -> None:
    if not isinstance(table, Table) or table.is_super_table():
        for key in reversed(keys[1:]):
            value = {key: value}
        table[keys[0]] = tomlkit.value(toml_text(value))
        return
    # The blank lines and comments at a table's end introduce the next.
    body, tail = table.value.body, []
    while body and body[-1][0] is None:
        tail.insert(0, body.pop())
    table[tomlkit.key(keys) if len(keys) > 1 else keys[0]] = tomlkit.value(toml_text(value))
    body.extend(tail)
