BIN := .venv/bin
# uv finds or downloads the interpreter that .python-version names. Any Python 3 can install uv.
UV := .uv/bin/uv
# mypy and import-linter do not follow setuptools' package-dir, so they check a copy that is laid out as installed.
INSTALLED_TREE := build/installed

.PHONY: demo test test-quick lint types model benchmarks

demo: .venv/has-core
	$(BIN)/rigstate demo

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile

test-quick: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile -m "not slow"

lint: types node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	npx eslint .

types: .venv/has-lint
	rm -rf $(INSTALLED_TREE)/rigstate && mkdir -p $(INSTALLED_TREE)
	cp -Rp rigstate $(INSTALLED_TREE) && cp -Rp filters learners monitor replay $(INSTALLED_TREE)/rigstate
	cd $(INSTALLED_TREE) && $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml
	cd $(INSTALLED_TREE) && $(CURDIR)/$(BIN)/lint-imports --config $(CURDIR)/pyproject.toml

model: .venv/has-core
	$(BIN)/python -m rigstate.workflows.default_model

benchmarks: .venv/has-peers
	$(BIN)/python -m benchmarks

node_modules/.installed: package.json
	npm install --silent
	touch $@

$(UV):
	python3 -m venv .uv && .uv/bin/python -m pip install --quiet uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/has-core: pyproject.toml .venv/pyvenv.cfg
	$(UV) pip install --quiet --compile-bytecode --python .venv --editable .
	touch $@

.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	$(UV) pip install --quiet --compile-bytecode --python .venv --editable '.[$*]'
	touch $@
