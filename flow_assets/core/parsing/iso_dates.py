"""Lets ISO dates be read beside those in a declared pattern."""

from __future__ import annotations

import re

from flow_assets.core.parsing.format_options import FormatOptions

_ISO = {"dateFormat": "yyyy-MM-dd", "timestampFormat": "yyyy-MM-dd[['T'][ ]HH:mm[:ss][.SSSSSS][XXX]]"}
_STARTS_LIKE_ISO = re.compile(r"(?:^|\[)(?:y|yyy+|u+)'?-'?(?:MM?|dd?|LL?)(?![ML])")


def patterns_with_iso(declared: FormatOptions) -> dict[str, str]:
    """Return, by option, each date pattern extended to ISO where that is unambiguous. They also match empty text."""
    patterns = {option: pattern for option in _ISO if (pattern := declared.option(option))}
    return {
        option: f"[{_ISO[option]}][{pattern}]"
        for option, pattern in patterns.items()
        if not _STARTS_LIKE_ISO.search(pattern)
    }
