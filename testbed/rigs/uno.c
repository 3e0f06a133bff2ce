// The few calls into simavr that are too hot or too deep for ctypes. uno.py drives them.
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>

enum { PINB = 0x23, PIND = 0x29 };  // Each is followed by its DDR and PORT registers.

static avr_t *chip;
static int uart_has_room;
static unsigned char *sent;
static int sent_count;

static void on_uart(avr_irq_t *irq, uint32_t value, void *unused) {
    if (irq->irq == UART_IRQ_OUTPUT) sent[sent_count++] = value;
    else uart_has_room = irq->irq == UART_IRQ_OUT_XON;
}

static avr_irq_t *uart(int line) { return avr_io_getirq(chip, AVR_IOCTL_UART_GETIRQ('0'), line); }

int load(const char *path) {
    elf_firmware_t firmware = {0};
    if (elf_read_firmware(path, &firmware)) return -1;
    firmware.frequency = 16000000;
    avr_init(chip = avr_make_mcu_by_name("atmega328p"));
    avr_load_firmware(chip, &firmware);
    uint32_t flags = 0;  // Neither echo to the console nor sleep when polled.
    avr_ioctl(chip, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    for (int line = UART_IRQ_OUTPUT; line <= UART_IRQ_OUT_XOFF; line++) avr_irq_register_notify(uart(line), on_uart, 0);
    uart_has_room = 0;
    return 0;
}

void reset(void) {
    avr_reset(chip);
    uart_has_room = 0;
}

// Returns how many of the bytes the UART took.
int feed(const unsigned char *bytes, int count) {
    int taken = 0;
    while (taken < count && uart_has_room) avr_raise_irq(uart(UART_IRQ_INPUT), bytes[taken++]);
    return taken;
}

// One millisecond, with the pins in `grounded` held low and the other inputs pulled up.
// Returns how many bytes the sketch sent to `out`.
int run(unsigned grounded, unsigned char *out) {
    sent = out, sent_count = 0;
    for (avr_cycle_count_t end = chip->cycle + 16000; chip->cycle < end;) {
        chip->data[PIND] = ~grounded, chip->data[PINB] = ~grounded >> 8;
        if (avr_run(chip) == cpu_Crashed) return -1;
    }
    return sent_count;
}

// Digital pins 0 to 13 that are driven high.
unsigned high_pins(void) {
    uint8_t *data = chip->data;
    return (data[PIND + 1] & data[PIND + 2]) | (data[PINB + 1] & data[PINB + 2]) << 8;
}
