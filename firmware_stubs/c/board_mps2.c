/* Bare metal on Arm's MPS2 AN385, a Cortex-M3 that QEMU emulates. Frames use UART0. */
#include "ecu.h"
#include "hb_serial.h"

#define CLOCK_HZ 25000000u
#define BAUD 115200u

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_CLEAR REGISTER(0x4000400C)
#define UART_DIVIDER REGISTER(0x40004010)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define NVIC_ENABLE REGISTER(0xE000E100)

enum { TX = 1, RX = 2, RX_INTERRUPT = 8 };

static volatile uint32_t now_ms;

static void put_byte(uint8_t byte)
{
    while (UART_STATE & TX)
        continue;
    UART_DATA = byte;
}

void ecu_send(const hb_frame *frame)
{
    uint8_t wire[HB_MAX_WIRE];
    size_t count = hb_encode(frame, wire);
    for (size_t i = 0; i < count; i++)
        put_byte(wire[i]);
}

static void run(void)
{
    static hb_parser parser;
    UART_DIVIDER = CLOCK_HZ / BAUD;
    UART_CONTROL = TX | RX | RX_INTERRUPT;
    (void)UART_DATA; /* QEMU delivers nothing before a first read */
    NVIC_ENABLE = 1;
    SYSTICK_RELOAD = CLOCK_HZ / 1000 - 1;
    SYSTICK_CONTROL = 7; /* on, with interrupts, from the processor's clock */
    for (const char *text = "mini ACC ready\n"; *text; text++)
        put_byte((uint8_t)*text);

    for (;;) {
        /* QEMU holds each byte until the last is read. On silicon, buffer them in the interrupt. */
        hb_frame frame;
        while (UART_STATE & RX) {
            if (hb_parse(&parser, (uint8_t)UART_DATA, &frame))
                ecu_receive(&frame);
        }
        ecu_poll(now_ms);
        __asm__ volatile("cpsid i");
        if (!(UART_STATE & RX))
            __asm__ volatile("wfi");
        __asm__ volatile("cpsie i");
    }
}

static void on_systick(void)
{
    now_ms++;
}

static void on_byte(void)
{
    UART_CLEAR = RX; /* it only has to end the sleep */
}

/* What a C library and a vendor's start-up file would bring. */

void *memset(void *to, int value, size_t count)
{
    while (count--)
        ((volatile uint8_t *)to)[count] = (uint8_t)value;
    return to;
}

void *memcpy(void *to, const void *from, size_t count)
{
    while (count--)
        ((volatile uint8_t *)to)[count] = ((const uint8_t *)from)[count];
    return to;
}

extern uint8_t data_image[], data_start[], data_end[], bss_start[], bss_end[];

void on_reset(void)
{
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    run();
}

/* From exception 1 on; the linker script puts the stack pointer in front. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    [0] = on_reset,
    [14] = on_systick,
    [15] = on_byte,
};
