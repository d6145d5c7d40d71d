mappings:
  measurements:
    kind: relation
    relation: measurements
    partitions:
      year: $year

  stations:
    kind: relation
    relation: stations

  measurements_located:
    kind: join
    mode: left
    inputs: [measurements, stations]
    columns: [usaf, wban]

  # Codes are compared as text, since some are letters.
  measurements_trusted:
    kind: extend
    input: measurements_located
    columns:
      accepted: split(replace('$quality_codes', ' '), ',')
      wind_direction: if(array_contains(accepted, wind_direction_qual), wind_direction, NULL)
      wind_speed: if(array_contains(accepted, wind_speed_qual), wind_speed, NULL)
      air_temperature: if(array_contains(accepted, air_temperature_qual), air_temperature, NULL)

  aggregates:
    kind: aggregate
    input: measurements_trusted
    dimensions: country
    aggregations:
      min_wind_speed: min(wind_speed)
      max_wind_speed: max(wind_speed)
      avg_wind_speed: avg(wind_speed)
      min_temperature: min(air_temperature)
      max_temperature: max(air_temperature)
      avg_temperature: avg(air_temperature)
