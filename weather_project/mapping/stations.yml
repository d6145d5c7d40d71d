mappings:
  stations_raw:
    kind: relation
    relation: stations_raw
