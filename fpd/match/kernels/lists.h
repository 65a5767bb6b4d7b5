/* An inverted file (Sivic and Zisserman 2003): each minutia lies in the list of its nearest centroid.
 *
 * Each set of partitions has lists of its own, so a search touches no other partition's memory.
 */
#pragma once
#include <stddef.h>
#include <stdlib.h>

#include "entry.h"

enum {
    ALL_CLASSES = 31,     /* a bucket's number has a bit for each of its classes, */
    OF_RECORDS = 32,      /* and this one if it holds standard records */
    BUCKETS = 64,
    MAX_SLOTS = 1 << 24,
    CHAIN_BITS = 18,      /* a million ids make chains of four */
    NO_SLOT = 0,          /* so the first slot is never used */
    PLACE_PX = 4,         /* the unit of a posting's place */
    POSTED_CODE_BYTES = 12, /* three quarters of a code tell nearly all that the whole does */
    MAX_POSTED = 52,      /* a template's best minutiae; more found no more mates, and cost 20 bytes each */
    GROUP = 16,           /* postings that one vector compares */
};

/* Whose a minutia is, and where it lies. */
typedef struct __attribute__((packed)) {
    uint32_t slot : 24, angle : 8;
    uint8_t x, y;
} Mark;

/* One minutia in a list. */
typedef struct {
    uint8_t code[POSTED_CODE_BYTES];
    Mark mark;
} Posting;

/* GROUP postings in their own room, with the same byte of every code side by side. */
typedef struct {
    uint8_t planes[POSTED_CODE_BYTES][GROUP];
    Mark marks[GROUP];
} Group;

/* It begins with as many groups as its postings fill. Only the rest are plain postings. */
typedef struct {
    union {
        Posting *postings;
        Group *groups;
    };
    uint32_t count, room;
} List;

/* One template. */
typedef struct {
    int64_t id;
    uint16_t *lists; /* where its postings are */
    uint32_t next;   /* in its chain of ids, or among the free slots */
    uint8_t bucket;  /* 0 if the slot is free */
    uint8_t count;
} Slot;

/* What the file holds of one template, as it is stored. Only `count` of its minutiae are there. */
typedef struct __attribute__((packed)) {
    int64_t id;
    uint8_t bucket, count;
    struct __attribute__((packed)) {
        uint8_t code[POSTED_CODE_BYTES];
        uint8_t angle, x, y;
        uint16_t list;
    } minutiae[MAX_POSTED];
} Posted;

/* All zeros is an empty one. */
typedef struct {
    List *lists[BUCKETS];
    uint32_t templates[BUCKETS];
    Slot *slots;
    uint32_t last_slot, room, free_slot;
    uint32_t chains[1 << CHAIN_BITS]; /* the first slot for each hash of an id */
} InvertedFile;

static void free_contents(InvertedFile *file) {
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        for (int list = 0; file->lists[bucket] && list < LISTS; list++) free(file->lists[bucket][list].postings);
        free(file->lists[bucket]);
    }
    for (uint32_t slot = 1; slot <= file->last_slot; slot++) free(file->slots[slot].lists);
    free(file->slots);
}

/* Where the number of this id's slot is kept. It holds NO_SLOT if there is none. */
static uint32_t *link_to(InvertedFile *file, int64_t id) {
    uint32_t *link = &file->chains[(uint64_t)id * 0x9E3779B97F4A7C15u >> (64 - CHAIN_BITS)]; /* Fibonacci hashing */
    while (*link != NO_SLOT && file->slots[*link].id != id) link = &file->slots[*link].next;
    return link;
}

KERNEL void put_in_group(Group *group, int lane, const Posting *posting) {
    for (int byte = 0; byte < POSTED_CODE_BYTES; byte++) group->planes[byte][lane] = posting->code[byte];
    group->marks[lane] = posting->mark;
}

KERNEL Posting posting_in_group(const Group *group, int lane) {
    Posting posting = {.mark = group->marks[lane]};
    for (int byte = 0; byte < POSTED_CODE_BYTES; byte++) posting.code[byte] = group->planes[byte][lane];
    return posting;
}

/* Here and below, false means that there is no memory, and that nothing has changed. */
static int append(List *list, Posting posting) {
    if (list->count == list->room) {
        uint32_t room = list->room + list->room / 8 + 1; /* little, since spare room is most of the waste */
        Posting *postings = realloc(list->postings, room * sizeof(Posting));
        if (!postings) return 0;
        list->postings = postings, list->room = room;
    }
    list->postings[list->count++] = posting;
    if (list->count % GROUP == 0) {
        Posting *full = list->postings + list->count - GROUP;
        Group group;
        for (int lane = 0; lane < GROUP; lane++) put_in_group(&group, lane, &full[lane]);
        memcpy(full, &group, sizeof group);
    }
    return 1;
}

static Posting take_last(List *list) {
    if (list->count % GROUP == 0) {
        Posting plain[GROUP], *full = list->postings + list->count - GROUP;
        for (int lane = 0; lane < GROUP; lane++) plain[lane] = posting_in_group((const Group *)full, lane);
        memcpy(full, plain, sizeof plain);
    }
    Posting last = list->postings[--list->count];
    memset(&list->postings[list->count], 0, sizeof last);
    return last;
}

