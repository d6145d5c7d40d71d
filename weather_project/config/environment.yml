environment:
  # The input: <year>/ holds ISD files, and isd-history/ the station list.
  - srcdir=${project.basedir}/data/isd
  - basedir=${project.basedir}/data/output
  - station_list=$srcdir/isd-history
  # The quality codes that count, separated by commas. Most readings of US airports have 5.
  - quality_codes=1
  # Whether the sensor in assets.yml starts switched on.
  - watch=true
