relations:
  aggregates:
    kind: file
    description: Wind speed (m/s) and temperature (°C) by country. Stations of no known country fall under NULL.
    format: parquet
    location: $basedir/aggregates
    partitions:
      - name: year
        type: int
    schema:
      kind: mapping
      mapping: aggregates

    checks:
      - kind: primaryKey
        name: one_row_per_country
        columns: country
      - kind: expression
        name: plausible_wind
        description: No marker for a missing value has got into the figures.
        filter: max_wind_speed IS NOT NULL
        expression: min_wind_speed >= 0 AND max_wind_speed <= 90
      - kind: expression
        name: plausible_temperature
        description: No marker for a missing value has got into the figures.
        filter: max_temperature IS NOT NULL
        expression: min_temperature >= -94 AND max_temperature <= 62
      - kind: sql
        name: not_empty
        query: SELECT count(*) > 0 AS success, count(*) AS countries FROM __this__
