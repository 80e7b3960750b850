# The environment lies outside the checkout, so that everything runs from the built wheel.
# Root's is not in its home, which the unprivileged test user cannot read.
IS_ROOT := $(filter 0,$(shell id -u))
CACHE := $(if $(IS_ROOT),/var/cache,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
VENV ?= $(CACHE)/autoiso-dev/venv
export VENV

SCRIPTS := bin/autoiso autoiso.tmux tmux/autoiso.tmux shell/hook.bash .ci/run $(shell find tools -maxdepth 1 -type f)

# Every target installs into the same environment.
.NOTPARALLEL:
.PHONY: demo install lint generated bench unit test test-all test-third-party test-root test-floors test-builds test-vm third-party

demo:
	@tools/packages run
	@tools/environment plain
	@tools/demo

install:
	@tools/packages run
	@tools/install

lint:
	@tools/packages lint
	@tools/environment lint
	$(VENV)/bin/ruff check --no-cache .
	$(VENV)/bin/ruff format --no-cache --check .
	$(VENV)/bin/mypy --cache-dir $(VENV)/mypy-cache
	shellcheck $(SCRIPTS)

generated:
	@tools/environment plain
	$(VENV)/bin/python3 tools/man/generate.py > docs/autoiso.1
	$(VENV)/bin/python3 -m autoiso.rules.json_schema > docs/isolate.schema.json

bench: third-party
	@tools/packages bench
	tools/unprivileged $(VENV)/bin/python3 -B bench/run.py $(ARGS)

unit:
	@tools/environment test
	tools/test unit $(ARGS)

test:
	@tools/packages run test
	@tools/environment test
	tools/test unprivileged -m 'not third_party' $(ARGS)

test-all: third-party
	tools/test unprivileged $(ARGS)
ifdef IS_ROOT
	tools/test root $(ARGS)
else
	@echo "The tests have not run as root. For that: sudo make test-root"
endif

# These two are what test-all adds to test.
test-third-party: third-party
	tools/test unprivileged -m third_party $(ARGS)

test-root: third-party
	tools/test root $(ARGS)

test-floors:
	@tools/packages run test
	tools/test-floors $(ARGS)

test-builds:
	@tools/packages run test
	@tools/environment test
	tools/test-builds $(ARGS)

test-vm:
	@tools/packages vm
	@tools/environment plain
	tools/test-vm bookworm
	tools/test-vm trixie

third-party:
	@tools/packages run test third-party
	@tools/environment test,third-party
	@tools/programs
