"""The example project: NOAA weather records, aggregated by year and country."""
