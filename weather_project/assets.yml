sensors:
  # Rebuilds a year when its files change, and the built years' aggregates when the station list does.
  # The files that are there at its first start count as seen.
  main:
    running: $watch
    interval: 15s
    quiet: 30s
