# The weather job with all its checks. They are one test for each table, which is quicker than a test for each check.
name: weather
profile: weather

flags:
  send_anonymous_usage_stats: false

models:
  weather:
    +materialized: external
