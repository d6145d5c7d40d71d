jobs:
  main:
    description: Builds one year.
    parameters:
      - name: year
        type: int
        default: 2013
    # In any order: what each reads and writes decides.
    targets:
      - aggregates
      - measurements
      - stations
