"""The kinds of the YAML for BigQuery."""
