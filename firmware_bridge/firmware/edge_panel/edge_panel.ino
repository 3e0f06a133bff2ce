// Buttons, lights, a part sensor and timed outputs for edge-runtime. docs/serial.md has the protocol.
// It uses only the standard Arduino API. Edit the pins below to suit your board.

struct Output {
  uint8_t pin;
  uint8_t onLevel;  // LOW for a relay board that switches on when pulled down
  bool onWhenSafe;  // What it does while no host is heard. True holds a reject gate open.
};

// Buttons and the sensor pull their pin to ground. Light N belongs to button N.
#if defined(CONFIG_IDF_TARGET_ESP32)
// On the classic ESP32, 6 to 11 are the flash bus, and 0, 2, 5, 12 and 15 choose how it boots.
const uint8_t BUTTON_PINS[] = {32, 33, 25, 26};
const uint8_t LIGHT_PINS[] = {4, 13, 18, 19};
const uint8_t TRIGGER_PIN = 27;
const Output OUTPUTS[] = {{22, HIGH, false}, {23, HIGH, false}};
#else
#if defined(ESP8266) || (defined(ESP32) && !defined(CONFIG_IDF_TARGET_ESP32S2) && !defined(CONFIG_IDF_TARGET_ESP32S3))
#error "Some of the pins below may belong to this chip's flash or USB. Choose free ones, and delete this line."
#endif
const uint8_t BUTTON_PINS[] = {2, 3, 4, 5};
const uint8_t LIGHT_PINS[] = {6, 7, 8, 9};
const uint8_t TRIGGER_PIN = 10;
const Output OUTPUTS[] = {{11, HIGH, false}, {12, HIGH, false}};
#endif

// All times are milliseconds.
const uint8_t BUTTON_DEBOUNCE = 20, TRIGGER_DEBOUNCE = 2;
const uint16_t PRESS_RETRY = 60, PRESS_PATIENCE = 10000;
const uint16_t PART_RETRY = 20, PART_PATIENCE = 1000;
const uint16_t HOST_TIMEOUT = 1000;
const uint16_t LEARNED_SIGNAL = 400, REFUSED_SIGNAL = 800;

const uint8_t BUTTON_COUNT = sizeof BUTTON_PINS, LIGHT_COUNT = sizeof LIGHT_PINS;
const uint8_t OUTPUT_COUNT = sizeof OUTPUTS / sizeof OUTPUTS[0];
const uint8_t QUEUE_SIZE = 8, PULSE_SLOTS = 24, LINE_SIZE = 64, MAX_NUMBERS = 4;

enum Mood { SURE, UNKNOWN, UNAVAILABLE };

struct Contact {
  bool down, reading;
  uint32_t readingSince;
};

struct Event {
  uint32_t sequence, at;
  uint8_t button;
};

// Only the oldest event is on the wire, so that a press and its undo keep their order.
struct Queue {
  Event events[QUEUE_SIZE];
  uint8_t first, count;
  bool sent;
  uint32_t sentAt;
};

struct Pulse {
  uint32_t takenAt;
  uint16_t id, delay, length;
  uint8_t output;  // 0 marks a free slot.
};

uint32_t now;
uint32_t boot, sequence;  // The host hands out the boot id, so it needs no EEPROM and never repeats.
Contact buttons[BUTTON_COUNT], trigger;
Queue presses, parts;
Pulse pulses[PULSE_SLOTS];

bool hostAlive;
uint32_t hostHeardAt, helloAt, lights, heldOutputs;
uint8_t mood;

bool answerShowing, answerCounted;
uint32_t answerAt;

// CRC-16/CCITT-FALSE
uint16_t checksum(const char *text, uint8_t length) {
  uint16_t crc = 0xFFFF;
  for (uint8_t i = 0; i < length; i++) {
    crc ^= (uint16_t)(uint8_t)text[i] << 8;
    for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  }
  return crc;
}

// Cores that cannot tell, such as the Uno R4 WiFi's and mbed's, always say 0. There a line is sent regardless.
bool hasRoom(uint8_t length) {
  static bool coreTells;
  int room = Serial.availableForWrite();
  if (room > 0) coreTells = true;
  return !coreTells || room >= length;
}

