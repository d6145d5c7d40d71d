relations:
  measurements:
    kind: file
    description: One row per ISD record. Station and time do not identify a row.
    format: parquet
    location: $basedir/measurements
    partitions:
      - name: year
        type: int
    schema:
      kind: inline
      fields:
        - {name: usaf, nullable: false, description: Air Force station id. May hold a letter.}
        - {name: wban, nullable: false, description: Weather Bureau station id.}
        - {name: date, type: date, nullable: false}
        - {name: time, nullable: false, description: HHmm in UTC.}
        - {name: report_type}
        - {name: wind_direction, type: int, nullable: false, description: Degrees from north; 999 is missing.}
        - {name: wind_direction_qual, description: Quality code; 1 and 5 passed all of NOAA's checks.}
        - {name: wind_observation, description: "Type code, such as N (normal), C (calm) or V (variable)."}
        - {name: wind_speed, type: float, nullable: false, description: m/s; 999.9 is missing.}
        - {name: wind_speed_qual, description: Quality code.}
        - {name: air_temperature, type: float, nullable: false, description: °C; 999.9 is missing.}
        - {name: air_temperature_qual, description: Quality code.}

    columns:
      - name: time
        checks:
          - kind: expression
            expression: time RLIKE '^([01][0-9]|2[0-3])[0-5][0-9]$'
      # The bounds are those of the ISD format. A reading that NOAA has flagged may hold anything.
      - name: wind_direction
        checks:
          - {kind: range, lower: 0, upper: 360, filter: "wind_direction_qual IN ('1', '5') AND wind_direction != 999"}
      - name: wind_speed
        checks:
          - {kind: range, lower: 0, upper: 90, filter: "wind_speed_qual IN ('1', '5')"}
      - name: air_temperature
        checks:
          - {kind: range, lower: -93.2, upper: 61.8, filter: "air_temperature_qual IN ('1', '5')"}
    checks:
      - kind: expression
        name: in_its_year
        description: No file has been put into another year's folder.
        expression: year(date) = year
      - kind: expression
        name: whole_record
        description: No line ends before the last field that we use.
        expression: length(air_temperature_qual) = 1
