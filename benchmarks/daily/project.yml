name: daily
description: Three small targets for each day. rivals/daily_script.py writes the same rows.
modules: [model.yml]
