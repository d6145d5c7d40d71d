tests:
  join:
    description: Measurements find their station by both ids, and none is lost or doubled.
    environment:
      - year=2013
    overrideMappings:
      stations:
        kind: mock
        records:
          - {usaf: "010010", wban: "99999", country: "NO"}
          - {usaf: "999999", wban: "00001", country: US}
          - {usaf: "999999", wban: "00002", country: CA}
          - {usaf: "030050", wban: "99999", country: UK}
      measurements:
        kind: values
        columns:
          usaf: string
          wban: string
          wind_direction: int
          wind_direction_qual: string
          wind_speed: float
          wind_speed_qual: string
          air_temperature: float
          air_temperature_qual: string
        records:
          - ["010010", "99999", 270, 1, 6.0, 1, -3.5, 1]
          - ["010010", "99999", 999, 9, 999.9, 9, -1.5, 1]
          - ["999999", "00001", 90, 1, 2.0, 1, 20.0, 1]
          - ["999999", "00002", 180, 1, 4.0, 1, 55.0, 3]
          - ["123456", "99999", 10, 1, 8.0, 1, 5.0, 1]
    assertions:
      every_measurement_once:
        kind: sql
        query: SELECT usaf, wban, country FROM measurements_located
        expected:
          - ["010010", "99999", "NO"]
          - ["010010", "99999", "NO"]
          - ["999999", "00001", US]
          - ["999999", "00002", CA]
          - ["123456", "99999", null]
      only_trusted_readings_count:
        kind: sql
        query: SELECT country, max_wind_speed, avg_temperature FROM aggregates
        expected:
          - ["NO", 6.0, -2.5]
          - [US, 2.0, 20.0]
          - [CA, 4.0, null]
          - [null, 8.0, 5.0]
      one_row_per_country:
        kind: uniqueKey
        mapping: aggregates
        key: country
