# flow-assets -D jdbc_url=jdbc:postgresql://localhost/weather -D jdbc_username=me job build export year=2014
environment:
  # While it is blank, this job is left out of Dagster.
  - jdbc_url=
  - jdbc_username=
  - jdbc_password=$System.getenv('JDBC_PASSWORD')

connections:
  warehouse:
    url: $jdbc_url
    username: $jdbc_username
    password: $jdbc_password

relations:
  aggregates_table:
    kind: jdbcTable
    description: Wind speed (m/s) and temperature (°C) by year and country.
    connection: warehouse
    table: aggregates
    partitions:
      - name: year
        type: int
    schema:
      fields:
        - {name: country, type: string, description: NULL for stations of no known country.}
        - {name: min_wind_speed, type: float}
        - {name: max_wind_speed, type: float}
        - {name: avg_wind_speed, type: double}
        - {name: min_temperature, type: float}
        - {name: max_temperature, type: float}
        - {name: avg_temperature, type: double}
    indexes:
      - {name: aggregates_by_year, columns: [year, country], unique: true}

mappings:
  aggregates_of_year:
    kind: relation
    relation: aggregates
    partitions:
      year: $year

targets:
  export:
    kind: relation
    mapping: aggregates_of_year
    relation: aggregates_table
    partition:
      year: $year

jobs:
  export:
    description: Writes one year of the aggregates, which the job main has built, to a database.
    parameters:
      - name: year
        type: int
        default: 2013
    targets:
      - export
