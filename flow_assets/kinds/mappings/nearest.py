from __future__ import annotations

from functools import reduce
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Rest, Sources, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import named_column
from flow_assets.kinds.mappings.nearest_index import FOUND, SiteIndex
from flow_assets.kinds.mappings.sphere import EARTH_RADIUS_KM, POINT, STEPS_PER_KM, chord, once, with_arc, with_point
from loader.models import Choice, Model

_SITE, _STEPS = "_flow_assets_site", "_flow_assets_steps"


class NearestMode(Choice):
    LEFT = "left"
    INNER = "inner"


class Position(Model):
    latitude: str = "latitude"
    """The column with degrees north, from -90 to 90."""
    longitude: str = "longitude"
    """The column with degrees east, from -180 to 360."""


class NearestMapping(FilteredMapping):
    """Gives each left row the closest right row within a limit, and the great-circle distance to it.

    A position that is NULL, not a number or out of range matches nothing.

    ```yaml
    kind: nearest
    left: {kind: values, columns: {flight: string, lat: double, lon: double}, records: [[SK1, 60.0, 10.9]]}
    right:
      kind: values
      columns: {station: string, latitude: double, longitude: double}
      records: [[ENGM, 60.2, 11.1], [ENBR, 60.3, 5.2]]
    leftPosition: {latitude: lat, longitude: lon}
    maxDistanceKm: 50
    tieBreak: station
    ```

    Degrees may be numbers or text, and may lie in a struct, as in `at.lat`. The distance is measured on a sphere
    of radius 6371.0088 km, without altitude. A column name that the result would have twice is an error.

    ## Ties

    A left row never gets two matches, and the result does not depend on the order of the rows. The straight lines to
    the right rows are compared in whole micrometres. Among right rows at the same distance:

    1. The smallest value of the `tieBreak` columns wins, and NULL loses.
    2. Then the smaller latitude wins, and then the smaller longitude, counted from -180.
    3. Among rows at one place, the smallest values of the added columns win.

    ## Cost

    The answer is exact, and no step compares all pairs. Space is cut into cubes about as wide as the limit, and each
    cube lists the right rows that can be nearest to some point in it. A cube that lists more than 24 is cut into eight,
    down to about 6 metres. Each left row is measured only against the list of its cube, which is long only if many
    right positions lie within those few metres.

    Building the lists takes a few Spark jobs, however few left rows there are. Up to a million entries are broadcast,
    so that the left side is not shuffled.
    """

    kind: Literal["nearest"]
    left: MappingRef
    """The rows that look for a neighbour. All their columns stay."""
    right: MappingRef
    """The rows to choose from."""
    left_position: Position | None = None
    """By default, the columns `latitude` and `longitude`."""
    right_position: Position | None = None
    """The position columns of the right side, with the same default."""
    max_distance_km: float
    """A row at exactly this distance still matches. 20016 or more is the whole globe."""
    mode: NearestMode = NearestMode.LEFT
    """Whether a left row without a match is kept, with NULLs, or dropped."""
    tie_break: list[str] = []
    """Columns of the right side. Of rows at one distance the smallest wins, and NULL loses."""
    columns: list[str] = []
    """The columns of the right side to add. By default, all."""
    prefix: str = ""
    """A prefix for the name of each column from the right side."""
    distance_column: str = "distance_km"
    """The new column with the distance in kilometres."""

    def validate_definition(self) -> None:
        if not self.max_distance_km >= 0:
            raise self.error(f"'maxDistanceKm' is {self.max_distance_km:g}", "Give a distance of 0 or more.")

    def transform(self, execution: Execution) -> sql.DataFrame:
        left, right = execution.frame(self.left), execution.frame(self.right)
        right_rows = right.select(*(named_column(right, name) for name in self.columns)) if self.columns else right
        names = [self.prefix + name for name in right_rows.columns]
        self._refuse_clashes(left.columns, names)
        sites = self._sites(right, right_rows)
        if not execution.only_describes:
            sites = sites.localCheckpoint()
        index = SiteIndex.of(sites.select("point", "number"), self.max_distance_km, refine=not execution.only_describes)
        searched, site = index.search(_with_point(left, self.left_position)), F.col(_SITE)
        places = sites.select(F.struct("*").alias(_SITE))
        joined = searched.join(places, F.col(FOUND) == site["number"], self.mode.value)
        measured = with_arc(joined, _STEPS, chord(F.col(POINT), site["point"]))
        is_near = F.col(_STEPS) <= round(min(self.max_distance_km, 4 * EARTH_RADIUS_KM) * STEPS_PER_KM)
        if self.mode is NearestMode.INNER:
            measured = measured.where(is_near)
        else:
            measured = measured.withColumn(_SITE, F.when(is_near, site))
        added = (site["row"][f"c{number}"].alias(name) for number, name in enumerate(names))
        distance = F.when(is_near, F.col(_STEPS) / STEPS_PER_KM).alias(self.distance_column)
        return measured.select("*", *added, distance).drop(POINT, FOUND, _SITE, _STEPS)

    def _refuse_clashes(self, left: list[str], right: list[str]) -> None:
        taken = {name.lower() for name in left}
        for name in right:
            if name.lower() in taken:
                hint = "Leave it out of 'columns', or set a 'prefix' for the columns of the right side."
                raise self.error(f"the result would have two columns '{name}'", hint)
            taken.add(name.lower())
        if self.distance_column.lower() in taken:
            raise self.error(f"there is a column '{self.distance_column}' already", "Set another 'distanceColumn'.")

    def _sites(self, right: sql.DataFrame, right_rows: sql.DataFrame) -> sql.DataFrame:
        """Each `point` of the right side once, with the `row` that wins there. The lower `number` wins a tie."""
        values = [named_column(right, name) for name in self.columns or right.columns]
        ties = [named_column(right, name) for name in self.tie_break]
        rank = [
            part
            for tie, (_, ddl) in zip(ties, right.select(*ties).dtypes, strict=True)
            for part in (tie.isNull(), _sortable(tie, ddl))
        ]
        keys = {f"rank{number}": part for number, part in enumerate(rank)}
        # Spark would note an equality for each subset of the row's fields, as they are also sort keys.
        row = once(_numbered(values))
        rows = _with_point(right, self.right_position).select(
            F.col(POINT).alias("point"), row.alias("row"), *(part.alias(name) for name, part in keys.items())
        )
        # The row's values break any tie that `tieBreak` leaves, so the order of the rows never matters.
        by_value = (_sortable(F.col(f"row.c{number}"), ddl) for number, (_, ddl) in enumerate(right_rows.dtypes))
        position = "point.lat", "point.lon"
        place = F.row_number().over(sql.Window.partitionBy(*position).orderBy(*keys, *by_value))
        # Without any partition, PySpark would warn. Only the distinct places are sorted in one task.
        in_all = sql.Window.partitionBy(F.lit(0)).orderBy(*keys, *position)
        winners = rows.where(F.col("point").isNotNull()).withColumn("place", place).where("place = 1")
        return winners.select("point", "row", F.row_number().over(in_all).alias("number"))

    def lineage(self, tracer: Tracer) -> Columns:
        left, right = tracer.columns(self.left), tracer.columns(self.right)
        sources = _sources_of(left, self.left_position) | _sources_of(right, self.right_position)
        chosen = Columns.of(_traced(right, name) for name in self.columns) if self.columns else right
        added = Columns(
            tuple(column.named(self.prefix + column.name) for column in chosen.visible),
            tuple(map(self._prefixed, chosen.rest)),
        )
        return left + added + Columns.of([Traced(self.distance_column, sources)])

    def _prefixed(self, rest: Rest) -> Rest:
        prefix = self.prefix.lower()
        return Rest(lambda name: rest.sources_of(name[len(prefix) :]) if name.lower().startswith(prefix) else Sources())


def _names(position: Position | None) -> tuple[str, str]:
    position = position or Position()
    return position.latitude, position.longitude


def _with_point(frame: sql.DataFrame, position: Position | None) -> sql.DataFrame:
    return with_point(frame, *(named_column(frame, name) for name in _names(position)))


def _numbered(values: list[sql.Column]) -> sql.Column:
    return F.struct(*(value.alias(f"c{number}") for number, value in enumerate(values)))


def _sortable(value: sql.Column, ddl: str) -> sql.Column:
    """Make a value sortable by its text. JSON alone would cut times, and a cast alone confuses NULLs."""
    if "map<" in ddl or "variant" in ddl or ddl == "interval":
        return F.struct(value.cast("string").alias("text"), F.to_json(F.struct(value.alias("value"))).alias("json"))
    return value


def _traced(columns: Columns, name: str) -> Traced:
    first, *members = [name] if columns.has(name) else name.split(".")
    return reduce(Traced.member, members, columns.get(first).named(first))


def _sources_of(columns: Columns, position: Position | None) -> Sources:
    latitude, longitude = (_traced(columns, name) for name in _names(position))
    return latitude.sources | longitude.sources
