weather:
  target: local
  outputs:
    local:
      type: duckdb
      path: ":memory:"
      threads: 4
      config_options:
        autoinstall_known_extensions: false
