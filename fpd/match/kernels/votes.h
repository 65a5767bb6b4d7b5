/* A probe and the index's lists in, the most promising templates out: rare likenesses that agree on a placement. */
#pragma once
#include "lists.h"

enum {
    MAX_DISTANCE = 64,  /* where an opposite code is 240 away; nineteen true pairs in twenty are nearer */
    MAX_AGREEING = 256, /* votes for one template; only a regular grid of minutiae would get more */
    DIGIT_BITS = 12,    /* half of a slot's */
    RUN = 4,            /* groups that are scanned under one limit: a bit of a word for each posting */
    READ_AHEAD = 2048,  /* bytes */
    LISTS_AHEAD = 3,
};

#define HALF_REACH_MINUTIA 40.f /* the probe's minutiae come best first, and poorer ones are seldom seen twice */
#define SHORT_LIST 16.f         /* postings; below this a list's length says little */
#define COMMON_SHARE .135f /* a likeness that so many templates have tells nothing, */
#define LEAST_WEIGHT .1f   /* but still orders a small gallery */
/* Two votes agree if they turn alike, and their places fit within this slack and stretch. */
#define VOTE_TURN_COSINE .92f
#define VOTE_SLACK2 (10.f * 10.f)
#define VOTE_STRETCH2 (.18f * .18f)

typedef uint8_t Sixteen __attribute__((vector_size(GROUP), aligned(1), may_alias));

/* What each value of each nibble of a posting's code adds to its distance from one minutia of the probe. */
typedef struct {
    Sixteen nibbles[2 * POSTED_CODE_BYTES];
} Key;

typedef struct {
    const Minutiae *minutiae;
    const Key *keys;
    const uint16_t *lists; /* `offered` for each minutia, nearest first */
    int offered;
    float reach_of_images, reach_of_records; /* lists of usual length that the best minutia reads */
    int classes;
    uint32_t kept; /* the most alike postings for each minutia, and those that tie with them */
} Lookup;

/* The searched buckets of images, or those of records. */
typedef struct {
    const List *lists[BUCKETS / 2];
    int count;
    float templates, reach;
} Kind;

/* A posting that is like a minutia of the probe. */
typedef struct {
    Mark mark;
    uint8_t ours, distance;
} Vote;

/* Room for one search after another, as fresh pages would cost more than the votes. All zeros to begin with. */
typedef struct {
    Vote *all, *spare;
    size_t count, room;
    float weight[MAX_POINTS][MAX_DISTANCE + 1]; /* by minutia of the probe, and by distance */
} Votes;

typedef struct {
    uint32_t slot;
    float promise;
} Nominee;

typedef struct {
    Nominee *all; /* best first */
    int count, room;
} Nominees;

/* The votes of one minutia so far. The limit falls as nearer ones come. */
typedef struct {
    int limit;
    uint32_t kept, within, at_distance[MAX_DISTANCE + 1];
} Nearness;

static int reserve_votes(Votes *votes, size_t more) {
    if (votes->count + more <= votes->room) return 1;
    size_t room = 2 * (votes->count + more);
    Vote *all = realloc(votes->all, room * sizeof(Vote));
    if (all) votes->all = all;
    Vote *spare = realloc(votes->spare, room * sizeof(Vote));
    if (spare) votes->spare = spare;
    if (all && spare) votes->room = room;
    return all && spare;
}

/* Most of a search. A shuffle looks up a nibble of sixteen codes at once (André et al. 2015). */
KERNEL Sixteen group_distances(const Group *group, const Key *key) {
    Sixteen low = {0}, high = {0};
#pragma GCC unroll 12
    for (int byte = 0; byte < POSTED_CODE_BYTES; byte++) {
        Sixteen plane = *(const Sixteen *)group->planes[byte];
        low += __builtin_shuffle(key->nibbles[2 * byte], plane);
        high += __builtin_shuffle(key->nibbles[2 * byte + 1], plane >> 4);
    }
    return low + high;
}

KERNEL uint8_t distance_of(const Posting *posting, const Key *key) {
    const uint8_t(*nibbles)[16] = (const uint8_t(*)[16])key->nibbles;
    unsigned sum = 0;
#pragma GCC unroll 12
    for (int byte = 0; byte < POSTED_CODE_BYTES; byte++)
        sum += nibbles[2 * byte][posting->code[byte] & 15] + nibbles[2 * byte + 1][posting->code[byte] >> 4];
    return sum;
}

