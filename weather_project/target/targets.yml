targets:
  measurements:
    kind: relation
    mapping: measurements_extracted
    relation: measurements
    partition:
      year: $year

  stations:
    kind: relation
    mapping: stations_raw
    relation: stations

  aggregates:
    kind: relation
    mapping: aggregates
    relation: aggregates
    partition:
      year: $year
