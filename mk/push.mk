# `make test-push-kills` kills the server among the pushes of KILLS shuffles, and checks that a
# reducer gets each block once. `make test` does so for a few.

.PHONY: test-push-kills
test-push-kills: KILLS ?= 200
test-push-kills: $(BUILD)/faro $(BUILD)/faro-tests
	FARO_PUSH_KILLS=$(KILLS) FARO_BUILD=$(abspath $(BUILD)) FARO_SOURCE=$(CURDIR) \
	    $(BUILD)/faro-tests --filter 'serve_push_failure/kills_*'
