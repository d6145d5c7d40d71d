load_from:
  - python_file:
      relative_path: weather_project/definitions.py
      location_name: weather
