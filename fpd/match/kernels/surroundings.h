/* Samples the minutiae and the texture at anchors round each minutia. Lengths are in pixels. */

#ifndef CHANNELS
#define CHANNELS 7
#define MAX_ANCHORS 64
typedef float quad __attribute__((vector_size(16), aligned(4))); /* one cell */
#endif

/* Adds each other minutia, with its turn, to the anchors that reach it. `seen` is (3, MAX_ANCHORS). */
INLINE void OWN(see_minutiae)(const float *own, const float *minutiae, int count, const float *xs,
                              const float *ys, const float *sharpness, float reach2, float *restrict seen) {
    const float c = own[2], s = own[3];
    memset(seen, 0, 3 * MAX_ANCHORS * sizeof *seen);
    for (const float *other = minutiae; other < minutiae + 5 * count; other += 5) {
        const float dx = other[0] - own[0], dy = other[1] - own[1], quality = other[4];
        if (other == own || dx * dx + dy * dy > reach2) continue;
        const float u = c * dx + s * dy, v = c * dy - s * dx;
        const float turn_c = c * other[2] + s * other[3], turn_s = c * other[3] - s * other[2];
        INDEPENDENT for (int a = 0; a < MAX_ANCHORS; a++) {
            float weight = 1 - ((u - xs[a]) * (u - xs[a]) + (v - ys[a]) * (v - ys[a])) * sharpness[a];
            weight = MOST(weight, 0);
            weight *= weight * quality;
            seen[a] += weight;
            seen[MAX_ANCHORS + a] += weight * turn_c;
            seen[2 * MAX_ANCHORS + a] += weight * turn_s;
        }
    }
}

/* Interpolates the cells at each anchor. `seen` is (4, MAX_ANCHORS). */
INLINE void OWN(see_cells)(const float *own, const float *padded, int rows, int columns, float cell_px,
                           const float *xs, const float *ys, float *restrict seen) {
    const float c = own[2], s = own[3], turn_c = c * c - s * s, turn_s = 2 * c * s;
    const int line = 4 * (columns + 3);
    float right[MAX_ANCHORS], down[MAX_ANCHORS];
    int corner[MAX_ANCHORS];
    INDEPENDENT for (int a = 0; a < MAX_ANCHORS; a++) {
        float u = (own[0] + c * xs[a] - s * ys[a]) / cell_px + .5f;
        float v = (own[1] + s * xs[a] + c * ys[a]) / cell_px + .5f;
        u = u > 0 ? LEAST(u, columns + 1) : 0, v = v > 0 ? LEAST(v, rows + 1) : 0;
        right[a] = u - (int)u, down[a] = v - (int)v, corner[a] = (int)v * line + 4 * (int)u;
    }
    for (int a = 0; a < MAX_ANCHORS; a++) {
        const quad *above = (const quad *)(padded + corner[a]), *below = above + line / 4;
        const quad mixed = (1 - down[a]) * ((1 - right[a]) * above[0] + right[a] * above[1]) +
                           down[a] * ((1 - right[a]) * below[0] + right[a] * below[1]);
        seen[a] = turn_c * mixed[0] + turn_s * mixed[1];
        seen[MAX_ANCHORS + a] = turn_c * mixed[1] - turn_s * mixed[0];
        seen[2 * MAX_ANCHORS + a] = mixed[2];
        seen[3 * MAX_ANCHORS + a] = mixed[3];
    }
}

/* A minutia is x, y, cosine, sine and quality, and an anchor is x, y and its reach to the power of -2.
`padded` has one empty row and column of cells before, and two after. `out` is (count, CHANNELS, anchor_count). */
static void OWN(survey)(const float *minutiae, int count, const float *padded, int rows, int columns,
                        float cell_px, const float *anchors, int anchor_count, float *out) {
    float xs[MAX_ANCHORS] = {0}, ys[MAX_ANCHORS] = {0}, sharpness[MAX_ANCHORS] = {0}, reach = 0;
    float seen[CHANNELS][MAX_ANCHORS];
    for (int a = 0; a < anchor_count; a++) {
        xs[a] = anchors[3 * a], ys[a] = anchors[3 * a + 1], sharpness[a] = anchors[3 * a + 2];
        reach = MOST(reach, sqrtf(xs[a] * xs[a] + ys[a] * ys[a]) + 1 / sqrtf(sharpness[a]));
    }
    for (const float *own = minutiae; own < minutiae + 5 * count; own += 5) {
        OWN(see_minutiae)(own, minutiae, count, xs, ys, sharpness, reach * reach, (float *)seen);
        OWN(see_cells)(own, padded, rows, columns, cell_px, xs, ys, (float *)seen + 3 * MAX_ANCHORS);
        for (int channel = 0; channel < CHANNELS; channel++, out += anchor_count)
            memcpy(out, seen[channel], anchor_count * sizeof *out);
    }
}
