# Installs the programs that test-sqs and bench-sqs run. The Makefile at the root includes it.
# They need Python, Node.js, Java 17, Maven and micromamba.

SQS_TOOLS = .tools/sqs
MAVEN = mvn --batch-mode --quiet
COPY_JARS = org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies

.PHONY: sqs-programs
sqs-programs: $(patsubst %,$(SQS_TOOLS)/%/ready,python python-query node spring tofu)

$(SQS_TOOLS)/python/ready: $(SQS)/python/requirements.txt
$(SQS_TOOLS)/python-query/ready: $(SQS)/python/requirements-query.txt
$(SQS_TOOLS)/python/ready $(SQS_TOOLS)/python-query/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

$(SQS_TOOLS)/node/ready: $(wildcard $(SQS)/node/*.js*)
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --no-audit --no-fund
	touch $@

$(SQS_TOOLS)/spring/ready: $(SQS)/spring/pom.xml $(SQS)/spring/src/main/java/orders/Orders.java
	rm -rf $(@D) && mkdir -p $(@D) && cp -R $(SQS)/spring/. $(@D)
	cd $(@D) && $(MAVEN) compile $(COPY_JARS)
	touch $@

$(SQS_TOOLS)/tofu/ready:
	micromamba create -y -q -p $(CURDIR)/$(@D) -c conda-forge opentofu=1.11.5 terraform-provider-aws=6.46.0
	touch $@

$(SQS_TOOLS)/elasticmq/ready: $(SQS)/elasticmq/pom.xml
	rm -rf $(@D) && mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && $(MAVEN) $(COPY_JARS)
	touch $@
