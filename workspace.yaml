load_from:
  - python_module:
      module_name: weather_project.definitions
      location_name: weather
