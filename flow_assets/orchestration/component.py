"""A project as a Dagster Component, for `defs.yaml`."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from flow_assets.orchestration.definitions import load_definitions

Scalar = str | bool | int | float


class FlowAssetsComponent(dg.Component, dg.Model, dg.Resolvable):
    """A Flowman project's targets as assets, and its jobs as Dagster jobs.

    ```yaml
    type: flow_assets.FlowAssetsComponent
    attributes:
      project: ../../weather_project
      spark: pyspark
    ```
    """

    project: str = Field(description="The folder that holds project.yml, or that file, from the folder of defs.yaml.")
    environment: dict[str, Scalar] = Field({}, description="Variables, as -D sets them.")
    profiles: list[str] = Field([], description="Profiles to activate, as -P does.")
    config: dict[str, Scalar] = Field({}, description="Settings, as --conf sets them.")
    lenient: bool = Field(False, description="As --lenient.")
    spark: str | None = Field(None, description="The key of the deployment's Spark resource, to use in place of ours.")
    s3: str | None = Field(None, description="The key of the deployment's S3 resource, to use in place of ours.")
    sources: dict[str, str] = Field({}, description="For an external asset, the key of the asset that writes it.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return load_definitions(
            context.path / Path(self.project).expanduser(),
            environment=self.environment,
            profiles=self.profiles,
            config=self.config,
            lenient=self.lenient,
            spark=self.spark,
            s3=self.s3,
            sources=self.sources,
        )
