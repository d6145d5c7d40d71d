mappings:
  measurements_raw:
    kind: relation
    relation: measurements_raw
    partitions:
      year: $year

  measurements_extracted:
    kind: select
    input: measurements_raw
    columns:
      usaf: substr(raw_data, 5, 6)
      wban: substr(raw_data, 11, 5)
      date: to_date(substr(raw_data, 16, 8), 'yyyyMMdd')
      time: substr(raw_data, 24, 4)
      report_type: rtrim(substr(raw_data, 42, 5))
      wind_direction: cast(substr(raw_data, 61, 3) AS int)
      wind_direction_qual: substr(raw_data, 64, 1)
      wind_observation: substr(raw_data, 65, 1)
      wind_speed: cast(substr(raw_data, 66, 4) AS int) / 10
      wind_speed_qual: substr(raw_data, 70, 1)
      air_temperature: cast(substr(raw_data, 88, 5) AS int) / 10
      air_temperature_qual: substr(raw_data, 93, 1)
