# The environment lies outside the checkout, so that everything runs from the built wheel.
# Root's is not in its home, which the unprivileged test user cannot read.
CACHE := $(if $(filter 0,$(shell id -u)),/var/cache,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
VENV ?= $(CACHE)/autoiso-dev/venv
export VENV

.PHONY: demo test bench lint install packages test-packages environment

demo: packages environment
	@tools/demo

test: test-packages lint
	@tools/programs
	tools/test $(ARGS)

bench: environment
	@tools/packages bench
	@tools/programs
	tools/unprivileged $(VENV)/bin/python3 -B bench/run.py $(ARGS)

lint: test-packages environment
	$(VENV)/bin/ruff check --no-cache .
	$(VENV)/bin/ruff format --no-cache --check .
	$(VENV)/bin/mypy --cache-dir $(VENV)/mypy-cache
	shellcheck bin/autoiso autoiso.tmux tmux/autoiso.tmux tools/* .ci/run shell/hook.bash
	zsh -n shell/hook.zsh
	fish -n shell/hook.fish

install: packages
	@tools/install

packages:
	@tools/packages run

test-packages:
	@tools/packages test

environment:
	@tools/environment
