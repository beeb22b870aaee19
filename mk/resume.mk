# `make bench-resume` measures, in CPU time, what is left of a job that is killed at 80%.

.PHONY: bench-resume
bench-resume: $(BUILD)/faro $(BUILD)/perf/generate
	python3 perf/resume.py --build $(BUILD) $(BENCH_FLAGS)