/* The list holds a posting of that slot, or several, of which this takes one. The last gets its place. */
static Posting take(List *list, uint32_t slot) {
    Posting last = take_last(list), taken = last;
    uint32_t place = list->count;
    while (taken.mark.slot != slot && place % GROUP)
        if (list->postings[--place].mark.slot == slot) taken = list->postings[place], list->postings[place] = last;
    while (taken.mark.slot != slot) {
        Group *group = &list->groups[--place / GROUP];
        int lane = place % GROUP;
        if (group->marks[lane].slot == slot) taken = posting_in_group(group, lane), put_in_group(group, lane, &last);
    }
    return taken;
}

static int post(InvertedFile *file, int bucket, const Slot *slot, const Posting *postings) {
    if (!file->lists[bucket] && !(file->lists[bucket] = calloc(LISTS, sizeof(List)))) return 0;
    List *lists = file->lists[bucket];
    for (int k = 0; k < slot->count; k++) {
        List *list = &lists[slot->lists[k]];
        __builtin_prefetch(list->postings + list->count, 1);
    }
    for (int k = 0; k < slot->count; k++)
        if (!append(&lists[slot->lists[k]], postings[k])) {
            while (k--) take_last(&lists[slot->lists[k]]);
            return 0;
        }
    file->templates[bucket]++;
    return 1;
}

static void unpost(InvertedFile *file, uint32_t number, Posting *taken) {
    const Slot *slot = &file->slots[number];
    for (int k = 0; k < slot->count; k++) taken[k] = take(&file->lists[slot->bucket][slot->lists[k]], number);
    file->templates[slot->bucket]--;
}

static int ensure_free_slot(InvertedFile *file) {
    if (file->free_slot != NO_SLOT) return 1;
    if (file->last_slot + 1 >= file->room) {
        uint32_t room = file->room ? 2 * file->room : 64;
        Slot *slots = room <= MAX_SLOTS ? realloc(file->slots, room * sizeof(Slot)) : NULL;
        if (!slots) return 0;
        file->slots = slots, file->room = room;
    }
    file->free_slot = ++file->last_slot;
    file->slots[file->free_slot] = (Slot){0};
    return 1;
}

KERNEL uint8_t posted_place(int px) { return least(most(px / PLACE_PX, 0), 255); }

/* The entry has its lists, at its end. Its best minutiae come first. */
static void make_posted(int64_t id, int classes, const uint8_t *bytes, size_t size, Posted *out) {
    Entry entry = open_entry(bytes);
    const uint8_t *lists = bytes + size - entry.count * sizeof(uint16_t);
    out->id = id;
    out->bucket = classes | (entry.measured ? 0 : OF_RECORDS);
    out->count = least(entry.count, MAX_POSTED);
    for (int k = 0; k < out->count; k++) {
        memcpy(out->minutiae[k].code, entry.codes + k * CODE_BYTES, POSTED_CODE_BYTES);
        out->minutiae[k].angle = entry.points[k].angle;
        out->minutiae[k].x = posted_place(entry.points[k].x);
        out->minutiae[k].y = posted_place(entry.points[k].y);
        out->minutiae[k].list = lists[2 * k] | lists[2 * k + 1] << 8;
    }
}

/* Its length in bytes, or 0 if the `available` ones begin with none that is sound. */
static size_t posted_size(const Posted *posted, size_t available) {
    size_t header = offsetof(Posted, minutiae);
    if (available < header || posted->count > MAX_POSTED) return 0;
    if (posted->bucket >= BUCKETS || !(posted->bucket & ALL_CLASSES)) return 0;
    size_t size = header + posted->count * sizeof *posted->minutiae;
    return size <= available ? size : 0;
}

/* Its id is not in the file. */
static int add_template(InvertedFile *file, const Posted *posted) {
    if (!ensure_free_slot(file)) return 0;
    uint32_t number = file->free_slot;
    Slot slot = {.id = posted->id, .bucket = posted->bucket, .count = posted->count};
    if (!(slot.lists = malloc(slot.count * sizeof *slot.lists + 1))) return 0;
    Posting postings[MAX_POSTED];
    for (int k = 0; k < slot.count; k++) {
        postings[k].mark = (Mark){number, posted->minutiae[k].angle, posted->minutiae[k].x, posted->minutiae[k].y};
        memcpy(postings[k].code, posted->minutiae[k].code, POSTED_CODE_BYTES);
        slot.lists[k] = posted->minutiae[k].list % LISTS;
    }
    if (!post(file, slot.bucket, &slot, postings)) return free(slot.lists), 0;
    file->free_slot = file->slots[number].next;
    file->slots[number] = slot;
    *link_to(file, slot.id) = number;
    return 1;
}

/* False if the id is not in the file. */
static int remove_template(InvertedFile *file, int64_t id) {
    uint32_t *link = link_to(file, id), number = *link;
    if (number == NO_SLOT) return 0;
    Posting taken[MAX_POINTS];
    unpost(file, number, taken);
    free(file->slots[number].lists);
    *link = file->slots[number].next;
    file->slots[number] = (Slot){.next = file->free_slot};
    file->free_slot = number;
    return 1;
}

static int move_template(InvertedFile *file, uint32_t number, int classes) {
    Slot *slot = &file->slots[number];
    int bucket = classes | (slot->bucket & OF_RECORDS);
    Posting taken[MAX_POINTS];
    unpost(file, number, taken);
    if (!post(file, bucket, slot, taken)) return post(file, slot->bucket, slot, taken), 0; /* it left room there */
    slot->bucket = bucket;
    return 1;
}
