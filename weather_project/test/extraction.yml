tests:
  extraction:
    description: Each field is cut from its place in an ISD record, and survives being written.
    environment:
      - year=2013
    overrideRelations:
      measurements_raw:
        kind: mock
        records:
          # A frosty day; a calm at a station with a letter in its id; a daily summary without readings.
          - ["0000010010999992013010100004+48200+011300FM-12+050099999V0202701N0062199999999999999999-00351+99999999999", 2013]
          - ["0000A00024538482013071514534+48200+011300FM-15+050099999V0209999C0000599999999999999999+0312A+99999999999", 2013]
          - ["0000725300948462013123123594+48200+011300SOD  +050099999V020999999999999999999999999999+99999+99999999999", 2013]
    targets: measurements
    assertions:
      station_and_time:
        kind: sql
        query: SELECT usaf, wban, date, time, report_type FROM measurements
        expected:
          - ["010010", "99999", 2013-01-01, "0000", FM-12]
          - [A00024, "53848", 2013-07-15, "1453", FM-15]
          - ["725300", "94846", 2013-12-31, "2359", SOD]
      wind:
        kind: sql
        query: SELECT wind_direction, wind_direction_qual, wind_observation, wind_speed, wind_speed_qual FROM measurements
        expected:
          - [270, 1, N, 6.2, 1]
          - [999, 9, C, 0.0, 5]
          - [999, 9, 9, 999.9, 9]
      temperature:
        kind: sql
        query: SELECT air_temperature, air_temperature_qual FROM measurements
        expected:
          - [-3.5, 1]
          - [31.2, A]
          - [999.9, 9]
      types:
        kind: columns
        mapping: measurements_extracted
        expected:
          - usaf IS OF TYPE string
          - date IS OF TYPE date
          - raw_data IS ABSENT
