PYTHON ?= python3
BIN := .venv/bin
# Steps run side by side, and apt admits one at a time.
APT := DEBIAN_FRONTEND=noninteractive flock --close .venv/apt.lock sh -c 'apt-get update -qq && apt-get install -y -qq "$$@"' apt
# Without its bytecode, each command that a test starts would compile all that it imports.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test test-fast servers lint bench lock
.DELETE_ON_ERROR:

demo: .venv/ready
	$(BIN)/python demo/customers.py
	$(BIN)/sqlpipe run daily_customers
	$(BIN)/sqlpipe query "select segment, count(*) as customers, round(avg(age), 1) as mean_age, sum(spend) as spend from customers group by 1 order by 2 desc"

test:
	$(MAKE) --jobs lint servers
	$(PYTEST)

test-fast: .venv/dev-ready
	$(PYTEST) --fast

servers: .venv/postgres-ready .venv/sqlserver-ready .venv/databases-ready .venv/azurite-ready .venv/chromium-ready .venv/spark-ready

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. The lock holds for every platform and for Python 3.11 and later.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras pyproject.toml -o requirements.lock

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/ready: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

# Most of these packages' modules are never imported, so none is compiled ahead.
.venv/dev-ready: .venv/ready
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable '.[dev,postgres,sqlserver,mysql,oracle,mongodb,excel,delta,avro,azure,s3,sftp,azure-table,key-vault,spark,databricks]'
	touch $@

# The tests start a PostgreSQL of their own, from the system's binaries or else conda-forge's.
.venv/postgres-ready: | .venv/pyvenv.cfg
	ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null || command -v initdb \
		|| $(APT) postgresql \
		|| micromamba create -y -p .venv/postgres -c conda-forge postgresql
	touch $@

# On Linux, SQL Server's driver loads libltdl and Kerberos from the system.
.venv/sqlserver-ready: | .venv/pyvenv.cfg
	[ "$$(uname)" != Linux ] || [ "$$(/sbin/ldconfig -p | grep -oE 'lib(ltdl|gssapi_krb5)\.so' | sort -u | wc -l)" = 2 ] \
		|| $(APT) libltdl7 libgssapi-krb5-2
	touch $@

# MariaDB is the system's. Debian has no MySQL and no MongoDB, so those are conda-forge's.
.venv/databases-ready: | .venv/pyvenv.cfg
	test -x .venv/mysql/bin/mysqld || micromamba create -y -p .venv/mysql -c conda-forge mysql-server
	command -v mongod || test -x .venv/mongodb/bin/mongod || micromamba create -y -p .venv/mongodb -c conda-forge mongodb
	command -v mariadb-install-db || $(APT) mariadb-server-core mariadb-client-core
	touch $@

# Microsoft's emulator of Azure Storage, on the system's Node.js or else conda-forge's.
.venv/azurite-ready: | .venv/pyvenv.cfg
	command -v npm || micromamba create -y -p .venv/node -c conda-forge nodejs
	PATH="$$PATH:$(CURDIR)/.venv/node/bin" npm install --prefix .venv/azurite --silent --no-audit --no-fund azurite@3.37.0
	touch $@

# The page that `sqlpipe docs` writes is tested in the system's Chromium.
.venv/chromium-ready: | .venv/pyvenv.cfg
	command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(APT) chromium
	touch $@

# Apache Spark, on the system's Java. Delta's jars are in no registry that pip reads, so Sail serves the tests of MERGE.
.venv/spark-ready: | .venv/pyvenv.cfg
	command -v java || $(APT) default-jre-headless
	$(PYTHON) -m venv .venv/spark
	.venv/spark/bin/pip install --quiet --no-compile pyspark==4.3.0
	.venv/spark/bin/pip install --quiet --no-deps --upgrade --target .venv/sail pysail==0.7.2 pyspark-client==4.1.3
	touch $@

# Rewrites docs/performance.md, which lists what ARGS can be.
bench: .venv/dev-ready .venv/databases-ready .venv/azurite-ready
	$(BIN)/python -m benchmarks $(ARGS)
