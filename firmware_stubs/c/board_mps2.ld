MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 32K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 2K
}
ENTRY(on_reset)
SECTIONS {
    .text : { LONG(ORIGIN(RAM) + LENGTH(RAM)) KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss : { bss_start = .; *(.bss*) bss_end = .; } > RAM
}
