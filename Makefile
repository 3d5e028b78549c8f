# make book [PROFILE=smoke]   execute the notebooks and build the site in _build/html
# make pdf                    the same, and then print it as _build/book.pdf
# make test                   the package, every notebook, and the site in a browser
# make check                  lint, and the quick tests: no notebook, browser, download or sweep
# make lint                   ruff and mypy; tsc and Biome on the pages' code
# make gpu-check              on CUDA: its tests, the benchmark and every notebook. It resumes.
PYTHON ?= python3
PROFILE ?= laptop
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/.ready
# Three workers for two cores, since many tests wait on a browser or a kernel.
PYTEST := $(BIN)/python -m pytest -q -rs -n 3 --dist=loadfile --no-loadscope-reorder
# Containers often set this, and each of hundreds of Pythons would then compile xfkit anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: book pdf test check gpu-check lint setup browser

book: $(READY)
	$(BIN)/python scripts/build_book.py --profile $(PROFILE)

pdf: book browser
	$(BIN)/python scripts/build_pdf.py

test: $(READY) browser
	$(PYTEST)

check: lint
	$(PYTEST) -m "not (notebook or browser or download or slow)"

gpu-check: $(READY)
	$(BIN)/python scripts/check_notebooks.py --gpu $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python scripts/build_live.py --lint

setup: $(READY)

browser: $(READY)
	sh scripts/install_browser.sh $(BIN)/python

$(READY): requirements.txt pyproject.toml
	$(PYTHON) scripts/install.py
	touch $@
