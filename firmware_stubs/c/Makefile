BUILD ?= build
CFLAGS = -std=c99 -Os -Wall -Wextra -Wpedantic -Wconversion -Wshadow
PORTABLE = ecu.c acc.c
HEADERS = $(wildcard *.h)

.PHONY: all cortex-m linux run-qemu run-linux
all: cortex-m linux
cortex-m: $(BUILD)/acc.elf
linux: $(BUILD)/acc

$(BUILD)/acc.elf: board_mps2.c hb_serial.c $(PORTABLE) board_mps2.ld $(HEADERS)
	mkdir -p $(BUILD)
	arm-none-eabi-gcc $(CFLAGS) $(EXTRA_CFLAGS) -mcpu=cortex-m3 -mthumb -ffreestanding -nostdlib \
		-T board_mps2.ld $(filter %.c,$^) -lgcc -o $@

$(BUILD)/acc: board_linux.c $(PORTABLE) $(HEADERS)
	mkdir -p $(BUILD)
	$(CC) $(CFLAGS) $(EXTRA_CFLAGS) $(filter %.c,$^) -o $@

# For `[ecu] command`. The bench names the port or the interface in CAN_CHANNEL.
run-qemu: $(BUILD)/acc.elf
	exec qemu-system-arm -accel tcg -M mps2-an385 -display none -monitor none -nic none \
		-serial "$$CAN_CHANNEL" -kernel $<

run-linux: $(BUILD)/acc
	exec $<
