PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo ui test lint install constraints

demo: $(INSTALLED)
	$(BIN)/flow-assets demo weather_project

ui: $(INSTALLED)
	$(BIN)/flow-assets -f weather_project ui

test: $(INSTALLED)
	$(BIN)/pytest $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pins what .venv holds. To upgrade a package, install its new version there first.
constraints:
	$(BIN)/pip list --format=freeze --exclude flow-assets --exclude pip --exclude setuptools > constraints.txt
