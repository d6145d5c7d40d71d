relations:
  stations:
    kind: file
    description: One row per station.
    format: parquet
    location: $basedir/stations
    schema:
      kind: avro
      file: ${project.basedir}/schema/stations.avsc

    columns:
      - name: usaf
        checks:
          - {kind: length, length: 6}
      - name: wban
        checks:
          - {kind: length, length: 5}
      - name: country
        checks:
          - {kind: length, length: 2}
      - name: latitude
        checks:
          - {kind: range, lower: -90, upper: 90}
      - name: longitude
        checks:
          - {kind: range, lower: -180, upper: 180}
    checks:
      - kind: primaryKey
        name: station_key
        description: A repeated station would count its measurements twice in the join.
        columns: [usaf, wban]
