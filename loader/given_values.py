"""The values that `assets.yml` gives to job parameters."""

from typing import Annotated

from loader.models import Mark, Model
from loader.secrets import is_variable_name


class FromEnvironment(Model):
    """A value that is read when the run starts, and that Dagster does not store."""

    env: Annotated[str, Mark.VERBATIM]
    """The name of an environment variable."""

    def validate_definition(self) -> None:
        if not is_variable_name(self.env):
            raise self.error("'env' is not the name of an environment variable", "Write it like DB_PASSWORD.")
