"""Spells keys and values for the TOML files that commands write."""

import json
import re
from decimal import Decimal


def toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)


def toml_value(value: str | int | Decimal) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON leaves DEL as it is
    return f"{Decimal(value).normalize():f}"
