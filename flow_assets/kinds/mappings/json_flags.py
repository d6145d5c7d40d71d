"""The parser options of the mappings that parse JSON."""

from flow_assets.core.mapping import Mapping, MappingRef
from loader.models import Choice, yaml_key


class ParseMode(Choice):
    PERMISSIVE = "PERMISSIVE"
    DROPMALFORMED = "DROPMALFORMED"
    FAILFAST = "FAILFAST"


class JsonMapping(Mapping):
    input: MappingRef
    parse_mode: ParseMode = ParseMode.PERMISSIVE
    """With `FAILFAST`, malformed JSON fails the build."""
    corrupted_column: str = "_corrupt_record"
    """The name of the field in which Spark's parser puts a malformed text."""
    allow_single_quotes: bool = True
    """Accepts `'text'` as well as `"text"`."""
    allow_non_numeric_numbers: bool = True
    """Accepts `NaN` and `Infinity`."""
    allow_comments: bool = False
    """Accepts `//` and `/* */` comments."""
    allow_unquoted_field_names: bool = False
    """Accepts `{id: 1}`."""
    allow_numeric_leading_zeros: bool = False
    """Accepts `007`."""
    allow_backslash_escaping_any_character: bool = False
    """Accepts a backslash before any character."""
    allow_unquoted_control_chars: bool = False
    """Accepts raw tabs and line breaks inside strings."""

    def options(self, mode: ParseMode) -> dict[str, str]:
        """These flags as options for Spark's parser."""
        names = (name for name in JsonMapping.model_fields if name.startswith("allow_"))
        flags = {yaml_key(name): str(getattr(self, name)).lower() for name in names}
        return flags | {"mode": mode.value, "columnNameOfCorruptRecord": self.corrupted_column}