/* A bit for each distance that is within the limit. */
KERNEL uint64_t within(Sixteen distances, uint8_t limit) {
    Sixteen is_within = (Sixteen)(distances <= limit) & (Sixteen){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t halves[2], each_byte = 0x0101010101010101u; /* a product with it adds up a word's bytes */
    memcpy(halves, &is_within, sizeof halves);
    return halves[0] * each_byte >> 56 | halves[1] * each_byte >> 56 << 8;
}

KERNEL void tighten(Nearness *near) {
    while (near->within - near->at_distance[near->limit] >= near->kept) near->within -= near->at_distance[near->limit--];
}

/* Takes the votes of one list. */
KERNEL void scan(const List *list, const Key *key, int ours, Nearness *near, Votes *votes) {
    const Group *groups = list->groups, *end = groups + list->count / GROUP;
    Vote *out = votes->all + votes->count;
    for (; groups < end; groups += RUN) {
        Sixteen distances[RUN];
        uint64_t found = 0;
        for (int k = 0; k < RUN && groups + k < end; k++) {
            const char *ahead = (const char *)&groups[k] + READ_AHEAD;
            if (ahead < (const char *)end)
                for (size_t line = 0; line < sizeof(Group); line += 64) __builtin_prefetch(ahead + line);
            distances[k] = group_distances(&groups[k], key);
            found |= within(distances[k], near->limit) << k * GROUP;
        }
        near->within += __builtin_popcountll(found);
        for (; found; found &= found - 1) {
            unsigned place = __builtin_ctzll(found);
            uint8_t distance = ((const uint8_t *)distances)[place];
            *out++ = (Vote){groups[place / GROUP].marks[place % GROUP], ours, distance};
            near->at_distance[distance]++;
        }
        tighten(near);
    }
    for (uint32_t place = list->count / GROUP * GROUP; place < list->count; place++) {
        uint8_t distance = distance_of(&list->postings[place], key);
        if (distance > near->limit) continue;
        *out++ = (Vote){list->postings[place].mark, ours, distance};
        near->at_distance[distance]++, near->within++;
    }
    tighten(near);
    votes->count = out - votes->all;
}

/* Says how many lists it chose. A crowded list costs more and tells less, so it must be nearer to be read. */
KERNEL int choose(const Kind *kind, const Lookup *lookup, int ours, const List **chosen) {
    const uint16_t *numbers = lookup->lists + ours * lookup->offered;
    float usual_length = SHORT_LIST + kind->templates * MAX_POSTED / LISTS, rank = ours / HALF_REACH_MINUTIA;
    float reach = kind->reach / (1 + rank * rank);
    int count = 0;
    for (int k = 0; k < lookup->offered; k++)
        for (int bucket = 0; bucket < kind->count; bucket++) __builtin_prefetch(&kind->lists[bucket][numbers[k]]);
    for (int k = 0; k < lookup->offered; k++) {
        float length = SHORT_LIST;
        for (int bucket = 0; bucket < kind->count; bucket++) length += kind->lists[bucket][numbers[k]].count;
        if (k && (k + 1) * sqrtf(length / usual_length) > reach) continue;
        for (int bucket = 0; bucket < kind->count; bucket++) {
            chosen[count] = &kind->lists[bucket][numbers[k]];
            count += chosen[count]->count > 0;
        }
    }
    return count;
}

KERNEL void fetch_start(const List *list) {
    for (size_t line = 0; line < list->count * sizeof(Posting) && line < READ_AHEAD; line += 64)
        __builtin_prefetch((const char *)list->postings + line);
}

/* Adds the votes of one minutia. Each weighs the log of how few templates have a minutia so alike. */
KERNEL int collect(const Kind kinds[2], const Lookup *lookup, int ours, Votes *votes) {
    const List *chosen[MAX_READ * BUCKETS];
    int count = choose(&kinds[0], lookup, ours, chosen);
    count += choose(&kinds[1], lookup, ours, chosen + count);
    float templates = kinds[0].templates + kinds[1].templates;
    size_t first = votes->count;
    Nearness near = {.limit = MAX_DISTANCE, .kept = lookup->kept};
    for (int k = -LISTS_AHEAD; k < count; k++) {
        if (k + LISTS_AHEAD < count) fetch_start(chosen[k + LISTS_AHEAD]);
        if (k < 0) continue;
        if (!reserve_votes(votes, chosen[k]->count)) return 0;
        scan(chosen[k], &lookup->keys[ours], ours, &near, votes);
    }
    uint32_t as_near = 0;
    for (int distance = 0; distance <= near.limit; distance++) {
        as_near += near.at_distance[distance];
        votes->weight[ours][distance] = most(logf(COMMON_SHARE * templates / (as_near + 1)), LEAST_WEIGHT);
    }
    size_t kept = first;
    for (size_t k = first; k < votes->count; k++) {
        Vote one = votes->all[k];
        votes->all[kept] = one;
        kept += one.distance <= near.limit;
    }
    votes->count = kept;
    return 1;
}

/* One pass of a radix sort by slot. */
KERNEL void sort_by_digit(const Vote *from, Vote *to, size_t count, int shift) {
    uint32_t starts[1 << DIGIT_BITS] = {0}, mask = (1 << DIGIT_BITS) - 1, total = 0;
    for (size_t k = 0; k < count; k++) starts[from[k].mark.slot >> shift & mask]++;
    for (uint32_t digit = 0; digit <= mask; digit++) total += starts[digit], starts[digit] = total - starts[digit];
    for (size_t k = 0; k < count; k++) to[starts[from[k].mark.slot >> shift & mask]++] = from[k];
}

KERNEL float weight_of(const Votes *votes, size_t k) { return votes->weight[votes->all[k].ours][votes->all[k].distance]; }

/* The most weight that agrees with the placement that one of a template's votes stands for. */
KERNEL float agreement(const Minutiae *a, const Votes *votes, size_t first, int count) {
    float ax[MAX_AGREEING], ay[MAX_AGREEING], bx[MAX_AGREEING], by[MAX_AGREEING];
    float c[MAX_AGREEING], s[MAX_AGREEING], weight[MAX_AGREEING], support[MAX_AGREEING], best = 0;
    for (int k = 0; k < count; k++) {
        Vote one = votes->all[first + k];
        int turn = (one.mark.angle - a->angle[one.ours]) & 255;
        ax[k] = a->x[one.ours], ay[k] = a->y[one.ours], bx[k] = PLACE_PX * one.mark.x, by[k] = PLACE_PX * one.mark.y;
        c[k] = COS[turn], s[k] = SIN[turn], support[k] = weight[k] = weight_of(votes, first + k);
    }
    for (int other = 0; other < count; other++)
        for (int k = 0; k < count; k++) {
            float dx = ax[other] - ax[k], dy = ay[other] - ay[k], span2 = dx * dx + dy * dy;
            float ex = bx[other] - bx[k] - (c[k] * dx - s[k] * dy);
            float ey = by[other] - by[k] - (s[k] * dx + c[k] * dy);
            float fit = most(1 - (ex * ex + ey * ey) / (VOTE_SLACK2 + VOTE_STRETCH2 * span2), 0);
            int counts = (span2 > 0) & (c[k] * c[other] + s[k] * s[other] > VOTE_TURN_COSINE);
            support[k] += counts * fit * weight[other];
        }
    for (int k = 0; k < count; k++) best = most(best, support[k]);
    return best;
}

/* Puts a template among the best so far, if it belongs there. Of equals the earlier stays ahead. */
KERNEL void nominate(Nominees *best, uint32_t slot, float promise) {
    if (best->count < best->room) best->count++;
    else if (promise <= best->all[best->room - 1].promise) return;
    int place = best->count - 1;
    for (; place && best->all[place - 1].promise < promise; place--) best->all[place] = best->all[place - 1];
    best->all[place] = (Nominee){slot, promise};
}

/* False if there is no memory. */
KERNEL int vote(const InvertedFile *file, const Lookup *lookup, Votes *votes, Nominees *best) {
    Kind kinds[2] = {{.reach = lookup->reach_of_images}, {.reach = lookup->reach_of_records}};
    for (int bucket = 1; bucket < BUCKETS; bucket++)
        if (bucket & lookup->classes && file->templates[bucket]) {
            Kind *kind = &kinds[bucket >= OF_RECORDS];
            kind->lists[kind->count++] = file->lists[bucket];
            kind->templates += file->templates[bucket];
        }
    votes->count = 0;
    for (int ours = 0; ours < lookup->minutiae->count; ours++)
        if (!collect(kinds, lookup, ours, votes)) return 0;
    sort_by_digit(votes->all, votes->spare, votes->count, 0);
    sort_by_digit(votes->spare, votes->all, votes->count, DIGIT_BITS);
    for (size_t first = 0, end = 0; first < votes->count; first = end) {
        uint32_t slot = votes->all[first].mark.slot;
        float total = 0; /* which the promise cannot exceed */
        for (; end < votes->count && votes->all[end].mark.slot == slot; end++) total += weight_of(votes, end);
        if (best->count < best->room || total > best->all[best->room - 1].promise)
            nominate(best, slot, agreement(lookup->minutiae, votes, first, least(end - first, MAX_AGREEING)));
    }
    return 1;
}
