name: weather
version: "1.0"
description: Wind and temperature by year and country, from NOAA's Integrated Surface Database (ISD).

modules:
  - config
  - model
  - mapping
  - target
  - job
  - test
