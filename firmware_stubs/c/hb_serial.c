#include "hb_serial.h"

#define KIND 0xF8u
#define CRC_BYTES 4u

static uint32_t crc32(const uint8_t *bytes, size_t count)
{
    uint32_t crc = 0xFFFFFFFFul;
    while (count--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ ((crc & 1u) ? 0xEDB88320ul : 0u);
    }
    return ~crc;
}

static size_t put(uint8_t *to, uint32_t value, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (uint8_t)(value >> (8 * i));
    return count;
}

static uint32_t get(const uint8_t *from, size_t count)
{
    uint32_t value = 0;
    while (count--)
        value = (value << 8) | from[count];
    return value;
}

static size_t id_bytes(uint8_t flags)
{
    return (flags & HB_EXTENDED) ? 4u : 2u;
}

size_t hb_encode(const hb_frame *frame, uint8_t wire[HB_MAX_WIRE])
{
    if (frame->length > HB_MAX_DATA)
        return 0;
    size_t end = 2;
    wire[end++] = (uint8_t)(KIND | frame->flags);
    end += put(&wire[end], frame->id, id_bytes(frame->flags));
    for (size_t i = 0; i < frame->length; i++)
        wire[end++] = frame->data[i];
    end += put(&wire[end], crc32(&wire[2], end - 2), CRC_BYTES);

    /* COBS: each zero, and one put in front, becomes the distance to the next. */
    wire[0] = wire[1] = wire[end] = 0;
    for (size_t i = end - 1, next = end; i > 0; i--) {
        if (wire[i] == 0) {
            wire[i] = (uint8_t)(next - i);
            next = i;
        }
    }
    return end + 1;
}

static bool decode(uint8_t *bytes, size_t count, hb_frame *frame)
{
    size_t at = 0;
    while (at < count) {
        size_t distance = bytes[at];
        bytes[at] = 0;
        at += distance;
    }
    if (at != count || count < 2 || bytes[1] < KIND)
        return false;

    uint8_t flags = (uint8_t)(bytes[1] - KIND);
    size_t start = 2 + id_bytes(flags);
    if (count < start + CRC_BYTES)
        return false;
    size_t length = count - start - CRC_BYTES;
    uint32_t id = get(&bytes[2], id_bytes(flags));
    if (get(&bytes[start + length], CRC_BYTES) != crc32(&bytes[1], start + length - 1) ||
        length > ((flags & HB_FD) ? HB_MAX_DATA : 8u) ||
        id > ((flags & HB_EXTENDED) ? 0x1FFFFFFFul : 0x7FFul))
        return false;

    frame->id = id;
    frame->flags = flags;
    frame->length = (uint8_t)length;
    for (size_t i = 0; i < length; i++)
        frame->data[i] = bytes[start + i];
    return true;
}

bool hb_parse(hb_parser *parser, uint8_t byte, hb_frame *frame)
{
    if (byte != 0) {
        if (parser->count < sizeof parser->bytes)
            parser->bytes[parser->count++] = byte;
        else
            parser->overrun = true;
        return false;
    }
    bool valid = !parser->overrun && decode(parser->bytes, parser->count, frame);
    parser->count = 0;
    parser->overrun = false;
    return valid;
}
