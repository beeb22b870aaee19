# Frame pointers let `perf record -g` and eBPF tools unwind. Leaves, where the hot loops are, keep
# the register.
LANGUAGE += -fno-omit-frame-pointer -momit-leaf-frame-pointer

PACKAGES += systemtap-sdt-dev
