/* The agenda of events, a binary heap, and what the network does to those that cross it. */
#include "tests/sim/world.h"

struct scheduled {
    millis at;
    uint64_t order;
    struct event *event;
};

struct event *event_new(enum event_type type, int from, int to, struct span frame)
{
    struct event *event = xmalloc(sizeof *event + frame.length);
    *event = (struct event){ type, from, to, .length = frame.length };
    if (frame.length)
        memcpy(event->frame, frame.data, frame.length);
    return event;
}

void event_attach(struct event *event, const struct lease *lease, const struct shard_map *map)
{
    event->lease = lease ? memcpy(xmalloc(sizeof *lease), lease, sizeof *lease) : NULL;
    event->map = map ? shard_map_copy(map) : NULL;
}

void event_free(struct event *event)
{
    free(event->lease);
    free(event->map);
    free(event);
}

static struct event *event_copy(const struct event *event)
{
    size_t size = sizeof *event + event->length;
    struct event *copy = memcpy(xmalloc(size), event, size);
    event_attach(copy, event->lease, event->map);
    return copy;
}

static bool before(const struct scheduled *a, const struct scheduled *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void schedule(struct world *world, struct event *event, millis at)
{
    if (world->agenda_count == world->agenda_capacity) {
        world->agenda_capacity = MAX(2 * world->agenda_capacity, 64);
        world->agenda = xrealloc(world->agenda, world->agenda_capacity * sizeof *world->agenda);
    }
    struct scheduled entry = { at, world->scheduled++, event };
    size_t hole = world->agenda_count++;
    for (; hole && before(&entry, &world->agenda[(hole - 1) / 2]); hole = (hole - 1) / 2)
        world->agenda[hole] = world->agenda[(hole - 1) / 2];
    world->agenda[hole] = entry;
}

millis agenda_next_at(const struct world *world)
{
    return world->agenda_count ? world->agenda[0].at : NEVER;
}

struct event *agenda_take(struct world *world)
{
    struct scheduled *heap = world->agenda, last = heap[--world->agenda_count];
    struct event *first = heap[0].event;
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < world->agenda_count; hole = child) {
        child += child + 1 < world->agenda_count && before(&heap[child + 1], &heap[child]);
        if (!before(&heap[child], &last))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = last;
    return first;
}

void transmit(struct world *world, struct event *event)
{
    const struct weather *weather = &world->weather[event->from][event->to];
    bool stormy = world->now < weather->until;
    if (world->now < world->cut_until[event->from][event->to] ||
        (stormy && chance(world, weather->lost))) {
        event_free(event);
        return;
    }
    millis at = world->now + world->latency[event->from] + world->latency[event->to];
    if (stormy && chance(world, weather->doubled))
        schedule(world, event_copy(event), at + roll(world, 0, weather->lateness));
    if (stormy && chance(world, weather->late))
        at += roll(world, weather->lateness / 2, weather->lateness);
    schedule(world, event, at);
}