// False if the line would have to wait, which would hold up the pulses. Everything is sent again.
bool send(const char *word, const uint32_t *numbers, uint8_t count) {
  char line[LINE_SIZE];
  uint8_t length = sprintf(line, "$%s", word);
  for (uint8_t i = 0; i < count; i++) length += sprintf(line + length, " %lu", (unsigned long)numbers[i]);
  length += sprintf(line + length, "*%04X\n", (unsigned)checksum(line + 1, length - 1));
  if (!hasRoom(length)) return false;
  Serial.write((const uint8_t *)line, length);
  return true;
}

void showAnswer(bool counted) {
  answerShowing = true;
  answerCounted = counted;
  answerAt = now;
}

// True once for each time that the contact closes and stays closed.
bool closed(Contact &contact, uint8_t pin, uint8_t debounce) {
  bool reading = digitalRead(pin) == LOW;
  if (reading != contact.reading) {
    contact.reading = reading;
    contact.readingSince = now;
  }
  if (reading == contact.down || now - contact.readingSince < debounce) return false;
  contact.down = reading;
  return reading;
}

bool enqueue(Queue &queue, uint32_t at, uint8_t button) {
  if (queue.count == QUEUE_SIZE) return false;
  Event event = {++sequence, at, button};
  queue.events[(queue.first + queue.count++) % QUEUE_SIZE] = event;
  return true;
}

void dequeue(Queue &queue) {
  queue.first = (queue.first + 1) % QUEUE_SIZE;
  queue.count--;
  queue.sent = false;
}

bool settle(Queue &queue, uint32_t answered) {
  if (!queue.count || queue.events[queue.first].sequence != answered) return false;
  dequeue(queue);
  return true;
}

// Sends the oldest event until it is answered. True if it was given up instead.
bool repeat(Queue &queue, const char *word, uint16_t retry, uint16_t patience) {
  if (!queue.count) return false;
  const Event &event = queue.events[queue.first];
  if (now - event.at > patience) {
    dequeue(queue);
    return true;
  }
  if (boot && (!queue.sent || now - queue.sentAt >= retry)) {
    const uint32_t numbers[] = {boot, event.sequence, now - event.at, event.button};
    if (send(word, numbers, event.button ? 4 : 3)) {
      queue.sent = true;
      queue.sentAt = now;
    }
  }
  return false;
}

void takePulse(const uint32_t *numbers) {
  Pulse pulse = {now, (uint16_t)numbers[0], (uint16_t)numbers[2], (uint16_t)numbers[3], (uint8_t)numbers[1]};
  if (numbers[1] < 1 || numbers[1] > OUTPUT_COUNT) return;
  Pulse *vacant = NULL;
  bool known = false;
  for (uint8_t i = 0; i < PULSE_SLOTS; i++) {
    if (!pulses[i].output) vacant = &pulses[i];
    else if (pulses[i].id == pulse.id) known = true;
  }
  if (!known && vacant) *vacant = pulse;
  if (known || vacant) send("TOOK", numbers, 1);
}

void obey(const char *word, const uint32_t *numbers, uint8_t count) {
  bool counted = !strcmp(word, "ACK");
  if (count == 1 && !strcmp(word, "BOOT")) {
    if (!boot) boot = numbers[0];
  } else if (count == 2 && (counted || !strcmp(word, "NAK"))) {
    if (numbers[0] != boot) return;
    if (settle(presses, numbers[1])) showAnswer(counted);
    settle(parts, numbers[1]);
  } else if (count == 3 && !strcmp(word, "SHOW")) {
    mood = numbers[0];
    lights = numbers[1];
    heldOutputs = numbers[2];
    hostAlive = true;
    hostHeardAt = now;
  } else if (count == 4 && !strcmp(word, "PULSE")) {
    takePulse(numbers);
  }
}

// `line` is what stood between the $ and the end of the line.
void parse(char *line, uint8_t length) {
  if (length < 6 || line[length - 5] != '*') return;
  char expected[5];
  sprintf(expected, "%04X", (unsigned)checksum(line, length - 5));
  if (memcmp(expected, line + length - 4, 4)) return;
  line[length - 5] = 0;
  const char *word = strtok(line, " ");
  uint32_t numbers[MAX_NUMBERS];
  uint8_t count = 0;
  while (const char *field = strtok(NULL, " ")) {
    if (count == MAX_NUMBERS) return;
    numbers[count++] = strtoul(field, NULL, 10);
  }
  if (word) obey(word, numbers, count);
}

