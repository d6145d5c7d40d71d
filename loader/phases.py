"""The phases of a target's life."""

from loader.models import Choice


class Phase(Choice):
    VALIDATE = "validate"
    CREATE = "create"
    BUILD = "build"
    VERIFY = "verify"
    TRUNCATE = "truncate"
    DESTROY = "destroy"

    @property
    def removes(self) -> bool:
        return self in (Phase.TRUNCATE, Phase.DESTROY)

    @property
    def lifecycle(self) -> list["Phase"]:
        """What runs when this phase is asked for."""
        phases = list(Phase)
        return [self] if self.removes else phases[: phases.index(self) + 1]
