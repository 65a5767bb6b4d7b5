/* The layout of an entry, which entry.py writes, and of a probe made ready for comparing. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

/* Inlined into one caller for each instruction set; see dispatch.h. */
#define KERNEL static inline __attribute__((always_inline))

enum {
    MAX_POINTS = 96,
    CODE_BYTES = 16,
    NIBBLES = 2 * CODE_BYTES,
    LANES = 32, /* probe minutiae that one vector holds */
    MAX_SIDE_CELLS = 40,
    MAX_CELLS = MAX_SIDE_CELLS * MAX_SIDE_CELLS,
    CELL_PX = 16,
    LISTS = 4096,  /* of the index */
    MAX_READ = 64, /* lists for one minutia of a probe */
};

typedef struct __attribute__((packed)) {
    int16_t x, y;
    uint8_t angle;
    uint8_t quality_and_kind; /* 6 and 2 bits */
} Point;

typedef struct __attribute__((packed)) {
    uint16_t bits; /* orientation, log period and clarity: 7, 5 and 4 bits */
    uint8_t phase; /* at its centre, in 256ths of a period; it grows a quarter turn on from the orientation */
} Cell;

/* What an entry's `measured` says that it holds. */
enum { ONLY_MINUTIAE, WITH_TEXTURE, WITH_PHASES };

/* Any bytes of the right length are safe to read as an entry. */
typedef struct {
    int count, rows, columns, measured;
    const uint8_t *codes;
    const Point *points;
    const Cell *cells;
} Entry;

KERNEL Entry open_entry(const uint8_t *bytes) {
    const uint8_t *points = bytes + 4 + bytes[0] * CODE_BYTES;
    return (Entry){bytes[0], bytes[1], bytes[2], bytes[3], bytes + 4, (const Point *)points,
                   (const Cell *)(points + bytes[0] * sizeof(Point))};
}

/* An entry for the index ends with the number of each minutia's list. A comparison does without those. */
KERNEL int is_entry(const uint8_t *bytes, size_t size, int with_lists) {
    size_t each = CODE_BYTES + sizeof(Point) + (with_lists ? sizeof(uint16_t) : 0);
    return size >= 4 && bytes[0] <= MAX_POINTS && bytes[1] <= MAX_SIDE_CELLS && bytes[2] <= MAX_SIDE_CELLS &&
           size == 4 + bytes[0] * each + bytes[1] * bytes[2] * sizeof(Cell);
}

KERNEL int cell_orientation(Cell cell) { return cell.bits >> 9 << 1; } /* 256ths of a half turn */
KERNEL float cell_period(Cell cell) { return (cell.bits >> 4 & 31) * (1.f / 28); } /* log, less a constant */
KERNEL float cell_clarity(Cell cell) { return (cell.bits & 15) * (1.f / 15); }

KERNEL float least(float a, float b) { return a < b ? a : b; }
KERNEL float most(float a, float b) { return a > b ? a : b; }

static float COS[256], SIN[256];
static float PHASE_STEPS_PER_PX[32]; /* for each period of a cell; step 16 is 9 px */

KERNEL float cell_phase_per_px(Cell cell) { return PHASE_STEPS_PER_PX[cell.bits >> 4 & 31]; }

static void fill_angle_tables(void) {
    for (int i = 0; i < 256; i++) {
        COS[i] = cos(i * M_PI / 128);
        SIN[i] = sin(i * M_PI / 128);
    }
    for (int i = 0; i < 32; i++) PHASE_STEPS_PER_PX[i] = 256 / (9 * exp((i - 16) / 28.));
}

/* An entry's minutiae, a column for each property. */
typedef struct {
    int count;
    float x[MAX_POINTS], y[MAX_POINTS], quality[MAX_POINTS];
    int angle[MAX_POINTS], kind[MAX_POINTS];
} Minutiae;

KERNEL void unpack(const Entry *entry, Minutiae *out) {
    out->count = entry->count;
    for (int i = 0; i < entry->count; i++) {
        Point point = entry->points[i];
        out->x[i] = point.x;
        out->y[i] = point.y;
        out->angle[i] = point.angle;
        out->quality[i] = (point.quality_and_kind >> 2) * (1.f / 63);
        out->kind[i] = point.quality_and_kind & 3;
    }
}

/* The cells inside a print, with a unit vector along the ridges. */
typedef struct {
    int count;
    float x[MAX_CELLS], y[MAX_CELLS], dx[MAX_CELLS], dy[MAX_CELLS], period[MAX_CELLS], clarity[MAX_CELLS];
    uint8_t orientation[MAX_CELLS], phase[MAX_CELLS], row[MAX_CELLS], column[MAX_CELLS];
} Skin;

typedef struct {
    /* What each value of each nibble of a code adds to its likeness with each minutia of the probe. */
    uint8_t table[MAX_POINTS / LANES][NIBBLES][16][LANES] __attribute__((aligned(64)));
    Minutiae minutiae;
    Skin skin;
    int measured;
} Prepared;

/* What each value of a nibble adds to the likeness, for LANES minutiae at once. */
static void fill_table(const float *descriptors, int count, int nibble, uint8_t table[16][LANES]) {
    float parts[4][LANES] = {0};
    for (int i = 0; i < count; i++)
        for (int bit = 0; bit < 4; bit++) parts[bit][i] = descriptors[4 * (i * NIBBLES + nibble) + bit];
    for (int value = 0; value < 16; value++) {
        float signs[4];
        for (int bit = 0; bit < 4; bit++) signs[bit] = value >> bit & 1 ? 1 : -1;
        for (int i = 0; i < LANES; i++) {
            float sum = 0;
            for (int bit = 0; bit < 4; bit++) sum += signs[bit] * parts[bit][i];
            /* 110, and half a step of rounding for each nibble, still fit a signed byte. */
            table[value][i] = (int)(110 * sum + 256.5f);
        }
    }
}

/* `descriptors` has 4 * NIBBLES values for each minutia, whose magnitudes add up to 1. */
static void prepare(const uint8_t *bytes, const float *descriptors, Prepared *probe) {
    Entry entry = open_entry(bytes);
    memset(probe, 0, sizeof *probe);
    unpack(&entry, &probe->minutiae);
    probe->measured = entry.measured;
    for (int first = 0; first < entry.count; first += LANES)
        for (int nibble = 0; nibble < NIBBLES; nibble++)
            fill_table(descriptors + 4 * NIBBLES * first, least(entry.count - first, LANES), nibble,
                       probe->table[first / LANES][nibble]);
    Skin *skin = &probe->skin;
    for (int i = 0; i < entry.rows * entry.columns; i++) {
        Cell cell = entry.cells[i];
        if (cell_clarity(cell) == 0) continue;
        int k = skin->count++;
        skin->x[k] = (i % entry.columns + .5f) * CELL_PX;
        skin->y[k] = (i / entry.columns + .5f) * CELL_PX;
        skin->dx[k] = COS[cell_orientation(cell) / 2];
        skin->dy[k] = SIN[cell_orientation(cell) / 2];
        skin->period[k] = cell_period(cell);
        skin->clarity[k] = cell_clarity(cell);
        skin->orientation[k] = cell_orientation(cell) / 2, skin->phase[k] = cell.phase;
        skin->row[k] = i / entry.columns, skin->column[k] = i % entry.columns;
    }
}