void receive() {
  static char line[LINE_SIZE];
  static uint8_t length = LINE_SIZE;  // LINE_SIZE while waiting for a $
  while (Serial.available()) {
    char next = Serial.read();
    if (next == '$') {
      length = 0;
    } else if (next == '\n' || next == '\r') {
      if (length < LINE_SIZE) parse(line, length);
      length = LINE_SIZE;
      return;  // One line a turn, so that the outputs never wait long.
    } else if (length < LINE_SIZE) {
      line[length++] = next;
    }
  }
}

void drive(const Output &output, bool active) {
  digitalWrite(output.pin, active == (output.onLevel == HIGH) ? HIGH : LOW);
}

void driveOutputs() {
  uint32_t on = heldOutputs;
  for (uint8_t i = 0; i < PULSE_SLOTS; i++) {
    Pulse &pulse = pulses[i];
    if (!pulse.output) continue;
    uint32_t elapsed = now - pulse.takenAt;
    if (elapsed >= (uint32_t)pulse.delay + pulse.length) pulse.output = 0;
    else if (elapsed >= pulse.delay) on |= 1UL << (pulse.output - 1);
  }
  for (uint8_t i = 0; i < OUTPUT_COUNT; i++) drive(OUTPUTS[i], hostAlive ? on >> i & 1 : OUTPUTS[i].onWhenSafe);
}

void driveLights() {
  if (now - answerAt >= (answerCounted ? LEARNED_SIGNAL : REFUSED_SIGNAL)) answerShowing = false;
  const uint32_t all = 0xFFFFFFFF;
  uint32_t lit = lights;
  if (answerShowing) lit = answerCounted || (now - answerAt) % 100 < 50 ? all : 0;
  else if (!hostAlive || mood == UNAVAILABLE) lit = now % 2000 < 50 ? all : 0;
  else if (mood == UNKNOWN) lit = now % 1000 < 500 ? all : 0;
  for (uint8_t i = 0; i < LIGHT_COUNT; i++) digitalWrite(LIGHT_PINS[i], lit >> i & 1 ? HIGH : LOW);
}

// A contact that is closed at the start is no press: it may have been counted before the reset.
void startContact(Contact &contact, uint8_t pin) {
  pinMode(pin, INPUT_PULLUP);
  delayMicroseconds(100);
  contact.down = contact.reading = digitalRead(pin) == LOW;
}

// An AVR keeps a level that is written before the pin is an output. The Uno R4 and mbed start it low, so the
// level is written again within microseconds, which is too soon for a relay to move.
void startOutput(const Output &output) {
  drive(output, output.onWhenSafe);
  pinMode(output.pin, OUTPUT);
  drive(output, output.onWhenSafe);
}

void setup() {
  for (uint8_t i = 0; i < OUTPUT_COUNT; i++) startOutput(OUTPUTS[i]);
  for (uint8_t i = 0; i < LIGHT_COUNT; i++) pinMode(LIGHT_PINS[i], OUTPUT);
  for (uint8_t i = 0; i < BUTTON_COUNT; i++) startContact(buttons[i], BUTTON_PINS[i]);
  startContact(trigger, TRIGGER_PIN);
  Serial.begin(115200);
}

void loop() {
  now = millis();
  for (uint8_t i = 0; i < BUTTON_COUNT; i++) {
    if (closed(buttons[i], BUTTON_PINS[i], BUTTON_DEBOUNCE) && !enqueue(presses, buttons[i].readingSince, i + 1)) {
      showAnswer(false);
    }
  }
  if (closed(trigger, TRIGGER_PIN, TRIGGER_DEBOUNCE)) enqueue(parts, trigger.readingSince, 0);

  receive();
  if (now - hostHeardAt > HOST_TIMEOUT) hostAlive = false;

  repeat(parts, "PART", PART_RETRY, PART_PATIENCE);
  if (repeat(presses, "BUTTON", PRESS_RETRY, PRESS_PATIENCE)) showAnswer(false);
  // A host speaks only to a board that it has heard.
  if ((!boot || now - hostHeardAt > HOST_TIMEOUT / 2) && now - helloAt >= 100 && send("HELLO", &boot, 1)) {
    helloAt = now;
  }

  driveOutputs();
  driveLights();
}
