#include "acc.h"

#include <stdbool.h>

#define VEHICLE_ID 0x110u
#define RADAR_ID 0x111u
#define COMMAND_ID 0x210u
#define COUNTER_BYTE 6 /* its low nibble; the high one holds flags */
#define CHECKSUM_BYTE 7
#define FRESH_STEPS 10u

#define STANDSTILL_GAP_M 5.0f
#define HALF_LANE_M 1.8f
#define SPEED_GAIN 0.5f /* 1/s */
#define GAP_GAIN 0.25f  /* 1/s^2 */
#define RATE_GAIN 0.8f  /* 1/s */
#define MAX_ACCEL 2.0f
#define MAX_DECEL 3.5f

typedef struct {
    uint8_t data[8];
    uint8_t fresh_steps; /* left until it times out */
    bool seen;
} input;

static input vehicle, radar;
static uint8_t counter;
static bool cancelled;

static uint8_t checksum(const uint8_t *data)
{
    uint8_t sum = 0;
    for (int i = 0; i < CHECKSUM_BYTE; i++)
        sum = (uint8_t)(sum + data[i]);
    return (uint8_t)~sum;
}

static float unsigned_at(const input *message, int byte)
{
    return (float)(message->data[byte] | (uint16_t)message->data[byte + 1] << 8);
}

static float signed_at(const input *message, int byte)
{
    float raw = unsigned_at(message, byte);
    return raw < 32768.0f ? raw : raw - 65536.0f;
}

static bool flag(const input *message, int bit)
{
    return (message->data[COUNTER_BYTE] >> (4 + bit)) & 1;
}

static float least(float a, float b)
{
    return a < b ? a : b;
}

/* Holds the set speed, or the gap d0 + h v if that asks for less. */
static float acceleration(void)
{
    float speed = 0.01f * unsigned_at(&vehicle, 0), set_speed = 0.01f * unsigned_at(&vehicle, 2);
    float time_gap = 0.001f * unsigned_at(&vehicle, 4);
    float range = 0.01f * unsigned_at(&radar, 0), range_rate = 0.01f * signed_at(&radar, 2);
    float lateral = 0.01f * signed_at(&radar, 4);

    float accel = least(SPEED_GAIN * (set_speed - speed), MAX_ACCEL);
    if (flag(&radar, 0) && lateral > -HALF_LANE_M && lateral < HALF_LANE_M) {
        float gap_error = range - STANDSTILL_GAP_M - time_gap * speed;
        accel = least(accel, GAP_GAIN * gap_error + RATE_GAIN * range_rate);
    }
    return -least(-accel, MAX_DECEL);
}

void acc_reset(void)
{
    static const input nothing = {{0}, 0, false};
    vehicle = radar = nothing;
    counter = 0;
    cancelled = false;
}

void acc_receive(const hb_frame *frame)
{
    input *message = frame->id == VEHICLE_ID ? &vehicle : frame->id == RADAR_ID ? &radar : 0;
    if (!message || (frame->flags & HB_EXTENDED) || frame->length != 8 ||
        frame->data[CHECKSUM_BYTE] != checksum(frame->data))
        return;
    if (message->seen && ((frame->data[COUNTER_BYTE] ^ message->data[COUNTER_BYTE]) & 0x0F) == 0)
        return; /* a frozen sender */
    for (int i = 0; i < 8; i++)
        message->data[i] = frame->data[i];
    message->fresh_steps = FRESH_STEPS;
    message->seen = true;
}

void acc_step(hb_frame *command)
{
    bool on = flag(&vehicle, 0), braking = flag(&vehicle, 1);
    bool fault = !vehicle.fresh_steps || !radar.fresh_steps;
    cancelled = on && (cancelled || braking); /* until it is switched off and on */
    bool active = on && !cancelled && !fault;
    if (vehicle.fresh_steps)
        vehicle.fresh_steps--;
    if (radar.fresh_steps)
        radar.fresh_steps--;

    uint16_t accel = active ? (uint16_t)(int16_t)(1000.0f * acceleration()) : 0u;
    uint8_t *data = command->data;
    command->id = COMMAND_ID;
    command->flags = 0;
    command->length = 8;
    data[0] = (uint8_t)accel;
    data[1] = (uint8_t)(accel >> 8);
    data[2] = vehicle.data[COUNTER_BYTE] & 0x0F;
    data[3] = data[4] = data[5] = 0;
    data[COUNTER_BYTE] = (uint8_t)(counter | active << 4 | fault << 5);
    data[CHECKSUM_BYTE] = checksum(data);
    counter = (counter + 1) & 0x0F;
}
