relations:
  measurements_raw:
    kind: file
    description: ISD records, one fixed-width line each.
    format: text
    location: $srcdir
    pattern: $year
    partitions:
      - name: year
        type: int
    schema:
      kind: inline
      fields:
        - name: raw_data

  stations_raw:
    kind: file
    description: NOAA's list of stations.
    format: csv
    location: $station_list
    options:
      header: true
      escape: '"'
      dateFormat: yyyyMMdd
    schema:
      kind: avro
      file: ${project.basedir}/schema/stations.avsc
