# The front door. CMakeLists.txt is the real build; docs/development.md describes each target.

# PG=18 takes that version from conda-forge. So does the benchmark by default, for its pgvector.
ifeq ($(PG_CONFIG)$(filter bench,$(MAKECMDGOALS)),bench)
PG ?= 18
endif
ifdef PG
override PG_CONFIG := $(or $(shell scripts/apt-install python3 && python3 -m scripts.conda $(PG)),\
                           $(error PostgreSQL $(PG) could not be installed))
endif
PG_CONFIG ?= pg_config
export CLANG_TIDY ?= clang-tidy-22
JOBS ?= $(shell nproc)

# These are expanded late, since `packages` may have to install pg_config first.
pg_config = $(shell command -v $(PG_CONFIG))
pg_major = $(shell $(PG_CONFIG) --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
build = build/pg$(pg_major)$(if $(SANITIZE),-sanitized)
python = python3 -m scripts.venv

# What the user types in these stays text, to make and to the shell.
unexport Q PGOPTS
quoted = '$(subst ','\'',$(1))'

build_packages = g++ cmake ninja-build libhwy-dev libeigen3-dev libicu-dev libstemmer-dev

.PHONY: all packages install install-vector-alias test-clients fuzz installcheck clean serve stop test check check-asserts \
        check-sanitized check-upgrade check-arm64 check-old-x86 freeze soak bench demo package
.NOTPARALLEL:
.SILENT:
MAKEFLAGS += --no-print-directory

all: packages
	scripts/build $(build) $(pg_config) -j$(JOBS) pg_braid $(targets)

packages:
	scripts/apt-install $(build_packages) $(extra_packages)
	scripts/need-postgres $(PG_CONFIG) $(postgres_parts)

# After sudo, CMake's manifest would be root's, and every later target that installs would fail on it.
install: all
	DESTDIR='$(DESTDIR)' cmake --install $(build)
	rm $(build)/install_manifest.txt

install-vector-alias: install
	scripts/install-vector-alias $(build) "$(DESTDIR)$$($(PG_CONFIG) --sharedir)/extension"

# Against the running server that PGHOST and PGPORT name, with the extension installed.
installcheck:
	mkdir -p $(build)/regress
	failed=0; for script in sql/*.sql; do \
	    "$$(dirname "$$($(PG_CONFIG) --pgxs)")/../test/regress/pg_regress" --bindir="$$($(PG_CONFIG) --bindir)" \
	        --outputdir=$(build)/regress --dbname=contrib_regression --load-extension=pg_braid \
	        "$$(basename $$script .sql)" || { failed=1; cat $(build)/regress/regression.diffs; }; \
	done; exit $$failed

package: extra_packages = dpkg-dev
package: all
	scripts/package $(build) $(pg_config)

clean:
	rm -rf build

serve: postgres_parts = server
serve: extra_packages = python3 procps
serve: all
	python3 -m scripts.serve start --pg-config $(pg_config) --options=$(call quoted,$(value PGOPTS)) \
	    $(if $(PEERS),--peers)

stop:
	python3 -m scripts.serve stop

demo: extra_packages = python3-venv
demo: postgres_parts = server
demo: all
	$(python) demo -m examples.demo --pg-config=$(pg_config) -- $(if $(value Q),$(call quoted,$(value Q)))

pytest = -m pytest -q --pg-config=$(pg_config)
on_every_core = --numprocesses=$(JOBS) --dist=worksteal
check test soak freeze: extra_packages = python3-venv procps libgtest-dev ccache
check test soak freeze: postgres_parts = server pgtap

test: extra_packages += clang-format $(CLANG_TIDY)
test: export WERROR = ON
test: targets = braid_test unit_tests
test: all
	$(python) lint $(pytest) $(on_every_core) $(ONLY)

# The tests without the linters. ONLY names files or folders, and takes pytest's options.
check: targets = braid_test $(if $(filter test/unit% test test/,$(or $(ONLY),test)),unit_tests)
check: all
	$(python) test $(pytest) --ignore=test/lint $(or $(ONLY),$(on_every_core))

check-asserts:
	$(PG_CONFIG) --configure | grep -q enable-cassert || \
	    { echo "Name a PostgreSQL that was configured with --enable-cassert in PG_CONFIG." >&2; exit 1; }
	$(MAKE) check

# SANITIZE=1 also works for serve and soak.
check-sanitized:
	$(MAKE) check SANITIZE=1

# From the PostgreSQL of PG_CONFIG to conda-forge's 18, or to that of UPGRADE_TO.
check-upgrade:
	newer=$(or $(UPGRADE_TO),$$(python3 -m scripts.conda 18)) && \
	    $(MAKE) PG= PG_CONFIG=$$newer targets=braid_test && \
	    $(MAKE) check ONLY="test/recovery -k pg_upgrade --upgrade-to=$$newer"

check-arm64: extra_packages = g++-aarch64-linux-gnu qemu-user
check-arm64: packages
	scripts/check-arm64 $(pg_config) -j$(JOBS)

# The first x86-64 processor, which has nothing after SSE2.
check-old-x86: extra_packages = libgtest-dev qemu-user
check-old-x86: targets = unit_tests
check-old-x86: all
	qemu-x86_64 -cpu Opteron_G1,-pni $(build)/unit_tests --gtest_brief=1

freeze: all
	PYTHONPATH=.:test/planner $(python) test test/portability/freeze.py $(pg_config)

soak: targets = braid_test
soak: all
	$(python) test $(pytest) --soak=$(or $(SOAK),1) --capture=no --verbose --durations=0 $(or $(ONLY),test/recovery)

test-clients: extra_packages = python3-venv procps
test-clients: postgres_parts = server
test-clients: all
	$(python) clients -m pytest -q --pg-config=$(pg_config) test/clients

fuzz:
	scripts/apt-install $(build_packages) clang-22 libclang-rt-22-dev
	scripts/fuzz $(or $(FUZZ_SECONDS),600) $(ONLY)

bench: extra_packages = python3-venv python3-dev
bench: postgres_parts = server
bench: all
	$(python) bench -m bench $(SUITE) --pg-config=$(pg_config) $(if $(DATA),--data $(DATA)) \
	    $(if $(ROWS),--rows=$(ROWS)) $(if $(PREPARE),--prepare) $(if $(KEEP),--keep) $(if $(REUSE),--reuse)
