PYTHON ?= python3
BIN := .venv/bin

# Chapters read committed records only: a missing one is an error, never a download or a long run.
FROZEN := RECSYS_FROZEN=1 PATH="$(CURDIR)/$(BIN):$$PATH"

.PHONY: book test browse lab bench

book: .venv/installed
	$(FROZEN) $(BIN)/python book/execute.py
	$(BIN)/jupyter-book build . --all -W --keep-going

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(FROZEN) $(BIN)/pytest -n 2 --dist loadfile tests --nbval notebooks/*.ipynb --nbval-current-env

# Needs Chromium or Chrome.
browse: book
	$(BIN)/pytest tests/slow/test_pages.py

lab: .venv/lab
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/index.ipynb --ServerApp.root_dir=. $(LAB)

.venv/lab: .venv/installed
	$(BIN)/pip install --quiet --editable ".[lab]"
	touch $@

# LOG=ratings.csv adds a log of your own to the timings.
bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/duels.py
	.venv-bench/bin/python benchmarks/interfaces.py $(LOG)

# The peers get an environment of their own, since LensKit holds pandas back.
.venv/installed: EXTRAS := book,test
.venv-bench/installed: EXTRAS := bench
.venv/installed .venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@
